"""What commit b9a8759 stored of an environment whose action mask it ignored."""

import pickle
import shutil
import sys

import pytest

from paths import DATA
from scripted import resumed
from trainables.common.code_paths import set_import_paths
from tuner.results.reader import read_record
from tuner.study.load import load_study
from tuner.study.reload import edits

STORED = DATA / "mask_ignored"


@pytest.fixture
def finished(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "project"))
    yield read_record(STORED / "finished").trials[0]
    sys.modules.pop("fence", None)


@pytest.mark.parametrize("command", ["resume stopped", "train fence.yaml --out=stopped"])
def test_a_stopped_training_ends_as_it_would_have(cli, finished, command, tmp_path):
    assert cli(*command.split(), "--trust").status == 0
    (trial,) = read_record(tmp_path / "project/stopped").trials
    assert trial.score == pytest.approx(finished.score, rel=1e-3)
    assert trial.config["env"] == finished.config["env"]


def test_its_weights_play_by_the_mask_only_if_asked_to(cli, finished):
    played = cli("eval", "finished", "--trust", "--json").json["eval_return"]
    assert played == pytest.approx(finished.metrics["eval_return"])
    masked = cli("eval", "finished", "--trust", "--json", "--set=env.action_mask=true").json
    assert masked["eval_return"] < played


def test_its_export_retrains_to_its_score(cli, finished, tmp_path):
    assert cli("export", "finished", "-o", "again.yaml").status == 0
    assert cli("train", "again.yaml", "--out=again", "--trust").status == 0
    score = read_record(tmp_path / "project/again").trials[0].score
    assert score == pytest.approx(finished.score, rel=1e-3)


def test_the_export_of_an_environment_without_masks_says_nothing_of_them(cli):
    exported = cli("export", DATA / "format_3").out
    assert ("CartPole" in exported, "action_mask" in exported) == (True, False)


def test_a_pickled_policy_still_repeats_a_forbidden_action(finished, tmp_path):
    set_import_paths([tmp_path / "project"])
    env = pickle.loads((STORED / "policy.pickle").read_bytes()).make_env()
    env.reset(seed=0)
    env.step(2)
    assert env.unwrapped.time == 2


def test_a_search_gives_its_new_trials_no_mask_and_sees_no_edit(tmp_path, cli):
    folder = shutil.copytree(DATA / "format_2", tmp_path / "old")
    controller = resumed(folder, "trials=9")
    assert controller.next_job().config["env"]["action_mask"] is False
    study = load_study(str(DATA / "format_2/study.yaml"), (), controller.record.study)
    assert edits(controller.record, study) == []
