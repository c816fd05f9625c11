"""Steering a real driver, and the study that it leaves when it is killed."""

import signal

import pytest

from paced import make_project, sets
from processes import Cluster, answer, events, started, tuner, wait_for
from tuner.report.analysis.outcome import Outcome
from tuner.report.page.render import page
from tuner.results import requests
from tuner.results.reader import read_record

WIDER = "params.gamma={uniform: [0.1, 1]}"
SLOW_BASELINE = sets(
    steps=400,
    params__learning_starts=350,
    env__kwargs__pause="{choice: [0]}",
    baseline="{env.kwargs.pause: 0.2}",
    eval_env="{id: 'toys:Paced', kwargs: {pause: 0}}",
)


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("where", [["--local"], pytest.param([], marks=pytest.mark.drill)])
def test_every_request_takes_effect_once_across_a_kill(cli, tmp_path, where):
    out = make_project(tmp_path) / "out"
    with started(tmp_path, "run", "study.yaml", "--out", out, *where, *SLOW_BASELINE) as driver:
        wait_for(lambda: events(out, "started"))
        assert cli("list", tmp_path, "--json").json["studies"][0]["state"] == "running"
        enqueued = cli("enqueue", out, "--set", "gamma=0.25", "--json").json
        assert enqueued["running"]
        assert cli("edit", out, "--set", WIDER, "--set", "trials=4").status == 0
        refused = cli("edit", out, "--set", "params.gamma={uniform: [0, 2]}")
        assert refused.status == 2 and "params.gamma: must be" in refused.err
        assert cli("stop", out, "--trial", 0).status == 0
        driver.send_signal(signal.SIGKILL)
        driver.wait()

    before = files_in(out)
    assert cli("stop", out, "--trial", 0).status == 2
    assert files_in(out) == before
    stored = cli("enqueue", out, "--set", "gamma=0.75")
    assert stored.status == 0 and "tuner resume" in stored.out
    requests.post(out, "edit", ["trials=5"], None)
    assert cli("resume", out, "--local").status == 2  # nothing shows who wrote that request
    status = cli("resume", out, "--local", "--trust", "--json").json

    asked = ["enqueue", "edit", "stop", "enqueue", "edit"]
    assert [(one["number"], one["command"]) for one in status["requests"]] == [*enumerate(asked, 1)]
    trials = status["trials"]
    assert [t["searched"]["gamma"] for t in trials if t["origin"] == "enqueued"] == [0.25, 0.75]
    assert [t["state"] for t in trials] == ["pruned", *["completed"] * 4]
    assert [one["study"].get("trials") for one in events(out, "changed")] == [4, 5]
    assert "3. stop trial 0" in cli("status", out).out
    assert WIDER in page([Outcome(read_record(out), "study")])
    assert "uniform: [0.1, 1]" in (out / "study.yaml").read_text()


@pytest.mark.drill
def test_a_study_on_a_cluster_is_steered_through_the_dashboard(tmp_path):
    project = make_project(tmp_path / "project")
    with Cluster(tmp_path / "head", dashboard=True, num_cpus=1, num_gpus=0) as cluster:
        there = ("--address", cluster.dashboard)
        folder = answer(project, "submit", "study.yaml", *there, *SLOW_BASELINE)["folder"]
        assert answer(project, "list", *there)["studies"][0]["state"] == "running"
        assert answer(project, "enqueue", folder, "--set", "gamma=0.25", *there)["trial"] == 1
        refused = tuner(project, "edit", folder, "--set", "params.gamma={int: [0, 2]}", *there)
        assert (refused.returncode, "params.gamma: must be" in refused.stderr) == (2, True)
        assert answer(project, "edit", folder, "--set", WIDER, *there)["running"]
        answer(project, "stop", folder, "--trial", 0, *there)
        wait_for(lambda: events(cluster.home / folder, "stopped"))
    trials = read_record(cluster.home / folder).trials
    assert [trial.state for trial in trials] == ["pruned", "completed", "completed"]
    assert trials[1].point["params.gamma"] == pytest.approx(0.15 / 0.9)
