"""The base class of trainings: when they report and evaluate, and what their reports hold."""

import math
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import torch

from trainables.accel.accelerate import Accelerator
from trainables.common.episodes import WINDOWS, Episodes
from trainables.common.messages import Metrics
from trainables.common.objective import EVALUATED
from trainables.config import TrainingConfig
from trainables.replay.storage import Storage
from trainables.training.weights import weights_file

UNEVALUATED: Metrics = {"eval_return": None, "success_rate": None, "eval_cut_episodes": None}


class Diverged(ArithmeticError):
    def __init__(self, steps: int) -> None:
        super().__init__(f"a loss, weight, reward or observation was not finite by step {steps:,}")


class EvaluationFailed(Exception):
    """An evaluation raised its `__cause__`. The training is intact, and can evaluate again."""


@dataclass(frozen=True)
class TrainingReport:
    steps: int
    metrics: Metrics
    """Means over the seeds. `score` is the objective. A metric that any seed lacks is None."""
    episodes: list[list[tuple[Any, ...]]]
    """For each seed, the step, return and any task of the episodes since the last report."""
    settled: bool = True
    """False while the score is the mean of so few episodes that one lucky one could make it."""


class TrainingOrGroup(ABC):
    """The methods that one training and a group of trainings share."""

    @abstractmethod
    def work(self, pause: float, deadline: float = math.inf) -> TrainingReport | None:
        """Like `advance`, but returns None at the time `pause`. Pausing changes no result."""

    @abstractmethod
    def seed_metrics(self) -> list[Metrics]: ...

    @abstractmethod
    def tensors(self) -> dict[str, torch.Tensor]:
        """The tensors that a trained policy needs, with a row for each seed."""

    @abstractmethod
    def about(self) -> dict[str, Any]:
        """What another training must know to use these weights."""

    @abstractmethod
    def close(self) -> None: ...

    def advance(self, deadline: float = math.inf) -> TrainingReport:
        """Trains up to the next report, or until `time.monotonic()` passes `deadline`."""
        report = self.work(math.inf, deadline)
        assert report is not None
        return report

    def weights(self) -> bytes:
        return weights_file(self.tensors(), self.about())


