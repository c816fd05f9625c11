"""Forecasts a study's time, memory and disk from the time of its trials."""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from trainables.training.probe import PROCESS_BYTES, Probed
from tuner.results.recorder import TRIALS_WITH_WEIGHTS
from tuner.study.plan import Plan
from tuner.study.schema.confirm import Sizes
from tuner.study.study import Study

STARTUP_SECONDS = 12.0  # Python, Ray and its workers
TRIAL_SETUP_SECONDS = 0.3
DRIVER_BYTES = 1_000_000_000  # with Ray's own processes
REPORT_BYTES, TRIAL_BYTES = 1500, 20_000
EPISODE_BYTES, MIN_EPISODE_STEPS = 35, 10
MAX_TRIALS = 1_000_000


@dataclass(frozen=True)
class Forecast:
    study: Study
    plan: Plan
    max_concurrent: int
    seconds_of: Callable[[Probed], float]

    @property
    def trial_seconds(self) -> list[float]:
        """The times of full trials sampled from the search space, sorted."""
        return sorted(map(self.seconds_of, self.plan.drawn))

    @cached_property
    def trials(self) -> int:
        """The study's own number, or else as many as its time limit and step budget hold."""
        settings = self.study.settings
        if self.study.trials or not settings.time_limit:
            return self.plan.trials
        in_time = max(1, self.trials_within(settings.time_limit))
        return min(in_time, self.plan.trials) if settings.step_budget else in_time

    def reaching(self, trials: int) -> list[tuple[int, int]]:
        """For each rung and the last step, the expected number of `trials` that reach it."""
        scheduler, share, counts = self.plan.scheduler, 1.0, []
        for steps in (*scheduler.rungs, scheduler.steps):
            counts.append((steps, 1 + round((trials - 1) * share)))
            share *= scheduler.chance_to_pass(steps) if steps in scheduler.rungs else 1
        return counts

    def full_trials(self, trials: int) -> float:
        scheduler = self.plan.scheduler
        return 1 + (trials - 1) * scheduler.expected_steps(0) / scheduler.steps

    def confirmation(self, trials: int) -> Sizes | None:
        if (wanted := self.study.settings.confirm) is None:
            return None
        study, seeds = self.study, self.study.common.seeds
        runs, most = self.full_trials(trials) * seeds, math.inf
        if budget := study.settings.step_budget:
            most = max(0, round(budget * seeds / study.steps_per_trial - runs))
        return next(wanted.options(runs, bool(study.baseline), most))

    def seconds(self, trials: int) -> tuple[float, float]:
        """The time of the search, including startup, and the time of the confirmation."""
        mean, baseline = fmean(self.trial_seconds), self.study.baseline
        first = self.seconds_of(baseline) if baseline else mean
        work = first + (self.full_trials(trials) - 1) * mean + trials * TRIAL_SETUP_SECONDS
        workers = min(self.max_concurrent, trials)
        search = STARTUP_SECONDS + max(first, work / workers + mean / 2 * (1 - 1 / workers))
        if (sizes := self.confirmation(trials)) is None:
            return search, 0.0
        compared = [first] * bool(baseline and sizes.baseline and trials > 1)
        racing, published = ([mean] * sizes.top + compared)[:trials], [mean, *compared]
        confirming = sizes.seconds(racing, published, self.max_concurrent)
        return search, confirming / self.study.common.seeds

    def trials_within(self, limit: float) -> int:
        counts = range(1, MAX_TRIALS + 1)
        return bisect_right(counts, limit, key=lambda trials: sum(self.seconds(trials)))

    @property
    def memory_bytes(self) -> int:
        return DRIVER_BYTES + self.max_concurrent * self.plan.memory_bytes

    @property
    def disk_bytes(self) -> int:
        """Two checkpoints of each unfinished trial, the weights that are kept, and the records."""
        study, config, trials = self.study, self.study.common, self.trials
        sizes = self.confirmation(trials)
        runs = trials + (sizes.runs if sizes else 0)
        waiting = trials if self.plan.scheduler.stopped_state == "paused" else self.max_concurrent
        checkpoints = 2 * waiting * (self.plan.memory_bytes - PROCESS_BYTES) * bool(config.envs)
        files = min(trials, max(TRIALS_WITH_WEIGHTS, sizes.top if sizes else 0) + 1)
        if saving := config.save_weights:
            periodic = config.steps // saving.every if saving.every else 0
            files += trials * (len(saving.marks) + periodic)
        weights = files * max(one.weights_bytes for one in (*study.extremes, *self.plan.drawn))
        episodes = config.steps * config.seeds * len(config.envs) // MIN_EPISODE_STEPS
        reports = config.steps // min(config.report_every, config.eval_every, config.save_every) + 1
        records = TRIAL_BYTES + reports * REPORT_BYTES + episodes * EPISODE_BYTES
        return checkpoints + weights + runs * records
