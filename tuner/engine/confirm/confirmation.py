"""The stage after the search: retrains the best trials on fresh seeds, and picks the winner."""

import math
from collections.abc import Callable, Iterator
from itertools import chain, count, islice, takewhile

from trainables.common import seeding
from tuner.core import words
from tuner.core.clock import Clock
from tuner.engine.confirm.constraints import feasible_first, is_refuted, mean_metrics
from tuner.engine.confirm.evidence import evidence
from tuner.engine.confirm.race import Standing, standing
from tuner.engine.confirm.timing import SLACK, Timing, slowdown
from tuner.results.events import ConfirmationPlanned, ConfirmationRunAdded, Confirmed, End
from tuner.results.record import ConfirmationPlan
from tuner.results.recorder import Recorder
from tuner.results.trial_record import ACTIVE_STATES, TrialRecord
from tuner.search.model.estimates import ScoreModel
from tuner.study.schema.confirm import RACE_SHARE, ConfirmConfig, Sizes, in_turns

NO_ROOM = "The time limit leaves no room to retrain the best trials on fresh seeds."
CHOSEN = "the winner has been chosen"
# Spare time goes to the race first, which can still improve the answer, and then to its interval.
RACE_SHARE_IN_SPARE_TIME, MAX_SEEDS_IN_SPARE_TIME = 1.0, 50
MAX_ATTEMPTS = 3  # to find a winner whose fresh seeds keep the constraints