class BaseTraining(TrainingOrGroup):
    episodes: Episodes

    def __init__(self, config: TrainingConfig) -> None:
        self.config, seeds = config, config.seeds
        compile, resources = config.compile and not config.whole_trainer, config.resources
        self.accelerator = Accelerator(
            compile=compile, threads=resources.threads, allow_gpu=resources.gpu != 0
        )
        self.accelerators, self.storages = [self.accelerator], list[Storage]()
        self.seconds = 0.0
        """Time spent training: compiling included, evaluation not."""
        own = dict.fromkeys(EVALUATED + name for name in config.metrics or ())
        self._unevaluated: Metrics = UNEVALUATED | own
        self._evaluations = [self._unevaluated] * seeds
        self._curves: list[list[float]] = [[] for _ in range(seeds)]
        self._episodes_reported = [0] * seeds
        self._reported_steps, self._unreported_seconds = 0, 0.0
        self._evaluated_steps: int | None = None

    @property
    @abstractmethod
    def steps(self) -> int: ...

    @abstractmethod
    def _train(self, until: int, pause: float) -> None:
        """Trains until `until` steps or the time `pause`, whichever comes first."""

    @abstractmethod
    def _run_evaluation(self, pause: float) -> list[Metrics] | None:
        """Each seed's values for the keys of `_unevaluated`, or None if `pause` came first."""

    @abstractmethod
    def _take_averages(self) -> Metrics:
        """The learner's own metrics since the last call."""

    @property
    def done(self) -> bool:
        return self._reported_steps >= self.config.steps

    @property
    def settled(self) -> bool:
        return self.config.scored_by_evaluation or min(self._episodes_reported) >= WINDOWS[0]

    @property
    def next_stop(self) -> int:
        """The steps at which it next reports, evaluates or keeps its weights."""
        config = self.config
        return min(map(self._next, (config.report_every, config.eval_every, config.save_every)))

    def count_seconds(self, seconds: float, compiling: float) -> None:
        """Counts time spent training, of which `compiling` is a part."""
        self.seconds += seconds
        self._unreported_seconds += seconds - compiling

    def work(self, pause: float, deadline: float = math.inf) -> TrainingReport | None:
        config, until = self.config, self.next_stop
        next_report, next_evaluation = map(self._next, (config.report_every, config.eval_every))
        with self.accelerator.active():
            if self.steps < until:
                self._train_timed(until, min(pause, deadline))
                if self.steps >= config.steps and pause < math.inf:
                    return None  # so that the weights can be kept before the final evaluation
            if self.steps < until and time.monotonic() < deadline:
                return None
            if self.steps >= next_evaluation and not self._evaluate(pause):
                return None
        if self.steps >= next_report:  # an extra report must not change the area under the curve
            self._extend_curves()
        return self._report()

    def conclude(self, pause: float) -> Metrics | None:
        """The final evaluation of a training that ends early, or None if `pause` came first."""
        with self.accelerator.active():
            if self._evaluated_steps != self.steps and not self._evaluate(pause):
                return None
        return means(self._evaluations)

    def state_dict(self) -> dict[str, Any]:
        """An evaluation in progress is left out: it restarts, and gives the same result."""
        return {
            "seconds": [self.seconds, self._unreported_seconds, self.accelerator.compile_seconds],
            "reported": [self._reported_steps, self._episodes_reported],
            "evaluations": self._evaluations,
            "curves": self._curves,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> int:
        """Returns how many environments had to restart their episode."""
        self.seconds, self._unreported_seconds, self.accelerator.compile_seconds = saved["seconds"]
        self._reported_steps, self._episodes_reported = saved["reported"]
        self._evaluations, self._curves = saved["evaluations"], saved["curves"]
        return 0

    def seed_metrics(self) -> list[Metrics]:
        return [
            self.episodes.averages(seed)
            | self._evaluations[seed]
            | {"area_under_curve": fmean(curve) if curve else None}
            for seed, curve in enumerate(self._curves)
        ]

    def about(self) -> dict[str, Any]:
        env = self.config.first_env.model_dump(include={"action_table", "flatten"})
        params = self.config.params.model_dump(mode="json")
        return {"algorithm": self.config.algorithm, "params": params, "env": env}

    def _next(self, every: int) -> int:
        return min(self.config.steps, (self._reported_steps // every + 1) * every)

    def _train_timed(self, until: int, pause: float) -> None:
        started, compiling = time.perf_counter(), self.accelerator.compile_seconds
        self._train(until, pause)
        seconds = time.perf_counter() - started
        self.count_seconds(seconds, self.accelerator.compile_seconds - compiling)

    def _evaluate(self, pause: float) -> bool:
        """Works on the evaluation until `pause`, and returns whether it is complete."""
        compiling = self.accelerator.compile_seconds
        try:
            outcome = self._run_evaluation(pause)
        except (Exception, SystemExit) as error:
            raise EvaluationFailed(f"{type(error).__name__}: {error}") from error
        self.seconds += self.accelerator.compile_seconds - compiling
        if outcome:
            self._evaluations, self._evaluated_steps = outcome, self.steps
        return bool(outcome)

    def _extend_curves(self) -> None:
        for seed, curve in enumerate(self._curves):
            if (score := self.episodes.averages(seed)["last_10_average_returns"]) is not None:
                curve.append(score)

    def _report(self) -> TrainingReport:
        steps_per_second = (self.steps - self._reported_steps) / self._unreported_seconds
        self._reported_steps, self._unreported_seconds = self.steps, 0.0
        episodes, new = self.episodes, []
        for seed, first in enumerate(self._episodes_reported):
            steps, returns = episodes.end_steps[seed][first:], episodes.returns[seed][first:]
            new.append(list(zip(steps, returns, strict=True)))
            self._episodes_reported[seed] += len(returns)
        metrics = means(self.seed_metrics())
        if any(value is not None and not math.isfinite(value) for value in metrics.values()):
            raise Diverged(self.steps)
        metrics |= self._take_averages()
        metrics["steps_per_second"] = steps_per_second
        metrics["score"] = metrics.get(self.config.scoring.metric)
        return TrainingReport(self.steps, metrics, new, self.settled)


def means(rows: list[Metrics]) -> Metrics:
    return {name: mean_of_all([row.get(name) for row in rows]) for name in rows[0]}


def mean_of_all(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if len(known) == len(values) else None
