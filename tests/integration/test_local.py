"""Studies in the calling process: `--local`, `local=True` and `train`."""

import bdb
import contextlib
import os
import signal
import sys
import threading
import time
import types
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
    def run(once=None, always=None, quiet=True, **keys):
        def hook():
            Hooked.hook = always
            (once or always)()

        Hooked.hook = hook if once or always else None
        return tuner.run_study(STUDY | keys, out="out", local=True, resume=True, quiet=quiet)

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
def test_a_stop_saves_the_running_trial_and_resume_finishes_it(run, capfd, action, error):
    with pytest.raises(error):
        run(once=action, quiet=False)
    assert "tuner resume out --local" in capfd.readouterr().err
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
    def retry_after_anything():
        for _ in range(2):
            with contextlib.suppress(BaseException):
                time.sleep(60)

    monkeypatch.setattr("tuner.engine.watchdog.MIN_STEP_TIMEOUT", 0.01)
    monkeypatch.setattr("tuner.engine.watchdog.TIMES_THE_LONGEST", 0)
    woke = []
    assert list(run(once=lambda: woke.append(time.sleep(0.7))).state) == ["completed"] * 3
    assert woke
    Path("out").rename("first")
    monkeypatch.setattr("tuner.engine.watchdog.TIMES_WHEN_SLOW", 1000)
    table = run(once=retry_after_anything, step_timeout="2s")
    assert list(table.state) == ["completed", "failed", "completed"]
    assert "step_timeout" in table.reason[1]


def test_a_study_runs_in_any_thread(run):
    thread = threading.Thread(target=run)
    thread.start()
    thread.join()
    assert states() == ["completed"] * 3


def test_each_study_runs_its_modules_as_they_are_on_disk(run, write, monkeypatch):
    make = "lambda: gym.wrappers.TransformReward(gym.make('Hooked-v0'), lambda _: REWARD)"
    write(f"import gymnasium as gym\nfrom reward import REWARD\nmake = {make}", "sim.py")
    write("REWARD = 1", "reward.py")
    monkeypatch.syspath_prepend(Path.cwd())
    own = __import__("sim")
    for reward in (20, 300):
        os.utime(write(f"REWARD = {reward}", "reward.py"), (0, 0))
        assert run(env="sim:make", trials=1).score[0] == 5 * reward
        assert next(Path("out").glob("code-*/reward.py")).read_text() == f"REWARD = {reward}"
        Path("out").rename(f"out-{reward}")
    assert (sys.modules.pop("sim"), sys.modules.pop("reward").REWARD) == (own, 1)


NOTEBOOK = """
import gymnasium as gym
REWARD = {}
class Paid(gym.RewardWrapper):
    def __init__(self):
        super().__init__(gym.make("Hooked-v0"))
    def reward(self, _):
        return REWARD * {}
gym.registry["Paid-v0"] = gym.envs.registration.EnvSpec("Paid-v0", Paid)
"""


@pytest.mark.parametrize("env", ["__main__:Paid", "Paid-v0"])
def test_a_study_of_a_notebooks_class_continues_only_on_the_same_code(run, monkeypatch, env):
    def run_cell(*numbers):
        exec(NOTEBOOK.format(*numbers), vars(sys.modules["__main__"]))

    monkeypatch.setitem(sys.modules, "__main__", types.ModuleType("__main__"))
    monkeypatch.setitem(gym.registry, "Paid-v0", None)
    run_cell(1, 1)
    run(env=env, trials=1)
    for edit in ((2, 1), (1, 2)):
        run_cell(*edit)
        with pytest.raises(tuner.TunerError, match="script or a notebook"):
            run(env=env, trials=2)
    run_cell(1, 1)
    assert list(run(env=env, trials=2).score) == [5, 5]


def test_local_takes_no_address(cli):
    for command in ("run", "resume", "confirm"):
        outcome = cli(command, "cartpole", "--local", "--address=auto")
        assert (outcome.status, "--local" in outcome.err) == (2, True)