class Confirmation:
    """Reads all its state from the record, so a confirmation that was stopped continues."""

    def __init__(
        self,
        config: ConfirmConfig,
        recorder: Recorder,
        clock: Clock,
        max_concurrent: int,
        notify: Callable[[str], None],
        step_budget: float = math.inf,
    ) -> None:
        self.step_budget = step_budget
        self._config, self._recorder, self._record = config, recorder, recorder.record
        self._clock, self._timing, self._notify = clock, Timing(max_concurrent), notify

    def seconds_to_reserve(self, full_trials: float) -> float:
        """Zero while no trial has completed, or if even the smallest confirmation cannot fit."""
        best = self._eligible()
        if not any(trial.state == "completed" for trial in best):
            return 0.0
        options = list(self._options(full_trials))
        if (least := self._seconds(options[-1], best)) > self._clock.left():
            return 0.0
        needs = (self._seconds(sizes, best) for sizes in options)
        most = self._clock.limit * self._config.largest_share
        # A slow leader may take more than that share, once it has beaten another trial.
        otherwise = least if len(best) > 1 else 0.0
        return next((need for need in needs if need <= most), otherwise)

    def begin(self, full_trials: float, after_a_search: bool = True) -> None:
        """Plans as much as there are steps and time for, after a search worth `full_trials`."""
        if not (best := self._eligible()):
            return
        estimates = {}
        if self._config.top is None and (posterior := ScoreModel(self._record).posterior()):
            estimates = posterior.estimates(best, self._record.objective)
            # The search's own best stays in, as only fresh seeds can show that it was lucky.
            best[1:] = sorted(best[1:], key=lambda trial: -estimates[trial.id].mean)
            best = feasible_first(self._record, best)
        asked, options = next(self._options(full_trials)), self._within_steps(full_trials)
        share = self._config.largest_share if after_a_search and not self._may_widen else 1
        most = min(self._clock.left(), self._clock.limit * share)
        sizes = next((one for one in options if self._seconds(one, best) <= most), options[-1])
        if self._seconds(sizes, best) > self._clock.left():
            self._notify(NO_ROOM)
            return
        if sizes != asked and self._config.is_explicit:
            limit = "step budget" if sizes == options[0] else "time limit"
            self._notify(f"The {limit} leaves room for less confirmation than was asked for.")
        elif asked.baseline and not sizes.baseline and best[0].origin != "baseline":
            self._notify("The time limit leaves no room to compare the winner with the baseline.")
        chosen = _candidates(sizes, best)
        candidates = [one.id for one in chosen]
        baseline = next((one.id for one in chosen if one.origin == "baseline"), None)
        seeds, places = self._fresh_seeds(), list(sizes.rounds) * (len(candidates) > 1)
        choosing, publishing = (list(islice(seeds, n)) for n in (len(places), sizes.publishing))
        known = [estimates[one] for one in candidates if estimates]
        plan = ConfirmationPlanned(candidates, baseline, choosing, publishing, places, known)
        self._recorder.write(plan)
        self._notify(_announcement(plan))

    def interrupted(self) -> list[TrialRecord]:
        plan = self._open_plan()
        return [run for run in _runs(plan).values() if run.interrupted] if plan else []

    def next(self) -> TrialRecord | None:
        if (refuted := self._winner_to_replace()) is not None:
            if any(run.state in ACTIVE_STATES for run in self._record.confirmation_runs):
                return None
            self._notify(f"Trial {refuted} broke the constraints on fresh seeds.")
            self.begin(self._record.full_trials, after_a_search=False)
        if wanted := next(self._wanted(), None) or self._in_spare_time():
            self._recorder.write(wanted)
            return self._record.confirmation_runs[-1]
        return None

    def should_prune(self, run: TrialRecord, previous_steps: int) -> End | None:
        plan = self._open_plan()
        if not (plan and run.origin == "choosing"):
            return None
        if run.of not in (race := self._standing(plan)).left:
            return End("pruned", f"trial {run.of} is behind on the seeds before this one")
        return End("pruned", CHOSEN) if race.decided else None

    def runs_left(self, full_trials: float) -> int:
        """How many runs have yet to begin, if no more candidates are dropped."""
        if plan := self._open_plan():
            published = 0 if self._standing(plan).decided else 1 + (plan.baseline is not None)
            return published * len(plan.publishing) + self.runs_ready()
        return next(self._options(full_trials)).runs

    def runs_ready(self) -> int:
        return sum(1 for _ in self._wanted())

    def conclude(self) -> None:
        if plan := self._open_plan():
            self._recorder.write(Confirmed(evidence(self._record, plan, self._standing(plan))))

    def _open_plan(self) -> ConfirmationPlan | None:
        plan = self._record.confirmation
        return plan if plan and not plan.concluded else None

    def _winner_to_replace(self) -> int | None:
        """The winner, if its fresh seeds break the constraints and another trial may keep them.

        It is judged when the race is decided, and again when all of its seeds are in.
        """
        record, plan = self._record, self._open_plan()
        if not (plan and record.objective.bounds and (race := self._standing(plan)).decided):
            return None
        if published := [run for run in plan.runs if run.origin == "publishing"]:
            # Replacing it makes these seeds part of the choice, which the step budget covers.
            steps = sum(run.steps * run.models for run in published)
            if any(self._wanted()) or record.budgeted_steps + steps > self.step_budget:
                return None
        attempts = len(list(takewhile(lambda one: not one.concluded, record.confirmations[::-1])))
        winner, best = record.trials[race.left[0]], self._eligible()
        has_successor = best[0].feasible and not is_refuted(record, best[0])
        if attempts >= MAX_ATTEMPTS or not (has_successor and is_refuted(record, winner)):
            return None
        *_, smallest = self._options(record.full_trials)
        return winner.id if self._seconds(smallest, best) <= self._clock.left() else None

    def _standing(self, plan: ConfirmationPlan) -> Standing:
        """A race that is slower than planned ends while its winner can still be given a score."""
        race, trials = self._by_scores(plan), self._record.trials
        published = (run.of for run in plan.runs if run.origin == "publishing")
        if (winner := next(published, None)) is not None:  # whatever has come in since
            left, beaten = (
                [one for one in own if one != winner] for own in (race.left, race.beaten)
            )
            return Standing([winner, *left], True, race.rounds, tuple(beaten))
        if race.decided or any(run.reason == CHOSEN for run in plan.runs):
            return race._replace(decided=True)
        if self._config.is_explicit:
            return race
        racing = [trials[one] for one in {*race.left, plan.baseline} if one is not None]
        needed = self._timing.to_publish(racing) * slowdown(plan.runs, trials)
        return race._replace(decided=self._clock.left() < needed)

    def _by_scores(self, plan: ConfirmationPlan) -> Standing:
        runs = _runs(plan)
        scores: dict[int, list[float | None]] = {one: [] for one in plan.candidates}
        for one, own in scores.items():
            for seed in plan.choosing:
                if (run := runs.get((one, seed))) is None or not run.has_outcome:
                    break
                own.append(self._final_key(run))
        outcomes = {one: self._final_key(self._record.trials[one]) for one in plan.candidates}
        searched = {one: score for one, score in outcomes.items() if score is not None}
        estimates = dict(zip(plan.candidates, plan.estimates, strict=False))

        def violation(one: int, count: int) -> tuple[float, ...]:
            """On the first fresh seeds, and then whether it broke a constraint in the search."""
            own = (runs[one, seed] for seed in plan.choosing[:count])
            means = mean_metrics([run for run in own if run.outcome is not None], objective)
            return objective.violation(means), bool(self._record.trials[one].violation)

        objective = self._record.objective
        return standing(scores, _places(plan), searched, estimates, violation)

    def _final_key(self, run: TrialRecord) -> float | None:
        score = run.smoothed_score if run.state == "completed" else None
        return None if score is None else self._record.objective.key(score)

    def _wanted(self) -> Iterator[ConfirmationRunAdded]:
        if (plan := self._open_plan()) is None:
            return
        (left, decided, rounds, _), runs = self._standing(plan), _runs(plan)
        if decided:
            published = [one for one in dict.fromkeys((left[0], plan.baseline)) if one is not None]
            wanted = [(*run, "publishing") for run in in_turns(published, plan.publishing)]
        else:
            racing = [one for one in plan.candidates if one in left]
            # A later seed can begin early only if it has a place for all of them.
            seeds = zip(plan.choosing[rounds:], _places(plan)[rounds:], strict=True)
            open_seeds = [seed for seed, places in seeds if places >= len(racing)]
            wanted = [(one, seed, "choosing") for seed in open_seeds for one in racing]
        for one, seed, purpose in wanted:
            if (one, seed) not in runs:
                yield ConfirmationRunAdded(one, seed, purpose)

    def _in_spare_time(self) -> ConfirmationRunAdded | None:
        """What is left of a time limit that ended the search narrows the score's interval."""
        if not ((plan := self._open_plan()) and self._has_time_to_fill):
            return None
        if not (race := self._standing(plan)).decided:
            return None
        runs = {
            one: [run for run in plan.runs if (run.of, run.origin) == (one, "publishing")]
            for one in (race.left[0], plan.baseline)
            if one is not None
        }
        for one, own in sorted(runs.items(), key=lambda item: len(item[1])):
            timed = [run for run in own if run.state == "completed"]
            seconds = max(run.full_wall for run in timed or [self._record.trials[one]])
            if len(own) < MAX_SEEDS_IN_SPARE_TIME and seconds * SLACK <= self._clock.left():
                used = {run.seeds[0] for run in own}
                shared = (run.seeds[0] for other in runs.values() for run in other)
                seeds = chain(shared, self._fresh_seeds())
                return ConfirmationRunAdded(
                    one, next(s for s in seeds if s not in used), "publishing"
                )
        return None

    @property
    def _has_time_to_fill(self) -> bool:
        return bool(self._clock.deadline and self._record.cut_short and self._config.seeds is None)

    @property
    def _may_widen(self) -> bool:
        """With constraints, spare time may be needed to replace the winner."""
        is_kept = self._config.is_explicit or self._record.objective.bounds
        return self._has_time_to_fill and not is_kept

    def _options(self, full_trials: float) -> Iterator[Sizes]:
        return self._config.options(full_trials, self._record.has_baseline)

    def _within_steps(self, full_trials: float) -> list[Sizes]:
        """The last run of the race may end beyond the step budget."""
        record = self._record
        runs = (self.step_budget - record.budgeted_steps) / record.steps_per_run
        most = runs if runs == math.inf else math.ceil(runs)
        share = RACE_SHARE_IN_SPARE_TIME if self._may_widen else RACE_SHARE
        return list(self._config.options(full_trials, record.has_baseline, most, share))

    def _eligible(self) -> list[TrialRecord]:
        """Best first. A pruned trial is a candidate only while none has completed."""
        best = self._record.best_trials()
        best = [trial for trial in best if trial.state == "completed"] or best
        return feasible_first(self._record, best)

    def _seconds(self, sizes: Sizes, best: list[TrialRecord]) -> float:
        chosen = _candidates(sizes, best)
        if self._config.is_explicit:
            return self._timing.at_most(sizes, chosen)
        return self._timing.expected(sizes, chosen)

    def _fresh_seeds(self) -> Iterator[int]:
        record = self._record
        used = {seed for one in record.all_runs for seed in one.seeds}
        for index in count():
            if (seed := seeding.derive(record.study["seed"], "confirmation", index)) not in used:
                used.add(seed)
                yield seed


def _candidates(sizes: Sizes, best: list[TrialRecord]) -> list[TrialRecord]:
    baseline = [one for one in best[sizes.top :] if one.origin == "baseline" and sizes.baseline]
    return best[: sizes.top] + baseline


def _places(plan: ConfirmationPlan) -> list[int]:
    return plan.places or [len(plan.candidates)] * len(plan.choosing)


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
