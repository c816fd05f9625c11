"""Sizes a confirmation to the steps and the time that are left, and names its candidates."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, islice

from trainables.common import seeding
from tuner.core import words
from tuner.core.clock import Clock
from tuner.engine.confirm.constraints import feasible_first
from tuner.engine.confirm.timing import Timing, slowest_within, without_slack
from tuner.results.events import ConfirmationPlanned, Estimate
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord
from tuner.search.model.estimates import ScoreModel
from tuner.study.schema.confirm import RACE_SHARE, ConfirmConfig, Sizes

NO_ROOM = "The time limit leaves no room to retrain the best trials on fresh seeds."
RACE_SHARE_IN_SPARE_TIME = 1.0  # a race can still improve the answer, and a score's seeds cannot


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

    def eligible(self) -> list[TrialRecord]:
        """Best first. A pruned trial is a candidate only while none has completed."""
        best = self.record.best_trials()
        best = [trial for trial in best if trial.state == "completed"] or best
        return feasible_first(self.record, self._without_the_slow(best))

    def preferred(self, full_trials: float) -> Sizes:
        return next(self._options(full_trials))

    def least_seconds(self, full_trials: float) -> float:
        *_, smallest = self._options(full_trials)
        return self._seconds(smallest, self.eligible())

    def seconds_to_reserve(self, full_trials: float) -> float:
        """Zero while no trial has completed, or if even the smallest confirmation cannot fit."""
        best = self.eligible()
        if not any(trial.state == "completed" for trial in best):
            return 0.0
        options = list(self._options(full_trials))
        if without_slack(least := self._seconds(options[-1], best)) > self.clock.left():
            return 0.0
        needs = (self._seconds(sizes, best) for sizes in options)
        most = self.clock.limit * self.config.largest_share
        # A slow leader may take more than that share, once it has beaten another trial.
        has_rival = sum(trial.state == "completed" for trial in self.record.trials) > 1
        otherwise = least if has_rival else 0.0
        return next((need for need in needs if need <= most), otherwise)

    def plan(self, full_trials: float, after_a_search: bool) -> ConfirmationPlanned | None:
        """As much as there are steps and time for, after a search worth `full_trials`."""
        if not (best := self.eligible()):
            return None
        estimates: dict[int, Estimate] = {}
        if self.config.top is None and (posterior := ScoreModel(self.record).posterior()):
            estimates = posterior.estimates(best, self.record.objective)
            # The search's own best stays in, as only fresh seeds can show that it was lucky.
            best[1:] = sorted(best[1:], key=lambda trial: -estimates[trial.id].mean)
            best = feasible_first(self.record, best)
        if (sizes := self._largest(best, full_trials, after_a_search)) is None:
            return None
        chosen = _candidates(sizes, best)
        candidates = [one.id for one in chosen]
        baseline = next((one.id for one in chosen if one.origin == "baseline"), None)
        seeds, places = fresh_seeds(self.record), list(sizes.rounds) * (len(candidates) > 1)
        choosing, publishing = (list(islice(seeds, n)) for n in (len(places), sizes.publishing))
        known = [estimates[one] for one in candidates if estimates]
        return ConfirmationPlanned(candidates, baseline, choosing, publishing, places, known)

    def _without_the_slow(self, best: list[TrialRecord]) -> list[TrialRecord]:
        """A trial that is too slow to race would leave no race for the others.

        It stays only if it scored higher than they did. A tie is common at a task's maximum.
        """
        if self.clock.deadline is None or self.config.is_explicit or self.record.objective.bounds:
            return best
        seconds = without_slack(self.clock.limit * self.config.largest_share)
        most = slowest_within(seconds, self.timing.max_concurrent)
        quick = [one for one in best if one.origin == "baseline" or one.full_wall <= most]
        if quick and quick[0].smoothed_score == best[0].smoothed_score:
            return quick
        return best[:1] + quick

    def _largest(
        self, best: list[TrialRecord], full_trials: float, after_a_search: bool
    ) -> Sizes | None:
        """That fit. It tells the user what they lose."""
        config, record = self.config, self.record
        # With constraints, spare time may be needed to replace the winner.
        widens = self.has_time_to_fill and not (config.is_explicit or record.objective.bounds)
        # The last of these runs may end beyond the budget.
        runs = (self.step_budget - record.budgeted_steps) / record.steps_per_run
        runs = runs if runs == math.inf else math.ceil(runs)
        race_share = RACE_SHARE_IN_SPARE_TIME if widens else RACE_SHARE
        options = list(config.options(full_trials, record.has_baseline, runs, race_share))
        share = config.largest_share if after_a_search and not widens else 1
        most, asked = min(self.clock.left(), self.clock.limit * share), self.preferred(full_trials)
        sizes = next((one for one in options if self._seconds(one, best) <= most), options[-1])
        if without_slack(self._seconds(sizes, best)) > self.clock.left():
            self.notify(NO_ROOM)
            return None
        if sizes != asked and config.is_explicit:
            limit = "step budget" if sizes == options[0] else "time limit"
            self.notify(f"The {limit} leaves room for less confirmation than was asked for.")
        elif asked.baseline and not sizes.baseline and best[0].origin != "baseline":
            self.notify("The time limit leaves no room to compare the winner with the baseline.")
        return sizes

    def _options(self, full_trials: float) -> Iterator[Sizes]:
        return self.config.options(full_trials, self.record.has_baseline)

    def _seconds(self, sizes: Sizes, best: list[TrialRecord]) -> float:
        estimate = self.timing.at_most if self.config.is_explicit else self.timing.expected
        return estimate(sizes, _candidates(sizes, best))


def fresh_seeds(record: StudyRecord) -> Iterator[int]:
    used = {seed for one in record.all_runs for seed in one.seeds}
    for index in count():
        if (seed := seeding.derive(record.study["seed"], "confirmation", index)) not in used:
            used.add(seed)
            yield seed


def announcement(plan: ConfirmationPlanned) -> str:
    candidates, choosing, publishing = plan.candidates, len(plan.choosing), len(plan.publishing)
    beside = " and the baseline" * (plan.baseline is not None and len(candidates) > 1)
    if not choosing:
        return f"Confirming trial {candidates[0]}{beside} on {publishing} fresh seeds."
    return (
        f"Confirming trials {', '.join(map(str, candidates))} on up to "
        f"{words.counted(choosing, 'fresh seed')} each, then the best{beside} on {publishing} more."
    )


def _candidates(sizes: Sizes, best: list[TrialRecord]) -> list[TrialRecord]:
    baseline = [one for one in best[sizes.top :] if one.origin == "baseline" and sizes.baseline]
    return best[: sizes.top] + baseline
