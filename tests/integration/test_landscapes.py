"""The replay of a study decides exactly as a study that really runs."""

import pytest

from benchmarks.landscapes.ours import Ours
from benchmarks.landscapes.problem import Problem
from tables import write_table

TIMINGS = {"steps_per_second": 0}


def gist(record):
    runs = [
        (run.searched, run.seeds, run.origin, run.state, run.curve, run.metrics | TIMINGS)
        for run in record.all_runs
    ]
    return runs, record.best().id, record.confirmed, record.cost() | {"seconds": 0}


@pytest.mark.parametrize(
    ("sets", "training_return"),
    [([], False), (["scheduler={name: asha, pause: true, reduction_factor: 2}", "seeds=2"], True)],
)
def test_the_replay_gives_the_trials_and_the_winner_of_run_study(tmp_path, sets, training_return):
    problem = Problem(write_table(tmp_path / "toy.csv"), runs=8, seed=3)
    sets = [*sets, "trials=9", "confirm={top: 2, seeds: 2}"]
    replayed = Ours(sets, training_return).study(problem, tmp_path)
    real = Ours(sets, training_return, real=True).study(problem, tmp_path)
    assert gist(replayed) == gist(real)
    origins = {run.origin for run in real.all_runs}
    assert origins >= {"modelled", "choosing", "publishing"}
    assert {trial.state for trial in real.trials} == {"completed", "pruned"}
