"""Leads a study through its stages, the search and then confirmation, and says when all is done.

Nothing here knows of Ray, which only carries the trials out.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

from tuner.clock import TIME_IS_UP, Clock
from tuner.confirm.confirmation import NO_ROOM, Confirmation
from tuner.results.record import UNDER_WAY, Key, TrialRecord
from tuner.results.recorder import Recorder
from tuner.results.tensorboard import Boards
from tuner.search.search import Search
from tuner.study import space
from tuner.study.plan import Plan
from tuner.study.study import Study

SECONDS_TO_WIND_DOWN = 5  # for trials to hand in their weights once the time is up


class Conductor:
    def __init__(
        self,
        recorder: Recorder,
        clock: Clock,
        import_paths: Sequence[Path],
        notify: Callable[[str], None],
        search: Search | None,
        confirmation: Confirmation | None,
    ) -> None:
        """Without a search, `confirmation` must have begun."""
        self.record = recorder.record
        self._recorder, self._clock, self._notify = recorder, clock, notify
        self._import_paths = [str(path) for path in import_paths]
        self._search, self._confirmation = search, confirmation
        self._boards = Boards()
        self._under_way: dict[Key, TrialRecord] = {}
        self._over = False

    @classmethod
    def of_study(
        cls,
        study: Study,
        plan: Plan,
        recorder: Recorder,
        notify: Callable[[str], None],
        started: float,
        at_once: int = 1,
    ) -> Self:
        limit, wanted = study.settings.time_limit, study.settings.confirm
        clock = Clock(started) if limit is None else Clock(started, limit)
        search = Search(study, plan, recorder, clock, at_once, notify)
        confirmation = Confirmation(wanted, recorder, clock, at_once, notify) if wanted else None
        return cls(recorder, clock, study.import_paths, notify, search, confirmation)

    @property
    def under_way(self) -> int:
        return len(self._under_way)

    @property
    def wants_more(self) -> bool:
        return not self._over and self._clock.left() > 0

    @property
    def overdue(self) -> bool:
        return self._clock.left() <= -SECONDS_TO_WIND_DOWN

    def next_trial(self) -> dict[str, Any] | None:
        """The orders of a `trainables.tune.Worker`. With none, wait if `wants_more` still holds."""
        trial = self._search.next(idle=not self._under_way) if self._search else None
        if trial is None and self._search and not self._under_way:
            full_trials = self._search.full_trials()
            self._end_search()
            if self._confirmation:
                self._confirmation.begin(full_trials)
        if trial is None and self._confirmation and not self._search:
            trial = self._confirmation.next()
        if trial is None:
            self._over = not self._under_way
            return None
        self._under_way[trial.key] = trial
        return {
            "study": self.record.study["name"],
            "trial": trial.key,
            "training": space.unescape(trial.config),
            "reported_steps": trial.steps,
            "import_paths": self._import_paths,
            "deadline": self._clock.deadline,
        }

    def started(self, key: Key) -> None:
        self._recorder.start(self._under_way[key])

    def receive(self, key: Key, message: dict[str, Any]) -> bool:
        """Record a trial's message. Returns whether the trial goes on."""
        trial, stage = self._under_way[key], self._search or self._confirmation
        previous_steps = trial.steps
        self._recorder.report(trial, message)
        for notice in message.get("notices", ()):
            self._notify(notice)
        if "report" in message:
            self._boards.write(self._recorder.folder_of(trial), trial.steps, trial.metrics)
        if trial.state in UNDER_WAY and stage and (end := stage.judge(trial, previous_steps)):
            self._recorder.end(trial, *end)
        if trial.state not in UNDER_WAY:
            del self._under_way[key]
            if self._search and self._confirmation and self._clock.deadline is not None:
                needed = self._confirmation.seconds_to_reserve(self._search.full_trials())
                self._search.reserved_seconds = needed
        return trial.state in UNDER_WAY

    def lost(self, key: Key, cause: str) -> None:
        if key in self._under_way:
            end = {"state": "failed", "reason": "its worker process died", "traceback": cause}
            self.receive(key, {"end": end})

    def steps_left(self) -> float:
        """How many more steps the study can be expected to take."""
        steps = self.record.study["steps"]
        if self._search:
            left, full_trials = self._search.steps_left(), self._search.full_trials()
        else:
            left, full_trials = sum(steps - run.steps for run in self._under_way.values()), 0
        runs = self._confirmation.runs_left(full_trials) if self._confirmation else 0
        return float(left + runs * steps)

    def seconds_allowed(self) -> float | None:
        return None if self._clock.deadline is None else max(0.0, self._clock.left())

    def finish(self) -> None:
        for key in list(self._under_way):
            self.receive(key, {"end": {"state": "pruned", "reason": TIME_IS_UP}})
        if self._search and self._confirmation:
            self._notify(NO_ROOM)
        self._end_search()
        if self._confirmation:
            self._confirmation.conclude()
        if self.record.best() is None:
            self.stop("failed", self._why_no_winner())
        elif not self.record.searched:
            self.stop("interrupted", "the search was stopped before its end")
        else:
            self.stop("finished", TIME_IS_UP if self._out_of_time() else None)

    def stop(self, state: str, reason: str | None) -> None:
        self._recorder.stop(state, reason)

    def _end_search(self) -> None:
        if self._search:
            self._search.close()
            self._search = None

    def _out_of_time(self) -> bool:
        return self._clock.left() <= 0 or self.record.cut_short

    def _why_no_winner(self) -> str:
        trials = self.record.trials
        if trials and all(trial.state in ("failed", "diverged") for trial in trials):
            return f"every trial failed or diverged; trial 0: {trials[0].reason}"
        if self._out_of_time():
            return f"{TIME_IS_UP} before any trial had a score. Raise time_limit"
        if self.record.study["objective"] == "success_rate":
            return "no trial has a score. The environment must end episodes with info['is_success']"
        return "no trial that can win has finished an episode. Raise steps, or add a time limit"
