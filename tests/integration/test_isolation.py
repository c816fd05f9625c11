"""A driver runs none of the user's code, and outlives whatever that does."""

import faulthandler
import os
import shutil
import sys

import psutil
import pytest

from paths import ROOT, SUPPORT
from processes import put_toys_in
from trainables.common.isolation import isolating
from tuner.core.errors import InputError
from tuner.study.configs import probing
from tuner.study.load import load_study
from tuner.study.plan import plan_search

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
STUDY = """
algorithm: dqn
env: {id: 'hazards:Hazard', kwargs: {mode: %s, reward: {uniform: [1, 2]}}}
eval_env: hazards:Hazard
steps: 1000
trials: 6
baseline: false
params: {target_update_interval: 100}
"""


@pytest.fixture
def load(tmp_path, write, cli, monkeypatch):
    put_toys_in(tmp_path)
    shutil.copy(SUPPORT / "hazards.py", tmp_path)
    monkeypatch.setattr(probing, "MIN_SECONDS", 1.0)
    faulthandler.disable()
    before = psutil.Process().children(recursive=True)
    with isolating():
        yield lambda mode, *sets: load_study(str(write(STUDY % mode)), sets)
    faulthandler.enable(sys.__stderr__)
    assert psutil.Process().children(recursive=True) == before


def at(study, mode, reward=1.5):
    env = {"id": "hazards:Hazard", "kwargs": {"mode": mode, "reward": reward}}
    return study.template.configure({"env": env, "params": {}})


@pytest.mark.parametrize("modes", ["crash, sound", "sound, crash", "hang, sound"])
def test_a_value_that_crashes_or_hangs_is_left_to_its_own_trial(load, tmp_path, modes):
    study = load(f"{{choice: [{modes}]}}")
    bad = modes.replace("sound", "").strip(", ")
    assert plan_search(study).memory_bytes > 0
    assert {one.config.env.kwargs["mode"] for one in study.extremes} == {"sound"}
    assert not at(study, bad).built
    assert study.code_folders == [tmp_path]
    assert str(os.getpid()) not in (tmp_path / "importers").read_text().split()
    assert "hazards" not in sys.modules


@pytest.mark.parametrize(
    ("mode", "said"), [("crash", "Segmentation fault"), ("hang", "raise step_timeout")]
)
def test_an_environment_that_never_answers_is_refused(load, mode, said):
    with pytest.raises(InputError, match=said):
        load(mode, "step_timeout=0.05", "env.kwargs.reward=1")


def test_a_draw_is_not_taken_for_illegal_while_the_simulator_is_down(load, tmp_path):
    study = load("sound")
    study.template.prober.trials_are_running = True
    with pytest.raises(ValueError, match="no simulator"):
        at(study, "illegal")
    (tmp_path / "down").touch()
    assert not at(study, "sound", 1.25).built


def test_a_users_learner_is_checked_without_being_imported(load, write):
    write(ROOT.joinpath("examples/sarsa.py").read_text(), "far_sarsa.py")
    own = ("algorithm=far_sarsa:ExpectedSarsa", "params={}")
    assert load("sound", *own).common.params.arguments["width"] == 64
    with pytest.raises(InputError, match="Did you mean 'width'"):
        load("sound", *own, "params.widht=3")
    assert "far_sarsa" not in sys.modules
