"""A recording gives a table that the benchmark reads, and trains no run twice."""

import pandas

from benchmarks.landscapes import record
from benchmarks.landscapes.table import read_table
from trainables.training.base import Diverged


def test_a_recording_continues_into_a_table_with_seconds(tmp_path):
    def recorded(configs):
        options = ["--steps=50", "--seeds=2", "--no-compile", f"--configs={configs}"]
        paths = [f"--out={tmp_path}", f"--results={tmp_path / 'runs.jsonl'}"]
        record.main(["dqn_cartpole", *options, *paths])
        return pandas.read_csv(tmp_path / "dqn_cartpole.csv.gz")

    first, both = recorded(1), recorded(2)
    assert both[: len(first)].equals(first)  # a second training would have other seconds
    table = read_table(tmp_path / "dqn_cartpole.csv.gz")
    assert (table.keys, table.curves.shape) == (list(record.RANGES["dqn"]), (2, 2, 10))
    assert (
        table.seconds.tolist() == both[both.budget == 50].groupby("run_id").seconds.mean().tolist()
    )


def test_updates_follow_the_training_frequency():
    task = record.TASKS["dqn_cartpole"]
    for values in record.configurations("dqn", 16, max_batch_size=64):
        params = record.settings_of(task, values, 0)["params"]
        assert params["gradient_steps"] == (values["train_freq"] // values["subsample_steps"] or 1)
        assert params["batch_size"] <= 64


def test_a_diverged_run_has_no_later_returns(monkeypatch):
    advance = record.Training.advance

    def diverging(training):
        if training.steps >= 15:
            raise Diverged(training.steps)
        return advance(training)

    monkeypatch.setattr(record.Training, "advance", diverging)
    task = record.TASKS["dqn_cartpole"]._replace(steps=50)
    settings = record.settings_of(task, next(record.configurations("dqn", 1, 4)), 0)
    curve = record.train(settings, compile=False)
    assert [score is None for score, _ in curve] == [False] * 3 + [True] * 7
