"""Each seed's learning curve."""

from contextlib import closing

import pytest

from paths import DATA
from tuner import load_curves
from tuner.results import events
from tuner.results.reader import read_record
from tuner.results.recorder import Recorder

STUDY = {"name": "made", "steps": 20, "trials": 2, "objective": "eval_return"}


@pytest.fixture
def recorder(tmp_path):
    with closing(Recorder.create(tmp_path, STUDY, [])) as opened:
        yield opened


def add_trial(recorder, seed, seeds):
    config = {"env": {}, "compile": False, "steps": 20, "seed": seed, "seeds": seeds}
    recorder.write(events.TrialAdded(len(recorder.record.trials), config, {}, "random", None))
    return recorder.record.trials[-1]


def report(recorder, run, steps, *returns):
    mean = sum(returns) / len(returns)
    recorder.add_report(
        run,
        steps=steps,
        seconds=1.0,
        metrics={"score": mean, "eval_return": mean, "loss": 0.5, "success_rate": None},
        per_seed=[{"eval_return": own, "success_rate": None} for own in returns],
        episodes=[[]] * len(returns),
        compiled=False,
    )


def test_curves_have_a_row_for_each_report_of_each_seed(recorder, tmp_path):
    assert list(load_curves(tmp_path)) == ["trial", "seed", "steps", "score"]
    pair, lone = add_trial(recorder, 4, seeds=2), add_trial(recorder, 9, seeds=1)
    report(recorder, pair, 10, 1.0, 3.0)
    report(recorder, lone, 10, 7.0)
    report(recorder, pair, 20, 2.0, 6.0)
    recorder.write(events.ConfirmationRunAdded(pair.id, 99, "choosing"))
    report(recorder, recorder.record.find("c0"), 10, 100.0)
    curves = load_curves(tmp_path)
    assert curves[["trial", "seed", "steps", "score"]].to_numpy().tolist() == [
        [0, 4, 10, 1],
        [0, 5, 10, 3],
        [1, 9, 10, 7],
        [0, 4, 20, 2],
        [0, 5, 20, 6],
    ]
    assert curves["eval_return"].equals(curves["score"])
    assert (set(curves["loss"]), curves["success_rate"].dtype) == ({0.5}, float)


def test_a_report_of_only_the_mean_has_no_seed(recorder, tmp_path):
    fields = {"steps": 10, "seconds": 1.0, "metrics": {"score": 2.0}, "compiled": False}
    recorder.add_report(add_trial(recorder, 4, seeds=2), episodes=[[], []], **fields)
    assert load_curves(tmp_path).to_numpy().tolist() == [[0, None, 10, 2]]


@pytest.mark.parametrize("name", ["format_1", "format_2", "format_3"])
def test_old_folders_have_curves(name):
    curves = load_curves(DATA / name).dropna(subset="score")
    for trial in read_record(DATA / name).trials:
        rows = curves[curves["trial"] == trial.id]
        known = [(steps, score) for steps, score in trial.curve if score is not None]
        assert list(zip(rows["steps"], rows["score"], strict=True)) == known != []
