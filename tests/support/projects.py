"""A user's project, whose environment pays what its code and files say, and what edits it."""

import itertools
import os
import sys
import time
from pathlib import Path

import pytest

from trainables.training import probe
from trainables.training.diagnostics import env_info
from trainables.worker import workplace
from tuner.results.journal import read_events
from tuner.results.journal_lines import as_data, with_checksum

SIMULATOR = """
import json, os
from pathlib import Path
import gymnasium as gym
import numpy as np

PAY = 1
CONFIG = json.loads((Path(__file__).parent / "config.json").read_text())


class Mine(gym.Env):
    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, ore=None, **_):
        self.ore, self.total = float(Path(ore).read_text()) if ore else 0, 0

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.time, self.total = self.time + 1, self.total + 1
        if self.total == int(os.getenv("MINE_FAILS_AT", -1)):
            raise ConnectionError("the shaft is flooded")
        late = 0
        if self.time == 4:
            late = float(Path("".join(reversed("txt.maes"))).read_text())
            with open("shifts.csv", "a") as file:
                file.write("one more\\n")
        pay = PAY + CONFIG["bonus"] + self.ore + late if self.time == 4 else 0
        return np.zeros(1, np.float32), pay, self.time == 4, False, {}
"""
STUDY = """
algorithm: dqn
env: {id: 'mine.sim:Mine', kwargs: {ore: data/ore.txt}}
steps: 200
compile: false
eval: {episodes: 1}
params: {net_arch: [4], learning_starts: 150, buffer_size: 200, target_update_interval: 10}
"""
FILES = {
    "mine/__init__.py": "",
    "mine/sim.py": SIMULATOR,
    "mine/config.json": '{"bonus": 10}',
    "mine/meshes/cart.stl": "only C reads this",
    "data/ore.txt": "100",
    "seam.txt": "1000",
    "shifts.csv": "",
    "notes.txt": "nothing reads this",
    "study.yaml": STUDY,
}
PAID = 1111
EDITS = {
    "mine/sim.py": SIMULATOR.replace("PAY = 1", "PAY = -1"),
    "mine/config.json": '{"bonus": -10}',
    "data/ore.txt": "-100",
    "seam.txt": "-1000",
}


def journal_data(folder):
    return [as_data(event) for event in read_events(Path(folder))]


def rewrite(folder, events):
    """With checksums that are right, as anyone can make them."""
    lines = (with_checksum(event, number) for number, event in enumerate(events, 1))
    Path(folder, "journal.jsonl").write_bytes(b"".join(lines))


def as_a_new_process():
    for value in (*vars(probe).values(), *vars(env_info).values()):
        if hasattr(value, "cache_clear"):
            value.cache_clear()
    workplace.import_from([], None)
    workplace.forget(["mine", "digger"])


@pytest.fixture
def project(tmp_path, cli, write, monkeypatch):
    for name, text in FILES.items():
        write(text, f"project/{name}")
    monkeypatch.chdir(tmp_path / "project")
    yield tmp_path / "project"
    as_a_new_process()


@pytest.fixture
def tuner(project, cli):
    """Runs a command as if in a process of its own."""

    def run(*arguments):
        here, path = Path.cwd(), list(sys.path)
        as_a_new_process()
        try:
            return cli(*arguments)
        finally:
            os.chdir(here)
            sys.path[:] = path

    return run


@pytest.fixture
def stopped(tuner, monkeypatch):
    """Leaves a training in `out` that has scores and a checkpoint."""

    def stop(*options):
        with monkeypatch.context() as patch:
            patch.setenv("MINE_FAILS_AT", "70")
            often, ticks = "--set=checkpoint_every=0.03", itertools.count()
            patch.setattr(time, "monotonic", lambda: next(ticks) / 1000)
            assert "flooded" in tuner("train", "study.yaml", "--out=out", often, *options).err

    return stop
