"""The search as a stage of a study: what to try next, what to stop, and when to stop trying."""

import math
from collections.abc import Callable
from contextlib import suppress
from statistics import fmean

from trainables.common.messages import OUT_OF_TIME
from trainables.common.settings import SettingError
from trainables.script.config import config_of
from trainables.training.probe import Probed
from tuner.core.clock import Clock
from tuner.engine import advice
from tuner.engine.budget import Budget
from tuner.engine.confirm.timing import slowest_within
from tuner.engine.costs import MAX_TRIALS_MODELLED, Costs
from tuner.engine.proposals import Prices, Proposer, trial_added
from tuner.results.events import End, Ended, Promoted, Reported, SearchEnded
from tuner.results.journal import read_events
from tuner.results.recorder import Recorder
from tuner.results.trial_record import ACTIVE_STATES, TrialRecord
from tuner.search.base import ModelConfig
from tuner.search.model.features import Features
from tuner.space.plain import unescape
from tuner.space.space import Point
from tuner.study.plan import Plan
from tuner.study.study import Study


class Search:
    def __init__(
        self,
        study: Study,
        plan: Plan,
        recorder: Recorder,
        clock: Clock,
        max_concurrent: int,
        notify: Callable[[str], None],
    ) -> None:
        self._scheduler = plan.scheduler
        self._recorder, self._trials = recorder, recorder.record.trials
        self._clock, self._max_concurrent, self._notify = clock, max_concurrent, notify
        self._costs = Costs()
        self._first_updates: dict[int, int] = {}
        self.budget = Budget(recorder.record, clock)
        self.follow(study, plan)
        if self._trials:
            self._replay_journal()

    def follow(self, study: Study, plan: Plan) -> None:
        """Takes the study's present space and limits, and the trials that it has not seen."""
        record, self._study, self._plan = self._recorder.record, study, plan
        study.template.prober.trials_are_running = True
        for trial in self._trials[len(self._first_updates) :]:
            self._meet(trial)
        self._proposer = Proposer(study, self._scheduler.rungs, record)
        self._features, self._cut_short = Features(record.study), False
        self._sample: list[tuple[Probed, Point | None]] = []
        self.budget.trials, self.budget.steps = study.trials or math.inf, study.search_steps
        if study.settings.search.exhaustive and record.requests:  # some trials may lie off the grid
            begun = len(self._trials) + self._proposer.untried_on_the_grid()
            enqueued = sum(trial.origin == "enqueued" for trial in self._trials)
            self.budget.trials = min(begun, (study.settings.trials or math.inf) + enqueued)

    @property
    def pauses_at(self) -> list[int]:
        return self._scheduler.rungs if self._scheduler.stopped_state == "paused" else []

    @property
    def order_matters(self) -> bool:
        """Whether what it tries or prunes depends on which results it has seen by then."""
        learns = isinstance(self._study.settings.search, ModelConfig)
        return learns or bool(self._scheduler.rungs) or self.budget.steps < math.inf

    def trials_left(self) -> float:
        affordable = max(0, self.budget.steps_left()) / self._study.steps_per_trial
        return min(self.budget.trials - len(self._trials), affordable)

    def room_ahead(self, per_finished: float) -> float:
        """How many trials may begin now, if a model is to see so few running for each ended one."""
        if not isinstance(search := self._study.settings.search, ModelConfig):
            return math.inf
        running = sum(trial.state in ACTIVE_STATES for trial in self._trials)
        blind = search.random_trials(self._expected_trials()) - len(self._trials)
        return max(blind, per_finished * (len(self._trials) - running) - running)

    def next(self, idle: bool) -> TrialRecord | None:
        """`idle` says that no trial is running, so that waiting will change nothing."""
        wanted = len(self._trials) < self.budget.trials and self.budget.has_steps_for(
            self._study.steps_per_trial + self._steps_to_finish_paused()
        )
        if self.budget.seconds_left() <= 0:
            self._cut_short = self._cut_short or wanted
            return None
        if promoted := self._promoted(last_call=False):
            return promoted
        if wanted and (new := self._new()):
            return new
        return self._promoted(last_call=True) if idle else None

    def should_prune(self, trial: TrialRecord, previous_steps: int) -> End | None:
        """How a trial that has just reported must end, or None if it continues."""
        if end := self._at_rungs(trial, previous_steps, trial.steps, None):
            return end
        if trial.origin != "baseline" and self.budget.must_cut(trial.full_wall - trial.wall):
            self._cut_short = True
            return End("pruned", f"{OUT_OF_TIME}, but for what confirmation needs")
        return None

    def steps_left(self) -> float:
        """How many more steps of one seed the search can be expected to take."""
        budget, models = self.budget, self._study.steps_per_trial / self._scheduler.steps
        left = min(self._steps_wanted(), budget.steps_in_time() / models)
        return self._plan.trials * self._scheduler.expected_steps(0) if left == math.inf else left

    def full_trials(self) -> float:
        """The search's whole cost, past and expected, in full trainings of one seed."""
        steps = sum(trial.steps for trial in self._trials) + self.steps_left()
        return steps / self._scheduler.steps * self._study.common.seeds

    def close(self) -> None:
        self._cut_short = self._cut_short or self._clock.left() <= 0
        for trial in self._trials:
            if trial.state == "paused":
                cut = End("pruned", f"{OUT_OF_TIME} while it was paused at a rung")
                self._recorder.end(trial, *(cut if self._cut_short else trial.never_promoted()))
        study, record = self._study, self._recorder.record
        warnings = advice.on_the_search(study, self._scheduler.rungs, record, self._cut_short)
        self._recorder.write(
            SearchEnded(self._cut_short, warnings, *advice.on_bounds(study, record))
        )

    def _steps_wanted(self) -> float:
        """`steps_left`, were there no time limit."""
        scheduler, models = self._scheduler, self._study.steps_per_trial / self._scheduler.steps
        left = (self.budget.trials - len(self._trials)) * scheduler.expected_steps(0)
        for trial in (trial for trial in self._trials if trial.state in ACTIVE_STATES):
            if trial.origin == "baseline":  # never pruned
                left += scheduler.steps - trial.steps
            else:
                left += scheduler.expected_steps(trial.steps)
        return min(left, max(0, self.budget.steps_left()) / models)

    def _steps_to_finish_paused(self) -> int:
        """A search that pauses keeps the steps to take one of its paused trials to the end."""
        is_waiting = self.pauses_at and any(trial.state == "paused" for trial in self._trials)
        return self._study.steps_per_trial if is_waiting else 0

    def _expected_trials(self) -> int:
        """Only under a time limit does this depend on how the search goes."""
        study, left = self._study, self.budget.share_of_time_left()
        most = self._plan.trials if study.settings.step_budget else self.budget.trials
        by_time = (len(self._trials) + 1) / (1 - left) if left < 1 else math.inf
        expected = min(self.budget.trials, most, by_time)
        return self._plan.trials if expected == math.inf else round(expected)

    def _at_rungs(
        self, trial: TrialRecord, before: int, steps: int, ended: list[int] | None
    ) -> End | None:
        """Shows a report to the scheduler, and returns its decision to stop the trial.

        In a replay, `ended` has the best of the trials that had completed by then.
        """
        # A rung that comes before this trial has begun to learn says nothing about it.
        after = max(before, self._first_updates[trial.id])
        for rung in (rung for rung in self._scheduler.rungs if after < rung <= steps):
            result = score, violation = trial.result_at(steps)
            protected = _is_trusted(trial, steps) or result == self._leader_at(steps, ended)
            if reason := self._scheduler.should_prune(rung, score, protected, trial.id, violation):
                return End(self._scheduler.stopped_state, reason, rung)
        return None

    def _leader_at(self, steps: int, among: list[int] | None) -> tuple[float | None, float] | None:
        """What the best completed trial scored there. A tie with it counts against no trial."""
        leader = next(iter(self._recorder.record.best_trials(among)), None)
        return leader.result_at(steps) if leader and leader.state == "completed" else None

    def _meet(self, trial: TrialRecord) -> None:
        config = config_of(unescape(trial.config))
        self._first_updates[trial.id] = config.first_update
        if trial.origin == "recovered":  # from its config.yaml, which has no point
            trial.point = self._study.template.locate(config.as_study())
        is_recent = trial.id >= len(self._trials) - MAX_TRIALS_MODELLED
        if is_recent and self._clock.deadline is not None:
            with suppress(SettingError):
                self._costs.follow(trial, self._study.template.prober(config))

    def _replay_journal(self) -> None:
        """Shows the scheduler every report again, in the order in which they came."""
        steps = dict.fromkeys(range(len(self._trials)), 0)
        decisions: dict[int, End | None] = {}
        record, leader = self._recorder.record, list[int]()
        for event in read_events(record.folder):
            match event:
                case Reported(run=int(number)) if event.steps < self._scheduler.steps:
                    trial = self._trials[number]
                    decisions[number] = self._at_rungs(trial, steps[number], event.steps, leader)
                    steps[number] = event.steps
                case Ended(run=int(number), state="completed"):
                    leader = [one.id for one in record.best_trials({number, *leader})[:1]]
                case Promoted(run=int(number)):
                    self._scheduler.promoted(number)
                    decisions[number] = None
        for number, decision in decisions.items():
            trial = self._trials[number]
            if decision and trial.interrupted and trial.steps == steps[number]:
                # The driver died between the report and its decision.
                self._recorder.end(trial, *decision)
            elif not decision and trial.state == "paused" and not trial.interrupted:
                self._recorder.write(Promoted(number))  # the scheduler would not pause it there now

    def _new(self) -> TrialRecord | None:
        number = len(self._trials)
        proposal = self._proposer.suggest(self._expected_trials(), self._prices())
        if proposal is None:
            self.budget.trials = number
            self._notify(f"The space holds no configuration beyond the {number} already tried.")
            return None
        self._recorder.write(trial_added(self._study, self._plan, number, proposal))
        self._first_updates[number] = proposal.probed.config.first_update
        if self._clock.deadline is not None:
            self._costs.follow(self._trials[number], proposal.probed)
        return self._trials[number]

    def _promoted(self, last_call: bool) -> TrialRecord | None:
        while self.pauses_at and self.budget.has_steps_for(self._study.steps_per_trial):
            if (number := self._scheduler.promote(last_call)) is None:
                break
            trial = self._trials[number]
            if trial.state != "paused":  # pruned when the search ended earlier
                continue
            if trial.full_wall - trial.wall <= self.budget.seconds_left():
                self._recorder.write(Promoted(number))
                return trial
            self._cut_short = True
        return None

    def _prices(self) -> Prices | None:
        """Time weighs less as it is spent: fast trials map the space, and any may then win."""
        if self._clock.deadline is None:
            return None
        seconds, left = self._costs.by_point(self._features), self.budget.seconds_left()
        locate = self._study.template.locate
        self._sample = self._sample or [(p, locate(p.config.as_study())) for p in self._plan.drawn]
        sample = [seconds(probed, point) for probed, point in self._sample]
        needed = fmean(sample) * self._steps_wanted() / self._scheduler.steps
        is_scarce = needed > left * self._max_concurrent
        if self._study.settings.confirm:  # should it win, two more seeds must fit after it
            left = min(left, slowest_within(self._clock.left(), self._max_concurrent))
        most = left if self._costs.measured else math.inf  # until then the prices are a guess
        return Prices(seconds, min(sample), most, self.budget.share_of_time_left() * is_scarce)


def _is_trusted(trial: TrialRecord, steps: int) -> bool:
    """The baseline is, and a known setting whose score has yet to move, as with a sparse reward."""
    scores = [score for at, score in trial.curve if at <= steps and score is not None]
    is_flat = len(scores) > 1 and len(set(scores)) == 1
    return trial.origin == "baseline" or (trial.origin == "known" and is_flat)
