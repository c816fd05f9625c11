"""Sizes a confirmation to the steps and the time that are left, and names its candidates."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, islice

from trainables.common import seeding
from tuner.core import words
from tuner.core.clock import Clock
from tuner.engine.budget import WIND_DOWN
from tuner.engine.confirm import candidates
from tuner.engine.confirm.timing import Timing, slowest_within, without_slack
from tuner.results.events import ConfirmationExtended, ConfirmationPlanned, Estimate
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord
from tuner.search.model.estimates import ScoreModel
from tuner.study.schema.confirm import MIN_SEEDS, RACE_SHARE, ConfirmConfig, Sizes

NO_ROOM = "The time limit leaves no room to retrain the best trials on fresh seeds."
RACE_SHARE_IN_SPARE_TIME = 1.0  # a race can still improve the answer, and a score's seeds cannot
LEAST = Sizes(top=1, rounds=(), publishing=MIN_SEEDS, baseline=False)


@dataclass
class Planner:
    config: ConfirmConfig
    record: StudyRecord
    clock: Clock
    timing: Timing
    notify: Callable[[str], None]
    step_budget: float

    @property
    def has_time_to_fill(self) -> bool:
        return bool(self.clock.deadline and self.record.cut_short and self.config.seeds is None)

    def preferred(self, full_trials: float) -> Sizes:
        return next(self.config.options(full_trials, self.record.has_baseline))

    def least_seconds(self, best: list[TrialRecord]) -> float:
        return self._seconds(LEAST, best)

    def seconds_to_reserve(self, full_trials: float) -> float:
        """Zero while no trial has completed, or if even the smallest confirmation cannot fit."""
        best = self._eligible(most := self.clock.limit * self.config.largest_share)
        if not any(trial.state == "completed" for trial in best):
            return 0.0
        if without_slack(least := self.least_seconds(best)) > self.clock.left():
            return 0.0
        if sizes := self._largest(best, most, full_trials):
            return self._seconds(sizes, best)
        # A slow leader may take more than that share, once it has beaten another trial.
        has_rival = sum(trial.state == "completed" for trial in self.record.trials) > 1
        return least if has_rival else 0.0

    def has_time_to_search_on(self) -> bool:
        """Whether the time left holds another trial, and a new confirmation after it."""
        if self.clock.deadline is None or not (best := candidates.by_score(self.record)):
            return True
        needed = self.seconds_to_reserve(self.record.full_trials) or self.least_seconds(best)
        return needed * (1 + WIND_DOWN) + best[0].full_wall <= self.clock.left()

    def plan(
        self, full_trials: float, after_a_search: bool
    ) -> ConfirmationPlanned | ConfirmationExtended | None:
        """As much as there are steps and time for, after a search worth `full_trials`."""
        config, record = self.config, self.record
        if not (best := self._eligible(self.clock.left())):
            return None
        estimates: dict[int, Estimate] = {}
        has_a_choice = config.top is None and (self.clock.left() > 0 or record.last_decided)
        if has_a_choice and (posterior := ScoreModel(record).posterior()):
            estimates = posterior.estimates(best, record.objective)
            best = candidates.by_estimate(record, best, estimates)
        if after_a_search and (config.top is None or self.clock.deadline):
            best = candidates.with_earlier_winner(record, best, estimates)
        sizes = self._affordable(best, full_trials, after_a_search)
        chosen = self._chosen(sizes or LEAST, best)
        if after_a_search and self._adds_nothing(sizes, chosen):
            return ConfirmationExtended()
        self._tell_what_is_lost(sizes, best, full_trials)
        if sizes is None:
            return None
        racing = [one.id for one in chosen[: sizes.rounds[0] if sizes.rounds else None]]
        baseline = next((one.id for one in chosen if one.origin == "baseline"), None)
        seeds, places = fresh_seeds(record), list(sizes.rounds) * (len(racing) > 1)
        choosing, publishing = (list(islice(seeds, n)) for n in (len(places), sizes.publishing))
        known = [estimates[one] for one in racing if estimates]
        return ConfirmationPlanned(racing, baseline, choosing, publishing, places, known)

    def _eligible(self, seconds: float) -> list[TrialRecord]:
        """For a confirmation of so many seconds."""
        if self.config.is_explicit or self.record.objective.bounds:
            return candidates.by_score(self.record)
        slowest = slowest_within(without_slack(seconds), self.timing.max_concurrent)
        return candidates.by_score(self.record, slowest)

    def _adds_nothing(self, sizes: Sizes | None, chosen: list[TrialRecord]) -> bool:
        """To an earlier confirmation, which may have had more time: no new trial, and no run."""
        last = self.record.last_decided
        if self.clock.deadline is None or last is None or any(map(last.came_before, chosen)):
            return False
        if sizes is None or not last.concluded:
            return True
        seeds = Counter(run.of for run in last.finished("publishing"))
        is_compared = not sizes.baseline or seeds[last.baseline] >= MIN_SEEDS
        has_raced = sum(sizes.rounds) <= len(last.finished("choosing"))
        return is_compared and has_raced and sizes.publishing <= seeds[last.winner]

    def _affordable(
        self, best: list[TrialRecord], full_trials: float, after_a_search: bool
    ) -> Sizes | None:
        config, seconds = self.config, self.clock.left()
        has_bounds = bool(self.record.objective.bounds)
        if has_bounds and after_a_search:  # the rest may be needed to replace the winner
            seconds = min(seconds, self.clock.limit * config.largest_share)
        widens = self.has_time_to_fill and not (config.is_explicit or has_bounds)
        race_share = RACE_SHARE_IN_SPARE_TIME if widens else RACE_SHARE
        if sizes := self._largest(best, seconds, full_trials, self._runs_left, race_share):
            return sizes
        return LEAST if without_slack(self.least_seconds(best)) <= self.clock.left() else None

    @property
    def _runs_left(self) -> float:
        """Of the step budget. The last of them may end beyond it."""
        runs = (self.step_budget - self.record.budgeted_steps) / self.record.steps_per_run
        return runs if runs == math.inf else math.ceil(runs)

    def _largest(
        self,
        best: list[TrialRecord],
        seconds: float,
        full_trials: float,
        runs: float = math.inf,
        race_share: float = RACE_SHARE,
    ) -> Sizes | None:
        """That fit. A slow baseline first loses its place in the race, and then the comparison."""

        def first(options: Iterable[Sizes]) -> Sizes | None:
            return next((one for one in options if self._seconds(one, best) <= seconds), None)

        config, has_baseline = self.config, self.config.baseline and self.record.has_baseline
        options = partial(config.options, full_trials, most=runs, race_share=race_share)
        racing = first(options(has_baseline))
        if not has_baseline or racing == next(options(has_baseline)):
            return racing
        alone = [one._replace(baseline_races=False) for one in options(has_baseline=False)]
        beside = [one._replace(baseline=True) for one in alone]
        # A race between the leader and the baseline alone seldom changes the answer.
        if races := [one for one in (racing, first(beside)) if one and one.top > 1]:
            return max(races, key=lambda one: sum(one.rounds))
        briefly = (one._replace(publishing=MIN_SEEDS) for one in beside if one.top > 1)
        return first(briefly) or racing or first(alone)

    def _tell_what_is_lost(
        self, sizes: Sizes | None, best: list[TrialRecord], full_trials: float
    ) -> None:
        asked, leader = self.preferred(full_trials), candidates.by_score(self.record)[0]
        if sizes is None:
            self.notify(NO_ROOM)
        elif sizes != asked and self.config.is_explicit:
            has_steps = sum(asked.rounds) <= self._runs_left
            limit = "time limit" if has_steps else "step budget"
            self.notify(f"The {limit} leaves room for less confirmation than was asked for.")
        elif asked.baseline and not sizes.baseline and best[0].origin != "baseline":
            self.notify("The time limit leaves no room to compare the winner with the baseline.")
        if sizes and leader not in best:
            self.notify(f"Trial {leader.id} tied for the best score, but is too slow to retrain.")

    def _chosen(self, sizes: Sizes, best: list[TrialRecord]) -> list[TrialRecord]:
        return candidates.chosen(sizes, best, fills_the_race=self.config.top is None)

    def _seconds(self, sizes: Sizes, best: list[TrialRecord]) -> float:
        estimate = self.timing.at_most if self.config.is_explicit else self.timing.expected
        return estimate(sizes, self._chosen(sizes, best))


def fresh_seeds(record: StudyRecord) -> Iterator[int]:
    used = {seed for one in record.all_runs for seed in one.seeds}
    for index in count():
        if (seed := seeding.derive(record.study["seed"], "confirmation", index)) not in used:
            used.add(seed)
            yield seed


def announcement(plan: ConfirmationPlanned | ConfirmationExtended) -> str:
    if isinstance(plan, ConfirmationExtended):
        return "The search has no new candidate to confirm, so the last confirmation stands."
    racing, choosing, publishing = plan.candidates, len(plan.choosing), len(plan.publishing)
    beside = " and the baseline" * (plan.baseline is not None and racing != [plan.baseline])
    if not choosing:
        return f"Confirming trial {racing[0]}{beside} on {publishing} fresh seeds."
    return (
        f"Confirming trials {', '.join(map(str, racing))} on {'up to ' * (choosing > 1)}"
        f"{words.counted(choosing, 'fresh seed')} each, then the best{beside} on {publishing} more."
    )
