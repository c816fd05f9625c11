"""The stage after the search: retrains the best trials on fresh seeds, and picks the winner."""

from collections.abc import Callable, Iterator
from itertools import count, islice

from trainables.common import seeding
from tuner.core import words
from tuner.core.clock import Clock
from tuner.engine.confirm.evidence import evidence
from tuner.engine.confirm.race import Standing, standing
from tuner.results.events import ConfirmationPlanned, ConfirmationRunAdded, Confirmed, End
from tuner.results.record import ConfirmationPlan
from tuner.results.recorder import Recorder
from tuner.results.trial_record import TrialRecord
from tuner.study.schema.confirm import ConfirmConfig, Sizes

NO_ROOM = "The time limit leaves no room to retrain the best trials on fresh seeds."
# Runs vary in length, and workers that sat idle may have to start again.
SLACK, SECONDS_TO_START = 1.1, 5.0
RESERVED_SLACK = 1.1  # on top, so that what was reserved still fits once the search has wound down


class Confirmation:
    """Reads all its state from the record, so a confirmation that was stopped continues."""

    def __init__(
        self,
        config: ConfirmConfig,
        recorder: Recorder,
        clock: Clock,
        max_concurrent: int,
        notify: Callable[[str], None],
    ) -> None:
        self._config, self._recorder, self._record = config, recorder, recorder.record
        self._clock, self._max_concurrent, self._notify = clock, max_concurrent, notify

    def seconds_to_reserve(self, full_trials: float) -> float:
        """Zero while no trial has completed, or if even the smallest confirmation cannot fit."""
        if not any(trial.state == "completed" for trial in self._record.best_trials()):
            return 0.0
        needs = [self._seconds(sizes) for sizes in self._config.options(full_trials)]
        most = self._clock.limit * self._config.share_of_time
        wanted = next((need for need in needs if need <= most), 0.0)
        return wanted * RESERVED_SLACK if needs[-1] <= self._clock.left() else 0.0

    def begin(self, full_trials: float, after_a_search: bool = True) -> None:
        """Plans as much as there is time for, after a search worth `full_trials`."""
        if not self._record.best_trials():
            return
        options = list(self._config.options(full_trials))
        share = self._config.share_of_time if after_a_search else 1
        most = min(self._clock.left(), self._clock.limit * share)
        sizes = next((one for one in options if self._seconds(one) <= most), None)
        if sizes is None and self._seconds(options[-1]) <= self._clock.left():
            sizes = options[-1]
        if sizes is None:
            self._notify(NO_ROOM)
            return
        if sizes != options[0] and (self._config.top or self._config.seeds):
            self._notify("The time limit leaves room for less confirmation than was asked for.")
        chosen = self._candidates(sizes)
        candidates = [one.id for one in chosen]
        baseline = next((one.id for one in chosen if one.origin == "baseline"), None)
        seeds = self._fresh_seeds()
        choosing = list(islice(seeds, sizes.choosing * (len(candidates) > 1)))
        publishing = list(islice(seeds, sizes.publishing))
        plan = ConfirmationPlanned(candidates, baseline, choosing, publishing)
        self._recorder.write(plan)
        self._notify(_announcement(plan))

    def interrupted(self) -> list[TrialRecord]:
        plan = self._open_plan()
        return [run for run in _runs(plan).values() if run.interrupted] if plan else []

    def next(self) -> TrialRecord | None:
        if wanted := next(self._wanted(), None):
            self._recorder.write(wanted)
            return self._record.confirmation_runs[-1]
        return None

    def should_prune(self, run: TrialRecord, previous_steps: int) -> End | None:
        plan = self._open_plan()
        if plan and run.origin == "choosing" and run.of not in self._standing(plan).left:
            return End("pruned", f"trial {run.of} is clearly behind on the seeds before this one")
        return None

    def runs_left(self, full_trials: float) -> int:
        """How many runs have yet to begin, if no more candidates are dropped."""
        if plan := self._open_plan():
            published = 0 if self._standing(plan).decided else 1 + (plan.baseline is not None)
            return published * len(plan.publishing) + sum(1 for _ in self._wanted())
        return next(self._config.options(full_trials)).runs

    def conclude(self) -> None:
        if plan := self._open_plan():
            self._recorder.write(Confirmed(evidence(self._record, plan, self._standing(plan).left)))

    def _open_plan(self) -> ConfirmationPlan | None:
        plan = self._record.confirmation
        return plan if plan and not plan.concluded else None

    def _standing(self, plan: ConfirmationPlan) -> Standing:
        runs = _runs(plan)
        scores: dict[int, list[float | None]] = {one: [] for one in plan.candidates}
        for one, own in scores.items():
            for seed in plan.choosing:
                if (run := runs.get((one, seed))) is None or not run.has_outcome:
                    break
                own.append(self._final_key(run))
        outcomes = {one: self._final_key(self._record.trials[one]) for one in plan.candidates}
        searched = {one: score for one, score in outcomes.items() if score is not None}
        return standing(scores, len(plan.choosing), searched)

    def _final_key(self, run: TrialRecord) -> float | None:
        score = run.smoothed_score if run.state == "completed" else None
        return None if score is None else self._record.objective.key(score)

    def _wanted(self) -> Iterator[ConfirmationRunAdded]:
        if (plan := self._open_plan()) is None:
            return
        (left, decided), runs = self._standing(plan), _runs(plan)
        if decided:
            # The winner comes first, so that it has its score if the time runs out.
            published = [one for one in dict.fromkeys((left[0], plan.baseline)) if one is not None]
            wanted = [(one, seed, "publishing") for one in published for seed in plan.publishing]
        else:
            racing = [one for one in plan.candidates if one in left]
            wanted = [(one, seed, "choosing") for seed in plan.choosing for one in racing]
        for one, seed, purpose in wanted:
            if (one, seed) not in runs:
                yield ConfirmationRunAdded(one, seed, purpose)

    def _candidates(self, sizes: Sizes) -> list[TrialRecord]:
        """Best first. A pruned trial is a candidate only while none has completed."""
        best = self._record.best_trials()
        eligible = [trial for trial in best if trial.state == "completed"] or best
        baseline = [t for t in eligible[sizes.top :] if t.origin == "baseline" and sizes.baseline]
        return eligible[: sizes.top] + baseline

    def _seconds(self, sizes: Sizes) -> float:
        chosen = self._candidates(sizes)
        sizes = sizes._replace(baseline=any(one.origin == "baseline" for one in chosen))
        each = [one.full_wall for one in sorted(chosen, key=lambda one: one.origin == "baseline")]
        return sizes.seconds(each, self._max_concurrent) * SLACK + SECONDS_TO_START

    def _fresh_seeds(self) -> Iterator[int]:
        record = self._record
        used = {seed for one in record.all_runs for seed in one.seeds}
        for index in count():
            if (seed := seeding.derive(record.study["seed"], "confirmation", index)) not in used:
                used.add(seed)
                yield seed


def _runs(plan: ConfirmationPlan) -> dict[tuple[int | None, int], TrialRecord]:
    """By trial and seed. Where a seed was run twice, the later run counts."""
    return {(run.of, run.seeds[0]): run for run in plan.runs}


def _announcement(plan: ConfirmationPlanned) -> str:
    candidates, choosing, publishing = plan.candidates, len(plan.choosing), len(plan.publishing)
    beside = " and the baseline" * (plan.baseline is not None and len(candidates) > 1)
    if not choosing:
        return f"Confirming trial {candidates[0]}{beside} on {publishing} fresh seeds."
    return (
        f"Confirming trials {', '.join(map(str, candidates))} on up to "
        f"{words.counted(choosing, 'fresh seed')} each, then the best{beside} on {publishing} more."
    )
