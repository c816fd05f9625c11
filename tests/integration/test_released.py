"""What commit b9a8759 stored, in `released/`. Those files are never written again."""

import json
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from paths import DATA
from scripted import play, resumed
from trainables.common.code_paths import set_import_paths
from trainables.common.settings import Settings
from tuner.results.reader import read_record

RELEASED = DATA / "released"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())
LEARNERS = ["dqn", "td3", "ddpg", "sac", "learner", "trainer"]


@pytest.fixture
def project(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(RELEASED, tmp_path / "project"))
    yield folder
    sys.modules.pop("slide", None)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_pickled_policy_acts_as_it_did(project, name):
    set_import_paths([project])
    policy = pickle.loads((project / f"policies/{name}.pickle").read_bytes())
    actions = [policy(seen) for seen in np.array(EXPECTED["observations"], np.float32)]
    np.testing.assert_allclose(actions, EXPECTED[name]["actions"], atol=1e-5)
    assert policy.make_env().reset(seed=0)[0].shape == (2,)


def test_an_old_pickle_gets_the_settings_that_were_added_since():
    class Grown(Settings):
        old: int
        new: list[int] = [3]

    state = Grown(old=1).__getstate__()
    del state["__dict__"]["new"]
    (revived := Grown.__new__(Grown)).__setstate__(state)
    assert revived.model_dump() == {"old": 1, "new": [3]}


@pytest.mark.parametrize("name", LEARNERS)
def test_a_stopped_training_goes_on_from_its_checkpoint_and_plays(project, cli, name):
    assert cli("resume", f"stopped/{name}", "--trust").status == 0
    (trial,) = read_record(project / "stopped" / name).trials
    (restored,) = trial.restorations
    assert (restored["steps"] >= 150, restored["problem"], trial.steps) == (True, None, 400)
    if name != "trainer":  # whose episode in progress restarts
        assert trial.score == pytest.approx(EXPECTED[name]["score"], rel=1e-3)
    played = cli("eval", f"stopped/{name}", "--trust", "--json").json
    assert played["eval_return"] == pytest.approx(trial.metrics["eval_return"], rel=1e-3)


def test_a_stopped_search_hands_on_its_checkpoints_and_ends_confirmed(project):
    controller = resumed(project / "stopped/search")
    assert [trial.saved_steps for trial in controller.record.trials] == [0, 150]
    record = play(controller, lambda config, _: config["params"]["gamma"], stops=(400,))
    assert (record.state, len(record.trials), record.confirmed["trial"]) == ("finished", 3, 0)


@pytest.mark.parametrize("file", ["dqn.yaml", "sac.yaml", "learner.yaml", "td3.json"])
def test_an_export_retrains_to_its_score(project, cli, file):
    assert cli("train", f"exports/{file}", "--out=again", "--trust").status == 0
    score = read_record(project / "again").trials[0].score
    assert score == pytest.approx(EXPECTED[Path(file).stem]["score"], rel=1e-3)
