"""Studies in the calling process: `--local`, `local=True` and `train`."""

import bdb
import os
import signal
import sys
import threading
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

import tuner
from tuner.results import stopping
from tuner.results.reader import read_record

STUDY = {
    "algorithm": "dqn",
    "env": "Hooked-v0",
    "steps": 60,
    "trials": 3,
    "search": "random",
    "scheduler": "none",
    "confirm": False,
    "compile": False,
    "eval": {"episodes": 1},
    "params": {"gamma": {"uniform": [0.5, 1]}, "net_arch": [4], "learning_starts": 40},
}


class Hooked(gym.Env):
    """Calls `hook` at the 30th step of a copy."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)
    hook = None

    def __init__(self):
        self.steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        if self.steps == 30 and Hooked.hook and Path("out/trials/0001").exists():
            Hooked.hook()
        return np.zeros(1, np.float32), float(action), self.steps % 5 == 0, False, {}


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(once=None, always=None, **keys):
        def hook():
            Hooked.hook = always
            (once or always)()

        Hooked.hook = hook if once or always else None
        return tuner.run_study(STUDY | keys, out="out", local=True, resume=True, quiet=True)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(
        gym.registry, "Hooked-v0", gym.envs.registration.EnvSpec("Hooked-v0", Hooked)
    )
    monkeypatch.setitem(sys.modules, "ray", None)
    return run


def states():
    return [trial.state for trial in read_record(Path("out")).trials]


def test_a_study_runs_on_a_callers_own_class_and_leaves_the_caller_as_it_was(run, capfd):
    def caller():
        return Path.cwd(), sys.path[:], torch.get_num_threads(), signal.getsignal(signal.SIGINT)

    torch.set_num_threads(2)
    before, table = caller(), run(confirm={"top": 1, "seeds": 2})
    assert caller() == before
    assert (list(table.state), len(table.attrs["best"]["confirmed"]["scores"])) == (
        ["completed"] * 3,
        2,
    )
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGINT), KeyboardInterrupt),
        (lambda: (Path("out", stopping.REQUEST).touch(), time.sleep(0.3)), tuner.TunerError),
    ],
)
def test_a_stop_saves_the_running_trial_and_resume_finishes_it(run, action, error):
    with pytest.raises(error):
        run(once=action)
    assert states() == ["completed", "paused"]
    assert read_record(Path("out")).trials[1].saved_steps >= 30
    assert list(run().state) == ["completed"] * 3


def test_leaving_a_debugger_stops_the_study_and_fails_no_trial(run):
    def quit_debugger():
        raise bdb.BdbQuit

    with pytest.raises(bdb.BdbQuit):
        run(once=quit_debugger)
    assert states() == ["completed", "paused"]


def test_a_silent_trial_is_killed_only_if_a_timeout_is_given(run, monkeypatch):
    monkeypatch.setattr("tuner.engine.watchdog.MIN_STEP_TIMEOUT", 0.01)
    monkeypatch.setattr("tuner.engine.watchdog.TIMES_THE_LONGEST", 0)
    woke = []
    assert list(run(once=lambda: woke.append(time.sleep(0.7))).state) == ["completed"] * 3
    assert woke
    Path("out").rename("first")
    monkeypatch.setattr("tuner.engine.watchdog.TIMES_WHEN_SLOW", 1000)
    table = run(once=lambda: time.sleep(600), step_timeout="2s")
    assert list(table.state) == ["completed", "failed", "completed"]
    assert "step_timeout" in table.reason[1]


def test_a_study_runs_in_any_thread(run):
    thread = threading.Thread(target=run)
    thread.start()
    thread.join()
    assert states() == ["completed"] * 3


def test_a_module_that_was_edited_after_its_import_runs_as_it_is_on_disk(run, write, monkeypatch):
    source = (
        "import gymnasium as gym\n"
        "make = lambda: gym.wrappers.TransformReward(gym.make('Hooked-v0'), lambda _: {})"
    )
    write(source.format(1), "edited.py")
    monkeypatch.syspath_prepend(Path.cwd())
    own = __import__("edited")
    write(source.format(100), "edited.py")
    assert run(env="edited:make", trials=1, objective="eval_return").score[0] == 500
    assert sys.modules.pop("edited") is own


def test_local_takes_no_address(cli):
    for command in ("run", "resume", "confirm"):
        outcome = cli(command, "cartpole", "--local", "--address=auto")
        assert (outcome.status, "--local" in outcome.err) == (2, True)
