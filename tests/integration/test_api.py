"""`run_study` with Ray is part of test_week.py."""

import math
from pathlib import Path

import numpy as np
import pytest

import scripted
import tuner


def test_trials_come_as_a_data_frame(new_study):
    def score(params):
        return "diverged" if params["gamma"] < 0.3 else params["gamma"]

    record = scripted.search(new_study(), score)
    table = tuner.load_trials(record.folder)
    assert list(table.index) == list(range(12))
    assert set(table.state) == {"completed", "pruned", "diverged"}
    for number, row in table.iterrows():
        gamma = record.trials[number].config["params"]["gamma"]
        assert row["params.gamma"] == gamma
        assert math.isnan(row.score) if gamma < 0.3 else row.score == gamma
    assert list(table.index[table.best]) == [table.attrs["best"]["trial"]] == [record.best().id]


def test_trials_can_be_grouped_by_a_list(new_study):
    record = scripted.search(new_study("params.net_arch={choice: [[64, 64], [8]]}"), len)
    assert tuner.load_trials(record.folder).groupby("params.net_arch").groups.keys() == {
        (64, 64),
        (8,),
    }


def test_a_study_without_trials_has_the_columns(new_study):
    table = tuner.load_trials(new_study().record.folder)
    assert table.empty
    assert {"state", "score", "best"} <= set(table.columns)


def test_bad_input_raises(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = {"algorithm": "dqn", "env": "CartPole-v1", "steps": np.int64(10), "trails": 2}
    with pytest.raises(tuner.TunerError, match=r"(?s)params\.gamma=7.*Did you mean 'trials'"):
        tuner.run_study(study, overrides={"params.gamma": 7}, quiet=True)
    with pytest.raises(tuner.TunerError, match="module:attribute"):
        tuner.run_study(study | {"env": Path})
    with pytest.raises(tuner.TunerError, match="holds no study"):
        tuner.load_trials("nowhere")
    assert not list(tmp_path.iterdir())
