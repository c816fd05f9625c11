"""Other searches, at their defaults. Each trains a trial on one seed, one trial at a time.

A peer starts trials until its budget is spent, and may finish the last. Its winner is the one that
its library names: the best score seen.
"""

import tempfile
import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from benchmarks.landscapes.landscape import Point
from benchmarks.landscapes.problem import Answer, Problem
from trainables.common import seeding

if TYPE_CHECKING:
    from optuna.pruners import BasePruner
    from optuna.samplers import BaseSampler

ZOO_STARTUP_TRIALS = 10


class Meter:
    """Trains points, and counts the cost. A point that comes again continues its run."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._spent = problem, 0.0
        self._runs: dict[tuple[float, ...], tuple[list[float], int]] = {}

    @property
    def has_budget(self) -> bool:
        return round(self._spent, 9) < self._problem.runs

    def train(self, point: Point, evaluations: int | None = None) -> float:
        """The score after that many evaluations, by default all."""
        problem, key = self._problem, tuple(point.values())
        if key not in self._runs:
            seed = seeding.derive(problem.seed, "trial", len(self._runs))
            self._runs[key] = problem.landscape.run(point, seed), 0
        values, paid = self._runs[key]
        evaluations = evaluations or len(values)
        self._spent += problem.cost(point) * max(0, evaluations - paid) / len(values)
        self._runs[key] = values, max(paid, evaluations)
        return values[evaluations - 1]

    def answer(self, winner: Point) -> Answer:
        return Answer(winner, len(self._runs), self._spent)


def random_search(problem: Problem) -> Answer:
    meter, generator, scored = Meter(problem), np.random.default_rng(problem.seed), []
    while meter.has_budget:
        point = _point_at(problem, generator.random(len(problem.landscape.keys)))
        scored.append((meter.train(point), point))
    return meter.answer(max(scored, key=lambda pair: pair[0])[1])


def optuna_tpe(problem: Problem) -> Answer:
    from optuna.samplers import TPESampler

    return _optuna(problem, lambda: TPESampler(seed=problem.seed))


def optuna_gp(problem: Problem) -> Answer:
    from optuna.samplers import GPSampler

    return _optuna(problem, lambda: GPSampler(seed=problem.seed))


def zoo(problem: Problem) -> Answer:
    """RL Zoo's `--optimize`, which may prune at every evaluation after the first third."""
    from optuna.pruners import MedianPruner
    from optuna.samplers import TPESampler

    def sampler() -> TPESampler:
        return TPESampler(n_startup_trials=ZOO_STARTUP_TRIALS, multivariate=True, seed=problem.seed)

    pruner = MedianPruner(ZOO_STARTUP_TRIALS, n_warmup_steps=problem.landscape.evaluations // 3)
    return _optuna(problem, sampler, pruner)


def dehb(problem: Problem) -> Answer:
    """Its fidelity is the number of evaluations. A promoted trial pays only for its new steps."""
    from dehb import DEHB

    meter, landscape = Meter(problem), problem.landscape
    with tempfile.TemporaryDirectory(prefix="dehb-") as logs:
        search = DEHB(
            dimensions=len(landscape.keys),
            min_fidelity=1,
            max_fidelity=landscape.evaluations,
            seed=problem.seed,
            n_workers=1,  # with more, it would start a Dask cluster
            output_path=logs,
            save_freq="end",
        )
        while meter.has_budget:
            job = search.ask()
            score = meter.train(_point_at(problem, job["config"]), round(job["fidelity"]))
            search.tell(job, {"fitness": -score, "cost": job["fidelity"]})
        search.logger.remove()
    return meter.answer(_point_at(problem, search.get_incumbents()[0]))


PEERS: dict[str, Callable[[Problem], Answer]] = {
    "random": random_search,
    "optuna-tpe": optuna_tpe,
    "zoo": zoo,
    "optuna-gp": optuna_gp,
    "dehb": dehb,
}


def _point_at(problem: Problem, place: Iterable[float]) -> Point:
    landscape = problem.landscape
    pairs = zip(landscape.keys, place, strict=True)
    return {key: int(at > 0.5) if key in landscape.switches else float(at) for key, at in pairs}


def _optuna(
    problem: Problem, sampler: Callable[[], "BaseSampler"], pruner: "BasePruner | None" = None
) -> Answer:
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

    meter, landscape = Meter(problem), problem.landscape
    space: dict[str, BaseDistribution] = {
        key: CategoricalDistribution([0, 1])
        if key in landscape.switches
        else FloatDistribution(0, 1)
        for key in landscape.keys
    }

    def is_pruned(trial: optuna.Trial, point: Point) -> bool:
        for evaluation in range(1, landscape.evaluations + 1):
            trial.report(meter.train(point, evaluation), evaluation)
            if trial.should_prune():
                return True
        return False

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        study = optuna.create_study(sampler=sampler(), pruner=pruner, direction="maximize")
        while meter.has_budget:
            point = (trial := study.ask(space)).params
            if pruner and is_pruned(trial, point):
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            else:
                study.tell(trial, meter.train(point))
    return meter.answer(study.best_params)
