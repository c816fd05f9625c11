"""Builds the parts of one configuration and advances them from report to report."""

import math
import time
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import torch

from trainables.accelerate import Accelerator
from trainables.algorithms import ALGORITHMS
from trainables.algorithms.base import Task
from trainables.config import TrainingConfig
from trainables.envs import make_envs
from trainables.envs.global_random import GlobalRandom
from trainables.evaluate import Evaluation
from trainables.loop import Loop
from trainables.replay.storage import Storage
from trainables.replay_building import build_replay

Metrics = dict[str, float | None]
WEIGHTS_FORMAT = 1


class Diverged(ArithmeticError):
    def __init__(self, steps: int) -> None:
        super().__init__(f"a loss, weight, reward or observation was not finite by step {steps:,}")


@dataclass(frozen=True)
class Report:
    steps: int
    metrics: Metrics
    """Means over the seeds. `score` is the objective. A metric that any seed lacks is None."""
    episodes: list[list[tuple[Any, ...]]]
    """For each seed, the step, return and any task of the episodes since the last report."""


class Training:
    def __init__(self, config: TrainingConfig) -> None:
        self.config = config
        seeds, resources = config.seed_list, config.resources
        self.accelerator = Accelerator(
            compile=config.compile, threads=resources.threads, allow_gpu=resources.gpu != 0
        )
        self._global_random = GlobalRandom(config.seed, "training")
        with self.accelerator.active(), self._global_random.lent():
            env = config.first_env
            envs = make_envs(env, seeds, env.n_envs, "training", resources.threads, config.steps)
            params = config.params.resolve(envs.spaces)
            task = Task(envs.spaces, seeds, config.steps)
            self.learner = ALGORITHMS[config.algorithm](params, task, self.accelerator)
            self.loop = Loop(
                envs, build_replay(config, envs, self.accelerator.device), self.learner
            )
        self.seconds = 0.0
        """Time spent training: compiling included, evaluation not."""
        self._evaluations: list[Metrics] = [{"eval_return": None, "success_rate": None}] * len(
            seeds
        )
        self._curves: list[list[float]] = [[] for _ in seeds]
        self._episodes_reported = [0] * len(seeds)
        self._reported_steps, self._unreported_seconds = 0, 0.0
        self._evaluation: Evaluation | None = None

    @property
    def steps(self) -> int:
        return self.loop.steps

    @property
    def accelerators(self) -> list[Accelerator]:
        return [self.accelerator]

    @property
    def done(self) -> bool:
        return self._reported_steps >= self.config.steps

    @property
    def storages(self) -> list[Storage]:
        return [self.loop.replay.storage]

    def advance(self, deadline: float = math.inf) -> Report:
        """Train up to the next report, or until `time.monotonic()` passes `deadline`."""
        report = self.work(math.inf, deadline)
        assert report is not None
        return report

    def work(self, pause: float, deadline: float = math.inf) -> Report | None:
        """As `advance`, or None if the time `pause` comes first. A pause changes nothing."""
        config = self.config
        next_report, next_evaluation = (
            min(config.steps, (self._reported_steps // every + 1) * every)
            for every in (config.report_every, config.eval_every)
        )
        until = min(next_report, next_evaluation)
        with self.accelerator.active():
            self._train(until, min(pause, deadline))
            if self.steps < until and time.monotonic() < deadline:
                return None
            if self.steps >= next_evaluation and not self._evaluate(pause):
                return None
        if self.steps >= next_report:  # not at an evaluation's extra report, which would move it
            self._extend_curves()
        return self._report()

    def snapshot(self) -> dict[str, Any]:
        """An evaluation in progress is left out: it starts again, to the same end."""
        return {
            "loop": self.loop.snapshot(),
            "global_random": self._global_random.states,
            "seconds": [self.seconds, self._unreported_seconds, self.accelerator.compile_seconds],
            "reported": [self._reported_steps, self._episodes_reported],
            "evaluations": self._evaluations,
            "curves": self._curves,
        }

    def restore(self, saved: dict[str, Any]) -> int:
        """Returns how many environments had to restart their episode."""
        with self.accelerator.active(), self._global_random.lent():
            restarted = self.loop.restore(saved["loop"])
        self._global_random.states = saved["global_random"]
        self.seconds, self._unreported_seconds, self.accelerator.compile_seconds = saved["seconds"]
        self._reported_steps, self._episodes_reported = saved["reported"]
        self._evaluations, self._curves = saved["evaluations"], saved["curves"]
        return restarted

    def seed_metrics(self) -> list[Metrics]:
        return [
            self.loop.episodes.averages(seed)
            | self._evaluations[seed]
            | {"area_under_curve": fmean(curve) if curve else None}
            for seed, curve in enumerate(self._curves)
        ]

    def tensors(self) -> dict[str, torch.Tensor]:
        return self.learner.weights()

    def weights(self) -> bytes:
        return weights_file(self.tensors())

    def close(self) -> None:
        if self._evaluation:
            self._evaluation.close()
        self.learner.close()
        self.loop.envs.close()

    def _train(self, until: int, pause: float) -> None:
        loop = self.loop
        if loop.steps >= until:
            return
        started, compiling = time.perf_counter(), self.accelerator.compile_seconds
        try:
            with self._global_random.lent():
                while loop.steps < until and time.monotonic() < pause:
                    loop.step()
        except Exception as error:
            if loop.is_finite():
                raise
            raise Diverged(loop.steps) from error  # simulators tend to raise on a NaN action
        if not loop.is_finite():
            raise Diverged(loop.steps)
        seconds = time.perf_counter() - started
        self.seconds += seconds
        self._unreported_seconds += seconds - (self.accelerator.compile_seconds - compiling)

    def _evaluate(self, pause: float) -> bool:
        """Whether the evaluation is over."""
        compiling = self.accelerator.compile_seconds
        self._evaluation = self._evaluation or Evaluation(self.learner, self.config)
        outcome = self._evaluation.work(pause)
        self.seconds += self.accelerator.compile_seconds - compiling
        if outcome:
            self._evaluations, self._evaluation = outcome, None
        return bool(outcome)

    def _extend_curves(self) -> None:
        for seed, curve in enumerate(self._curves):
            if (score := self.loop.episodes.averages(seed)["last_10_average_returns"]) is not None:
                curve.append(score)

    def _report(self) -> Report:
        steps_per_second = (self.steps - self._reported_steps) / self._unreported_seconds
        self._reported_steps, self._unreported_seconds = self.steps, 0.0
        episodes, new = self.loop.episodes, []
        for seed, first in enumerate(self._episodes_reported):
            steps, returns = episodes.end_steps[seed][first:], episodes.returns[seed][first:]
            new.append(list(zip(steps, returns, strict=True)))
            self._episodes_reported[seed] += len(returns)
        seeds = self.seed_metrics()
        metrics = {name: mean_of_all([own[name] for own in seeds]) for name in seeds[0]}
        if any(value is not None and not math.isfinite(value) for value in metrics.values()):
            raise Diverged(self.steps)
        metrics |= self.learner.take_averages()
        metrics |= {"steps_per_second": steps_per_second, "score": metrics[self.config.objective]}
        return Report(self.steps, metrics, new)


def weights_file(tensors: dict[str, torch.Tensor]) -> bytes:
    """The networks as a safetensors file: a row of flat weights for each seed."""
    import safetensors.torch  # here, so that training alone needs no more than it must

    return safetensors.torch.save(tensors, {"format": str(WEIGHTS_FORMAT)})


def mean_of_all(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if len(known) == len(values) else None
