def test_local_is_refused_before_any_cluster_is_contacted(cli, monkeypatch):
    monkeypatch.delattr("tuner.app.submit.submit_study")
    refused = cli("submit", "cartpole", "--local")
    assert (refused.status, "run cartpole --local" in refused.err) == (2, True)
