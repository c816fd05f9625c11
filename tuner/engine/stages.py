"""A study's stages: the search, and then the confirmation of its best trials."""

import math
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import replace
from typing import Self

from trainables.common.messages import OUT_OF_TIME
from tuner.core.clock import Clock
from tuner.engine import ending
from tuner.engine.confirm.confirmation import Confirmation
from tuner.engine.ending import Halt
from tuner.engine.search import Search
from tuner.results.events import End, SearchResumed, StopState
from tuner.results.growth import grows
from tuner.results.record import SEARCH_WENT_ON
from tuner.results.recorder import Recorder
from tuner.results.trial_record import ACTIVE_STATES, TrialRecord
from tuner.study.plan import Plan
from tuner.study.schema.confirm import ConfirmConfig
from tuner.study.study import Study


class Stages:
    def __init__(
        self,
        recorder: Recorder,
        clock: Clock,
        notify: Callable[[str], None],
        search: Search | None = None,
        confirmation: Confirmation | None = None,
        new_search: Callable[[Study, Plan], Search] | None = None,
    ) -> None:
        """Without a search, `confirmation` must have begun. `new_search` reopens an ended one."""
        self.clock, self._recorder, self._record = clock, recorder, recorder.record
        self._notify, self._search, self._confirmation = notify, search, confirmation
        self._new_search = new_search

    @classmethod
    def of_study(
        cls,
        study: Study,
        plan: Plan,
        recorder: Recorder,
        notify: Callable[[str], None],
        started: float,
        max_concurrent: int = 1,
        seconds_to_stop: float = 0.0,
    ) -> Self:
        """Continues from wherever the journal ends."""
        record, wanted = recorder.record, study.settings.confirm
        clock = Clock(started, study.settings.time_limit or math.inf, seconds_to_stop)
        search = confirmation = None

        def new_search(study: Study, plan: Plan) -> Search:
            plan = replace(plan, scheduler=deepcopy(plan.scheduler))  # it replays the journal
            return Search(study, plan, recorder, clock, max_concurrent, notify)

        if not record.searched:
            search = new_search(study, plan)
        elif record.in_doubt:  # its replay ends each trial whose pruning the journal has lost
            new_search(study, plan)
        if wanted or record.confirmation:
            config = wanted or ConfirmConfig()
            steps = study.settings.step_budget or math.inf
            confirmation = Confirmation(config, recorder, clock, max_concurrent, notify, steps)
        if confirmation and not (search or record.confirmation):
            confirmation.begin(record.full_trials)
        return cls(recorder, clock, notify, search, confirmation, new_search)

    def follow(self, study: Study, plan: Plan) -> None:
        """Acts on an edit or an enqueued trial. If the search has more to do, it goes on."""
        record, settings = self._record, study.settings
        limit = settings.time_limit or math.inf
        only_shortens = record.before_edits.keys() == {"time_limit"} and limit <= self.clock.limit
        self.clock.limit = limit
        if self._confirmation:
            self._confirmation.planner.step_budget = settings.step_budget or math.inf
        goes_on = record.searched and grows(record, {})
        if goes_on and not any(trial.state in ACTIVE_STATES for trial in record.trials):
            goes_on = not only_shortens and self._has_time_to_search_on()  # none was enqueued
        for run in record.confirmation_runs if goes_on else ():
            if run.state in ACTIVE_STATES:
                self._recorder.end(run, "pruned", SEARCH_WENT_ON)
        if self._search:
            self._search.follow(study, plan)
            self.reserve_time()
            goes_on = bool(record.out_of_time) and self._search.budget.seconds_left() > 0
        if goes_on:
            self._recorder.write(SearchResumed())
            assert self._new_search
            self._search = self._search or self._new_search(study, plan)
            self.reserve_time()

    @property
    def searching(self) -> bool:
        return self._search is not None

    @property
    def pauses_at(self) -> list[int]:
        return self._search.pauses_at if self._search else []

    @property
    def order_matters(self) -> bool:
        return bool(self._search and self._search.order_matters)

    def room_ahead(self, per_finished: float) -> float:
        return self._search.room_ahead(per_finished) if self._search else math.inf

    def runs_ready(self) -> float:
        """How many more runs could begin before any ends."""
        if self._search:
            return self._search.trials_left()
        return self._confirmation.runs_ready() if self._confirmation else 0

    def seconds_left(self) -> float:
        """For the current stage."""
        return self._search.budget.seconds_left() if self._search else self.clock.left()

    def interrupted(self) -> list[TrialRecord]:
        """The runs of the current stage that were stopped with the study."""
        if self._search:
            return [trial for trial in self._record.trials if trial.interrupted]
        return self._confirmation.interrupted() if self._confirmation else []

    def next_run(self, idle: bool) -> TrialRecord | Halt | None:
        """`idle` says that nothing is running, so that waiting will change nothing."""
        if self._search:
            if (trial := self._search.next(idle)) or not idle:
                return trial
            if halt := ending.all_failed(self._record):
                return halt
            self._end_search()
        return self._confirmation.next() if self._confirmation else None

    def should_prune(self, run: TrialRecord, previous_steps: int) -> End | None:
        stage = self._search or self._confirmation
        is_its_stage = self.searching == (run.of is None)
        end = stage.should_prune(run, previous_steps) if stage and is_its_stage else None
        return run.resolve_end(end)

    def reserve_time(self) -> None:
        """Keeps the end of the time limit for confirmation, by the latest timings."""
        if self._search and self._confirmation and self.clock.deadline is not None:
            needed = self._confirmation.planner.seconds_to_reserve(self._search.full_trials())
            self._search.budget.reserved_seconds = needed

    def steps_left(self) -> float:
        """How many more steps the study can be expected to take."""
        steps = self._record.study["steps"]
        if self._search:
            left, full_trials = self._search.steps_left(), self._search.full_trials()
        else:
            running = (run for run in self._record.all_runs if run.state == "running")
            left, full_trials = sum(steps - run.steps for run in running), 0
        runs = self._confirmation.runs_left(full_trials) if self._confirmation else 0
        return float(left + runs * steps)

    def conclude(self, unfinished: Iterable[TrialRecord]) -> tuple[StopState, str | None]:
        """Ends both stages, and returns the study's final state and its reason."""
        for run in unfinished:
            self._recorder.end(run, "pruned", OUT_OF_TIME)
        self._end_search()
        if self._confirmation:
            self._confirmation.conclude()
        out_of_time = self.clock.left() <= 0 or self._record.cut_short
        if self._record.best() is None:
            return "failed", ending.why_no_winner(self._record, out_of_time)
        if not self._record.searched:
            return "interrupted", "the search was stopped before its end"
        return "finished", OUT_OF_TIME if out_of_time else None

    def _end_search(self) -> None:
        if self._search:
            self._search.close()
            self._search = None
            if self._confirmation:
                self._confirmation.begin(self._record.full_trials)

    def _has_time_to_search_on(self) -> bool:
        if not self._confirmation or self._confirmation.planner.has_time_to_search_on():
            return True
        self._notify("Too little time is left to search on and confirm again.")
        return False
