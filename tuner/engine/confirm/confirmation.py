"""The stage after the search: retrains the best trials on fresh seeds, and picks the winner."""

import math
from collections.abc import Callable, Iterator
from itertools import chain, takewhile

from tuner.core.clock import Clock
from tuner.engine.confirm.candidates import by_score
from tuner.engine.confirm.constraints import is_refuted, mean_metrics
from tuner.engine.confirm.evidence import evidence
from tuner.engine.confirm.planning import Planner, announcement, fresh_seeds
from tuner.engine.confirm.race import Standing, standing
from tuner.engine.confirm.timing import SLACK, Timing, seed_seconds, slowdown
from tuner.results.confirmation_plan import ConfirmationPlan
from tuner.results.events import ConfirmationRunAdded, Confirmed, End
from tuner.results.record import SEARCH_WENT_ON
from tuner.results.recorder import Recorder
from tuner.results.trial_record import ACTIVE_STATES, TrialRecord
from tuner.study.schema.confirm import ConfirmConfig, in_turns

CHOSEN = "the winner has been chosen"
MAX_SEEDS_IN_SPARE_TIME = 50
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
        self._config, self._recorder, self._record = config, recorder, recorder.record
        self._clock, self._notify = clock, notify
        self._timing = Timing(max_concurrent, is_cautious=config.is_explicit)
        self.planner = Planner(config, self._record, clock, self._timing, notify, step_budget)

    def begin(self, full_trials: float, after_a_search: bool = True) -> None:
        if plan := self.planner.plan(full_trials, after_a_search):
            self._recorder.write(plan)
            self._notify(announcement(plan))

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
        return self.planner.preferred(full_trials).runs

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
            if any(self._wanted()) or record.budgeted_steps + steps > self.planner.step_budget:
                return None
        attempts = len(list(takewhile(lambda one: not one.concluded, record.confirmations[::-1])))
        winner, best = record.trials[race.left[0]], by_score(record)
        has_successor = best[0].feasible and not is_refuted(record, best[0])
        if attempts >= MAX_ATTEMPTS or not (has_successor and is_refuted(record, winner)):
            return None
        has_time = self.planner.least_seconds(best) <= self._clock.left()
        return winner.id if has_time else None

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
            if self._clock.deadline:  # or the other workers would wait for a slow one to end
                racing.sort(key=lambda one: -seed_seconds(self._record.trials[one]))
            # A later seed can begin early only if it has a place for all of them.
            seeds = zip(plan.choosing[rounds:], _places(plan)[rounds:], strict=True)
            open_seeds = [seed for seed, places in seeds if places >= len(racing)]
            wanted = [(one, seed, "choosing") for seed in open_seeds for one in racing]
        for one, seed, purpose in wanted:
            if (one, seed) not in runs:
                yield ConfirmationRunAdded(one, seed, purpose)

    def _in_spare_time(self) -> ConfirmationRunAdded | None:
        """What is left of a time limit that ended the search narrows the score's interval."""
        if not ((plan := self._open_plan()) and self.planner.has_time_to_fill):
            return None
        if not (race := self._standing(plan)).decided:
            return None
        runs = {
            one: [run for run in plan.runs if (run.of, run.origin) == (one, "publishing")]
            for one in (race.left[0], plan.baseline)
            if one is not None
        }
        # A pack asks for runs well before it has a worker for them.
        waiting = (run.of for run in plan.runs if run.state == "pending" and run.of is not None)
        queued = sum(seed_seconds(self._record.trials[one]) for one in waiting)
        left = self._clock.left() - queued / self._timing.max_concurrent
        for one, own in sorted(runs.items(), key=lambda item: len(item[1])):
            timed = [run for run in own if run.state == "completed"]
            seconds = max(map(seed_seconds, timed or [self._record.trials[one]]))
            if len(own) < MAX_SEEDS_IN_SPARE_TIME and seconds * SLACK <= left:
                used = {run.seeds[0] for run in own}
                shared = (run.seeds[0] for other in runs.values() for run in other)
                seeds = chain(shared, fresh_seeds(self._record))
                return ConfirmationRunAdded(
                    one, next(s for s in seeds if s not in used), "publishing"
                )
        return None


def _places(plan: ConfirmationPlan) -> list[int]:
    return plan.places or [len(plan.candidates)] * len(plan.choosing)


def _runs(plan: ConfirmationPlan) -> dict[tuple[int | None, int], TrialRecord]:
    """By trial and seed. Where a seed was run twice, the later run counts."""
    return {(run.of, run.seeds[0]): run for run in plan.runs if run.reason != SEARCH_WENT_ON}
