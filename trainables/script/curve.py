"""Folds the readings of one seed into the points that it reports.

The points depend only on the order of the readings, never on their timing.
"""

import math
import time
from collections import deque
from statistics import fmean
from typing import NamedTuple

from trainables.common import command_line
from trainables.common.episodes import WINDOWS, Episodes
from trainables.common.messages import Ended, Metrics
from trainables.script.config import ScriptConfig
from trainables.script.read import EPISODE_RETURN, SCORE, SCRIPT_SCORE, STEP
from trainables.script.reader import Reading

MAX_OVERSHOOT = 2  # times `steps`, for a script that is told its steps and rounds them up
MIN_SHARE_OF_STEPS = 0.8  # a script's last line may come well before its last step
MAX_SHARE_WITHOUT_SCORE = 0.2  # of `steps`; a mean over no episodes is NaN too, but not for long
BACKWARDS = (
    "The script's steps go backwards, so each score counts at the highest step so far. "
    "step should count all the environment steps since the script began."
)
OVERRAN = "The script went far beyond the {steps} that it was given, and was stopped there."
UNREAD = (
    "The script gave no value for {0}, and a run without one breaks its constraint. "
    "Check what read says for {0}."
)
SHORT = (
    "The script ends well before steps, by its own count. Trials are compared at shares of steps, "
    "so set it to the number that the script counts up to."
)


class Point(NamedTuple):
    steps: int
    seconds: float
    metrics: Metrics
    episodes: int
    """How many had ended by then."""
    end: Ended | None = None
    """Set in the last point, and only there."""


class Curve:
    def __init__(self, config: ScriptConfig) -> None:
        self.points = deque[Point]()
        self.episodes = Episodes((1, 1))
        self.notices: set[str] = set()
        self.step, self.over = 0, False
        self._steps, self._every = config.steps, config.report_every
        self._value, self._objective = config.read.value, config.scoring.metric
        self._is_told = "steps" in command_line.keys(config.command)
        self._metrics = {name: deque[float](maxlen=WINDOWS[0]) for name in config.read.own_metrics}
        self.missing = {STEP, self._value, *self._metrics.keys() & {self._objective}}
        """The names that a score needs, and that no reading has had yet."""
        self._constrained = self._metrics.keys() & config.scoring.constrained
        self._per_episode = config.read.episodes
        self._score: float | None = None
        self._scored_at: int | None = None
        """The step of the last finite score."""
        self._areas: list[float] = []
        self._reports, self._began = 0, time.monotonic()

    def add(self, reading: Reading) -> None:
        if self.over or not math.isfinite(step := reading.get(STEP, self.step)):
            return
        if step > self.step >= self._steps * (MAX_OVERSHOOT if self._is_told else 1):
            self.notices.update([OVERRAN] * self._is_told)
            self.complete()
            return
        if step < self.step - self._every:
            self.notices.add(BACKWARDS)
        self.step = max(self.step, int(step))
        self.missing -= reading.keys()
        for name in reading.keys() & self._metrics.keys():
            # Only an episode's own values are averaged. In event files each is a reading apart.
            if not (EPISODE_RETURN in reading or self._per_episode):
                self._metrics[name].clear()
            self._metrics[name].append(reading[name])
        if self._value in reading:
            self._add_value(reading[self._value])
        if not self.over and self.step < self._steps and self.step // self._every > self._reports:
            self.points.append(self._point(self.step))

    @property
    def unread_constraints(self) -> list[str]:
        """A warning for each constrained metric that no reading has had yet."""
        return [UNREAD.format(n) for n in sorted(self._constrained) if not self._metrics[n]]

    def complete(self) -> None:
        self.notices.update(self.unread_constraints)
        if self._score is not None and not math.isfinite(self._score):
            self._diverge(self._score)
        elif self.step >= MIN_SHARE_OF_STEPS * self._steps:
            self.end(Ended("completed", "trained for all of its steps"), self._steps)
        else:
            self.notices.add(SHORT)
            self.end(Ended("completed", f"the script ended after step {self.step:,}"))

    def end(self, end: Ended, steps: int | None = None) -> None:
        if not self.over:
            self.points.append(self._point(steps or max(self.step, 1))._replace(end=end))
            self.over = True

    def _add_value(self, value: float) -> None:
        if self._value == EPISODE_RETURN:
            self.episodes.add_return(0, value, self.step)
            has_diverged = not math.isfinite(value)
        else:
            self._score = value
            self._scored_at = self.step if math.isfinite(value) else self._scored_at
            since = 0 if self._scored_at is None else self.step - self._scored_at
            has_diverged = since > max(MAX_SHARE_WITHOUT_SCORE * self._steps, self._every)
        if has_diverged:
            self._diverge(value)

    def _diverge(self, value: float) -> None:
        self.end(Ended("diverged", f"its {self._value} was {value} at step {self.step:,}"))

    def _point(self, steps: int) -> Point:
        passed, self._reports = steps // self._every - self._reports, steps // self._every
        metrics: Metrics = {SCORE if self._objective == SCORE else SCRIPT_SCORE: self._score}
        if self._value == EPISODE_RETURN:
            metrics = self.episodes.averages(0)
            if (recent := metrics["last_10_average_returns"]) is not None:
                self._areas += [recent] * max(passed, 1)
            metrics["area_under_curve"] = fmean(self._areas) if self._areas else None
        metrics |= {
            name: sum(own) / len(own) if own else None for name, own in self._metrics.items()
        }
        finite = {k: v if v is not None and math.isfinite(v) else None for k, v in metrics.items()}
        return Point(steps, time.monotonic() - self._began, finite, len(self.episodes.returns[0]))
