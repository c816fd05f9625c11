"""A recording gives a table that the benchmark reads, and trains no run twice."""

from itertools import islice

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
    assert list(both.seconds[: len(first)]) == list(first.seconds)  # so it was not trained again
    table = read_table(tmp_path / "dqn_cartpole.csv.gz")
    assert (table.places.shape, table.curves.shape) == ((2, 9), (2, 2, 10))
    assert (
        table.seconds.tolist() == both[both.budget == 50].groupby("run_id").seconds.mean().tolist()
    )


def test_tied_keys_become_a_rate_of_updates():
    drawn = list(islice(record.configurations("dqn", max_batch_size=64), 40))
    rates = [record.columns_of("dqn", one)["hp_config.updates_per_step"] for one in drawn]
    assert 0.1 <= min(rates) < 0.2 and max(rates) == 1
    assert {one["batch_size"] for one in drawn} == {4, 8, 16, 32, 64}


def test_a_diverged_run_has_no_later_returns(monkeypatch):
    advance = record.Training.advance

    def diverging(training):
        if training.steps >= 15:
            raise Diverged(training.steps)
        return advance(training)

    monkeypatch.setattr(record.Training, "advance", diverging)
    task = record.TASKS["dqn_cartpole"]._replace(steps=50)
    settings = record.settings_of(task, next(record.configurations("dqn", 4)), 0)
    curve = record.train(settings, compile=False)
    assert [score is None for score, _ in curve] == [False] * 3 + [True] * 7
