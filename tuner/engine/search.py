"""The search as a stage of a study: what to try next, what to stop, and when to stop trying."""

import math
from collections.abc import Callable
from contextlib import suppress
from statistics import fmean, median

from trainables.common import seeding
from trainables.common.messages import OUT_OF_TIME
from trainables.common.settings import SettingError
from trainables.config import TrainingConfig
from trainables.training.probe import Probed
from tuner.core.clock import Clock
from tuner.engine import advice
from tuner.engine.costs import MAX_TRIALS_MODELLED, Costs
from tuner.engine.proposals import Proposer
from tuner.results.events import End, Promoted, Reported, SearchEnded, TrialAdded
from tuner.results.journal import read_events
from tuner.results.recorder import Recorder
from tuner.results.trial_record import ACTIVE_STATES, TrialRecord
from tuner.space.space import unescape
from tuner.study.plan import Plan
from tuner.study.study import Study, as_written

MAX_SHARE_PER_TRIAL = 1 / 15  # of the time limit, unless half of the space costs more
RANDOM_SHARE = 1 / 4  # of the time limit, for random trials before the searcher models any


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
        self._study, self._plan, self._scheduler = study, plan, plan.scheduler
        self._recorder, self._trials = recorder, recorder.record.trials
        self._clock, self._max_concurrent, self._notify = clock, max_concurrent, notify
        self._proposer = Proposer(study, plan.scheduler.rungs, self._trials)
        self._costs = Costs()
        study.template.prober.trials_are_running = True
        self._first_updates: dict[int, int] = {}
        self._wanted = study.trials
        self._cut_short = self._skipped_slow = False
        self.reserved_seconds = 0.0
        """The end of the time limit, which is kept for confirmation."""
        self._all_random = clock.deadline is not None and not study.settings.search.exhaustive
        if self._trials:
            self._replay_journal()

    @property
    def pauses_at(self) -> list[int]:
        return self._scheduler.rungs if self._scheduler.stopped_state == "paused" else []

    def next(self, idle: bool) -> TrialRecord | None:
        """`idle` says that no trial is running, so that waiting will change nothing."""
        if self._seconds_left() <= 0:
            self._cut_short = self._cut_short or len(self._trials) < self._wanted
            return None
        if promoted := self._promoted(last_call=False):
            return promoted
        if len(self._trials) < self._wanted and not self._cut_short and (new := self._new()):
            return new
        return self._promoted(last_call=True) if idle else None

    def should_prune(self, trial: TrialRecord, previous_steps: int) -> End | None:
        """How a trial that has just reported must end, or None if it continues."""
        if end := self._at_rungs(trial, previous_steps, trial.steps):
            return end
        if self.reserved_seconds and self._seconds_left() <= 0 and trial.origin != "baseline":
            self._cut_short = True
            return End("pruned", f"{OUT_OF_TIME}, but for what confirmation needs")
        return None

    def steps_left(self) -> float:
        scheduler = self._scheduler
        left = (self._wanted - len(self._trials)) * scheduler.expected_steps(0)
        for trial in (trial for trial in self._trials if trial.state in ACTIVE_STATES):
            if trial.origin == "baseline":  # never pruned
                left += scheduler.steps - trial.steps
            else:
                left += scheduler.expected_steps(trial.steps)
        return left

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
            SearchEnded(self._cut_short, warnings, advice.on_bounds(study, record))
        )

    def _at_rungs(self, trial: TrialRecord, before: int, steps: int) -> End | None:
        """Shows a report to the scheduler, and returns its decision to stop the trial."""
        # A rung that comes before this trial has begun to learn says nothing about it.
        after = max(before, self._first_updates[trial.id])
        for rung in (rung for rung in self._scheduler.rungs if after < rung <= steps):
            score, is_baseline = trial.smoothed_score_at(steps), trial.origin == "baseline"
            if reason := self._scheduler.should_prune(rung, score, is_baseline, trial.id):
                return End(self._scheduler.stopped_state, reason, rung)
        return None

    def _replay_journal(self) -> None:
        """Shows the scheduler every report again, in the order in which they came."""
        for trial in self._trials:
            config = TrainingConfig.model_validate(unescape(trial.config))
            self._first_updates[trial.id] = config.first_update
            if trial.origin == "recovered":  # from its config.yaml, which has no point
                trial.point = self._study.template.locate(config.as_study())
            is_recent = trial.id >= len(self._trials) - MAX_TRIALS_MODELLED
            if is_recent and self._clock.deadline is not None:
                with suppress(SettingError):
                    self._costs.follow(trial, self._study.template.prober(config))
        steps = dict.fromkeys(range(len(self._trials)), 0)
        decisions: dict[int, End | None] = {}
        for event in read_events(self._recorder.record.folder):
            match event:
                case Reported(run=int(number)) if event.steps < self._scheduler.steps:
                    trial = self._trials[number]
                    decisions[number] = self._at_rungs(trial, steps[number], event.steps)
                    steps[number] = event.steps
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
        number, self._skipped_slow = len(self._trials), False
        if self._all_random and self._clock.left() < (1 - RANDOM_SHARE) * self._clock.limit:
            self._all_random = False
            self._proposer.expect(min(self._wanted, round(number / RANDOM_SHARE)))
        proposal = self._proposer.suggest(self._trials, self._affordable())
        if proposal is None and self._skipped_slow:
            self._cut_short = True
            self._notify(f"The time left is too short for another trial, so there are {number}.")
            return None
        if proposal is None:
            self._wanted = number
            self._notify(f"The space holds no configuration beyond the {number} already tried.")
            return None
        probed, origin, point = proposal
        choices = {"seed": self._study.trial_seed(number), "compile": self._plan.compile}
        config = probed.config.model_copy(update=choices)
        searched = self._study.template.searched_values(config)
        self._recorder.write(
            TrialAdded(number, as_written(config), searched, origin, point, probed.built)
        )
        self._first_updates[number] = config.first_update
        if self._clock.deadline is not None:
            self._costs.follow(self._trials[number], probed)
        return self._trials[number]

    def _promoted(self, last_call: bool) -> TrialRecord | None:
        while (number := self._scheduler.promote(last_call)) is not None:
            trial = self._trials[number]
            if trial.state != "paused":  # pruned when the search ended earlier
                continue
            if trial.full_wall - trial.wall <= self._seconds_left():
                self._recorder.write(Promoted(number))
                return trial
            self._cut_short = True
        return None

    def _affordable(self) -> Callable[[Probed], bool]:
        if self._clock.limit == math.inf:
            return lambda _: True
        seconds, left = self._costs.model(), self._seconds_left()
        usual = [seconds(probed) for probed in self._plan.drawn]
        needed = fmean(usual) * self.steps_left() / self._scheduler.steps
        share = max(median(usual), self._clock.limit * self._max_concurrent * MAX_SHARE_PER_TRIAL)
        cheap = sorted(usual)[len(usual) // 4]
        if needed <= left * self._max_concurrent or self._study.settings.search.exhaustive:
            share = cheap = math.inf  # there is time for every trial, or a grid is to be covered
        generator = seeding.generator(self._study.common.seed, "thrift", len(self._trials))

        def affordable(probed: Probed) -> bool:
            cost = seconds(probed)
            # Until a trial has reported, the cost model is only a guess.
            too_late = self._costs.measured and cost > left
            # Twice the cost is tried half as often, so each region of the space gets equal time.
            too_slow = cost > share or cost * generator.random() > cheap
            if too_slow and not too_late:
                self._notify("To fit more trials in the time limit, the slowest are skipped.")
            fits = not (too_late or too_slow)
            self._skipped_slow = self._skipped_slow or not fits
            return fits

        return affordable

    def _seconds_left(self) -> float:
        return self._clock.left() - self.reserved_seconds
