"""Three nodes that share nothing but a network. One is cut off, and one is killed."""

import time
from collections import Counter

import pytest

from hosts import Network
from paced import assert_equals_an_undisturbed_training, make_project, sets, steps_in
from processes import TUNER, events, wait_for
from tuner.results.reader import read_record

pytestmark = pytest.mark.drill
STEPS, SECONDS_CUT_OFF = 3000, 60


def test_no_trial_starts_over_and_none_is_counted_twice(tmp_path, cli, monkeypatch):
    def every_trial_has_saved():
        assert driver.poll() is None, (head.disk / "log").read_text()
        return len({e["trial"] for e in events(out, "checkpoint") if e["steps"] > 200}) == 3

    with Network(tmp_path / "disks", "head", "cut", "killed") as network:
        head, cut, killed = nodes = network["head"], network["cut"], network["killed"]
        project = make_project(head.disk / "project")
        out = project / "out"
        for node in nodes:
            node.env |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "drill"}
        head.start_ray("--head", "--num-cpus=1", "--include-dashboard=false", "--no-monitor")
        for node in (cut, killed):
            node.start_ray(f"--address={head.address}:6379", "--num-cpus=1")
            for path in (project, "/mnt/project"):
                assert node.call("test", "-e", path).returncode == 1
        study = sets(steps=STEPS, checkpoint_every="5s", env__kwargs__pause=0.02)
        study += sets(env__kwargs__diary="/mnt/diary")
        run = [*TUNER, "run", "study.yaml", "--out=out", f"--address={head.address}:6379", *study]
        driver = head.start("log", *run, folder="/mnt/project")
        wait_for(every_trial_has_saved, 600, pause=1)
        with network.cut_off("cut"):
            killed.power_off()
            time.sleep(SECONDS_CUT_OFF)
        assert driver.wait(600) == 0, (head.disk / "log").read_text()

    trials, lost = read_record(out).trials, events(out, "lost")
    assert [(trial.state, trial.steps) for trial in trials] == [("completed", STEPS)] * 3
    assert all(steps_in(node.disk / "diary") for node in nodes)
    assert [event["counts"] for event in lost] == [False, False], lost
    assert max(Counter((e["trial"], e["steps"]) for e in events(out, "report")).values()) == 1
    assert sorted(event["trial"] for event in events(out, "ended")) == [0, 1, 2]
    monkeypatch.chdir(project)
    for event in lost:
        (restored,) = trials[event["trial"]].restorations
        assert restored["steps"] > 200
        elsewhere = ["--trust", *sets(env__kwargs__diary="null")]
        assert_equals_an_undisturbed_training(cli, out, event["trial"], *elsewhere)
