"""Whole studies whose runs share a model."""

import shutil

import pytest

from building import needs_compiler
from paths import SUPPORT
from processes import answer, events, started, wait_for
from tuner.results.reader import read_record

pytestmark = needs_compiler

STUDY = """
algorithm: dqn
env: CartPole-v1
steps: 1500
trials: 6
search: random
compile: true
checkpoint_every: 0.2s
eval: {episodes: 1}
confirm: {top: 1, seeds: 3, baseline: false}
params:
  learning_rate: {loguniform: [1e-4, 1e-2]}
  gamma: {uniform: [0.8, 1]}
  target_update_interval: {logint: [10, 500]}
  net_arch: [16]
  train_freq: 1
"""
UNPRUNED = ("--local", "--set=scheduler=none")


def results(folder):
    record = read_record(folder)
    return {
        run.key: (run.state, run.curve, record.weights_of(run).read_bytes())
        for run in record.trials
    }


def pack_sizes(folder, run):
    """In order, each once."""
    reports = [event for event in events(folder, "report") if event["trial"] == run]
    return list(dict.fromkeys(event["packed"] for event in reports))


def test_a_study_that_is_packed_killed_and_resumed_equals_one_that_is_not(cli, write, tmp_path):
    write(STUDY)
    alone = cli("run", "study.yaml", *UNPRUNED, "--set=pack=1", "--out=alone", "--json").json
    with started(tmp_path, "run", "study.yaml", *UNPRUNED, "--set=pack=6", "--out=out") as driver:
        wait_for(lambda: len(events(tmp_path / "out", "checkpoint")) >= 6)
        driver.kill()
    assert {trial.state for trial in read_record(tmp_path / "out").trials} != {"completed"}
    packed = cli("resume", "out", "--local", "--set=pack=4", "--json").json
    assert results(tmp_path / "out") == results(tmp_path / "alone")
    assert packed["best"]["confirmed"] == alone["best"]["confirmed"]
    assert [pack_sizes(tmp_path / "out", run) for run in (0, 5, "c2")] == [[6, 4], [6, 2], [3]]
    retrained = cli("train", "out/best.yaml", "--json").json["folder"]
    assert results(tmp_path / retrained)[0] == results(tmp_path / "out")[packed["best"]["trial"]]


@pytest.mark.xdist_group("ray")
def test_on_ray_runs_are_pruned_out_of_a_pack_and_outlive_one_that_crashes(write, tmp_path):
    shutil.copy(SUPPORT / "toys.py", tmp_path)
    write("""
import os
from pathlib import Path
from toys import Scripted

class Once(Scripted):
    def step(self, action):
        if self.total == 700 and not Path("crashed").exists():
            Path("crashed").touch()
            os._exit(1)
        seen, _, *rest = super().step(action)
        return seen, self.np_random.random(), *rest
""", "once.py")  # fmt: skip
    changes = ("env={id: 'once:Once', copies: many}", "steps=800", "trials=8", "confirm=false")
    changes += ("pack=8", "max_concurrent=1", "scheduler={name: asha, grace_steps: 200}")
    write(STUDY)
    answer(tmp_path, "run", "study.yaml", "--out=out", *(f"--set={one}" for one in changes))
    trials = read_record(tmp_path / "out").trials
    assert {trial.state for trial in trials} == {"pruned", "completed"}
    first, *shrunk, last = pack_sizes(tmp_path / "out", 0)
    assert (first, bool(shrunk), last) == (8, True, 1)
    assert (tmp_path / "crashed").exists()
