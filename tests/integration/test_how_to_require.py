from how_to import follow


def test_the_page_on_invalid_combinations_loses_no_trial(cli, write, tmp_path):
    checked, _ = follow("invalid-combinations.md", cli, write)
    assert "cannot start" not in checked.err
    trials = cli("status", *tmp_path.glob("runs/*"), "--json").json["trials"]
    assert len(trials) == 8
    for trial in trials:
        values = trial["params"]
        assert trial["state"] in ("completed", "pruned")
        assert values["batch_size"] <= values["learning_starts"]
        assert values["env.kwargs.fast"] in (None, *range(values["env.kwargs.slow"] or 40))
