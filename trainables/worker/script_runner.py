"""Runs a job whose configuration is a user's script: one process for each seed, side by side.

A script has no checkpoint. So a run that continues starts again, and reports only what is new.
"""

import math
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

from trainables.common.episodes import WINDOWS
from trainables.common.file_use import FileUse
from trainables.common.messages import (
    OUT_OF_TIME,
    Ended,
    Message,
    Notice,
    Printed,
    Report,
    Restored,
    Suspended,
)
from trainables.script.config import ScriptConfig
from trainables.script.curve import Point
from trainables.script.read import SCORE
from trainables.script.run import ScriptRun
from trainables.training.base import means
from trainables.worker import workplace
from trainables.worker.job import Job

SECONDS_PER_CALL = 0.5
OUT_OF_REACH = (
    "A node cannot reach the study's folder, so what the script writes to {dir} there is not kept."
)


class ScriptRunner:
    """Has `JobRunner`'s methods. A job without a folder is a health check, and ends at a score."""

    has_own_trainer, had_gpu_fault, training = False, False, None

    def __init__(self, job: Job) -> None:
        self._job, self._config = job, ScriptConfig.model_validate(job.config)
        if job.gpu is not None:
            resources = self._config.resources.model_copy(update={"gpu": job.gpu})
            self._config = self._config.model_copy(update={"resources": resources})
        self._runs: list[ScriptRun] = []
        self._open, self._news = ExitStack(), threading.Event()
        self._steps, self._episodes = 0, [0] * self._config.seeds
        self._notices: set[str] = set()
        self._suspending = False

    def advance(self) -> list[Message]:
        """Gives one report at most, so that a fast script is pruned just where a slow one is."""
        if self._suspending:
            return [*self._side_messages(), Suspended()]
        if not self._runs:
            try:
                return self._start()
            except (OSError, ValueError) as error:
                return [Ended("failed", f"the script cannot be started: {error}")]
        pause = time.monotonic() + SECONDS_PER_CALL
        while not (sent := self._next()) and (left := pause - time.monotonic()) > 0:
            self._news.wait(left)
            self._news.clear()
        if not any(isinstance(one, Ended) for one in sent):
            sent += self._end_by_the_clock()
        return [*self._side_messages(), *sent]

    def suspend(self) -> None:
        self._suspending = True

    def close(self) -> None:
        for run in self._runs:
            run.stop()
        self._open.close()

    def _start(self) -> list[Message]:
        job = self._job
        start = workplace.here(job.workplace.import_paths[0]) if job.workplace else Path.cwd()
        kept = job.folder if job.folder and job.folder.is_dir() else None
        for seed in self._config.seed_list:
            run = ScriptRun(self._config, seed, start, kept and kept / f"seed-{seed}", self._news)
            self._runs.append(self._open.enter_context(closing(run)))
        sent: list[Message] = [Restored(0, 0, None)] * bool(job.reported_steps)
        is_lost = job.folder and not kept and "{dir}" in str(self._config.command)
        return [*sent, Notice(OUT_OF_REACH)] if is_lost else sent

    def _next(self) -> list[Message]:
        """The next report or end, once every seed has come that far."""
        while True:
            points = [self._point_due(run) for run in self._runs]
            known = [point for point in points if point]
            if bad := next((p.end for p in known if p.end and p.end.state != "completed"), None):
                return [bad]
            if self._job.folder is None and not any(run.curve.missing for run in self._runs):
                return [Ended("completed", "the script gave a score")]
            if len(known) < len(points):
                return []
            if not (going := [point.steps for point in known if not point.end]):
                last = min(known, key=lambda point: point.steps)
                assert last.end
                return [self._report(last.steps, known), last.end]
            report = self._report(min(going), known)
            if report.steps > self._job.reported_steps and self._job.folder:
                return [report, *self._end_at_target(report, known)]

    def _point_due(self, run: ScriptRun) -> Point | None:
        every = self._config.report_every
        with run.lock:
            points = run.curve.points
            while points and not points[0].end and points[0].steps // every <= self._steps // every:
                points.popleft()
            return points[0] if points else None

    def _report(self, steps: int, points: list[Point]) -> Report:
        episodes = []
        for run, first, point in zip(self._runs, self._episodes, points, strict=True):
            own, new = run.curve.episodes, slice(first, point.episodes)
            episodes.append(list(zip(own.end_steps[0][new], own.returns[0][new], strict=True)))
        self._steps, self._episodes = steps, [point.episodes for point in points]
        seconds, per_seed = max(point.seconds for point in points), [p.metrics for p in points]
        metrics = means(per_seed)
        metrics |= {
            "steps_per_second": steps / seconds,
            SCORE: metrics[self._config.scoring.metric],
        }
        return Report(steps, seconds, metrics, per_seed, episodes)

    def _end_at_target(self, report: Report, points: list[Point]) -> list[Message]:
        config, target = self._config, self._config.target_score
        settled = config.read.value == SCORE or min(p.episodes for p in points) >= WINDOWS[0]
        if target is None or not (settled and config.scoring.has_reached(target, report.metrics)):
            return []
        return [Ended("completed", f"reached the target score of {target:g}")]

    def _end_by_the_clock(self) -> list[Message]:
        if time.time() >= (self._job.deadline or math.inf):
            return [Ended("pruned", OUT_OF_TIME)]
        timeout = self._job.step_timeout or math.inf
        for run in self._runs:
            with run.lock:
                if not run.curve.over and time.monotonic() - run.heard_at > timeout:
                    reason = f"the script was silent for {timeout:g} s, which is its step_timeout"
                    return [Ended("failed", reason, run.last_lines(), final=True)]
        return []

    def _side_messages(self) -> list[Message]:
        sent: list[Message] = []
        use = FileUse()
        for seed, run in zip(self._config.seed_list, self._runs, strict=False):
            run.used.add_to(use)
            with run.lock:
                text, notices = run.output.take(), run.curve.notices - self._notices
            self._notices |= notices
            sent += [Printed(seed, text)] * bool(text) + [*map(Notice, sorted(notices))]
        return [workplace.at_original_paths(use), *sent] if use else sent
