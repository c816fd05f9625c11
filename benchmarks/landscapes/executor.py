"""An executor with simulated workers and a simulated clock, whose runs come from a table."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from statistics import fmean

from benchmarks.landscapes.landscape import Landscape
from benchmarks.landscapes.trainer import EPISODES_PER_VALUE
from trainables.common.episodes import WINDOWS
from trainables.common.messages import (
    OUT_OF_TIME,
    Checkpointed,
    Ended,
    Message,
    Metrics,
    Report,
    Restored,
    RunId,
)
from trainables.config import TrainingConfig
from trainables.training.base import UNEVALUATED, means
from trainables.worker.job import Job
from tuner.engine.controller import SECONDS_TO_WIND_DOWN
from tuner.executors.base import Action, Controller

STARTED = 1e9  # any time but 0, which the record takes for none
MAX_IDLE_SECONDS = 3600
Calls = Iterator[tuple[float, list[Message]]]
"""The time at which each of a worker's calls returns, and its messages."""


class ReplayExecutor:
    """Sends what a `JobRunner` would for a `TableTrainer`, but for weights and episodes.

    Only training takes time. As with any user's trainer, a run notices the time limit at its next
    report, and is abandoned if that comes too late.
    """

    placement, seconds_to_stop = "on simulated workers", 0.0

    def __init__(self, landscape: Landscape, common: TrainingConfig, workers: int) -> None:
        if common.target_score is not None:
            raise ValueError("target_score is not simulated")
        self.max_concurrent, self.now = workers, STARTED
        self._landscape, self._common = landscape, common
        self._reports = {*range(0, common.steps, common.report_every), common.steps} - {0}
        self._evaluations = {*range(0, common.steps, common.eval_every), common.steps} - {0}
        if min(self._evaluations) * landscape.evaluations < common.steps:
            raise ValueError("the table has no evaluation this early. Raise eval.every")
        self._stops = sorted(self._reports | self._evaluations)

    def time(self) -> float:
        return self.now

    def run(self, controller: Controller, on_tick: Callable[[], None] = lambda: None) -> None:
        due: list[tuple[float, int, RunId, list[Message], Calls]] = []
        order, leave_at, idle = itertools.count(), math.inf, 0

        def call(run: RunId, calls: Calls) -> None:
            returns_at, messages = next(calls)
            heapq.heappush(due, (returns_at, next(order), run, messages, calls))

        while (due or controller.wants_more) and not controller.must_leave:
            is_free = len(due) < self.max_concurrent
            if is_free and controller.wants_more and (job := controller.next_job()):
                controller.on_started(job.run)
                leave_at = (job.deadline or math.inf) + SECONDS_TO_WIND_DOWN
                call(job.run, self._calls(job))
            elif due and due[0][0] > leave_at:
                self.now = leave_at
                return
            elif due:
                self.now, _, run, messages, calls = heapq.heappop(due)
                if controller.on_messages(run, messages) is Action.CONTINUE:
                    call(run, calls)
                idle = 0
            elif controller.wants_more:
                self.now, idle = self.now + 1, idle + 1
                if idle > MAX_IDLE_SECONDS:
                    raise RuntimeError("the controller neither gives a job nor ends")
            on_tick()

    def _calls(self, job: Job) -> Calls:
        config, saving, total = job.config, job.checkpoints, self._common.steps
        assert saving
        seeds = range(config["seed"], config["seed"] + config["seeds"])
        runs = [self._metrics(self._landscape.run(config["params"], seed)) for seed in seeds]
        pace = len(seeds) * self._landscape.seconds(config["params"]) / total
        first = int(saving.names[-1]) if saving.names else 0
        if saving.names or job.reported_steps:
            yield self.now, [Restored(first, 0, None)]
        began, before = self.now - first * pace, job.reported_steps
        for steps, *per_seed in zip(self._stops, *runs, strict=True):
            if steps <= before and steps < total:
                continue
            now, metrics = began + steps * pace, means(per_seed) if runs[1:] else per_seed[0]
            metrics = metrics | {"loss": None, "mean_max_q": None, "steps_per_second": 1 / pace}
            metrics["score"] = metrics[self._common.scoring.metric]
            report = Report(steps, steps * pace, metrics, per_seed, [[]] * len(runs))
            sent: list[Message] = [report] if steps > before else []
            if steps == total:
                sent.append(Ended("completed", "trained for all of its steps"))
            elif job.deadline and now >= job.deadline:
                sent += [Checkpointed(str(steps), steps, 0.0), Ended("pruned", OUT_OF_TIME)]
            elif any(before < rung <= steps for rung in saving.at_steps):
                sent.append(Checkpointed(str(steps), steps, 0.0))
            before = steps
            yield now, sent

    def _metrics(self, values: list[float]) -> Iterator[Metrics]:
        """One seed's metrics at each stop."""
        metrics = UNEVALUATED.copy()
        curve: list[float] = []
        windows = [(f"last_{size}_average_returns", size // EPISODES_PER_VALUE) for size in WINDOWS]
        for steps in self._stops:
            shown, metrics = values[: steps * len(values) // self._common.steps], metrics.copy()
            for name, size in windows:
                last = sum(shown[-size:]) / len(shown[-size:]) if shown else None
                best = metrics.get(f"best_{name}") if len(shown) > size else None
                metrics[name] = last
                metrics[f"best_{name}"] = last if best is None or last is None else max(best, last)
            if steps in self._evaluations:
                metrics |= {"eval_return": shown[-1], "eval_cut_episodes": 0.0}
            if steps in self._reports:
                curve += shown[-1:]
            metrics["area_under_curve"] = fmean(curve) if curve else None
            yield metrics
