"""How long a confirmation will take, by the times of its candidates in the search."""

from collections.abc import Sequence
from dataclasses import dataclass

from tuner.results.trial_record import TrialRecord
from tuner.study.schema.confirm import MIN_SEEDS, Sizes

# Runs vary in length, and workers that sat idle may have to start again.
SLACK, SECONDS_TO_START = 1.1, 5.0


@dataclass(frozen=True)
class Timing:
    """Candidates are given best first."""

    max_concurrent: int

    def expected(self, sizes: Sizes, candidates: Sequence[TrialRecord]) -> float:
        """If they keep their order. One round and the fewest seeds fit, whichever of them wins."""
        least = sizes._replace(rounds=sizes.rounds[:1], publishing=MIN_SEEDS)
        return max(self._in_order(sizes, candidates), self.at_most(least, candidates))

    def at_most(self, sizes: Sizes, candidates: Sequence[TrialRecord]) -> float:
        return self._in_order(sizes, sorted(candidates, key=lambda one: -one.full_wall))

    def to_publish(self, candidates: Sequence[TrialRecord]) -> float:
        """A score from the fewest seeds, whichever of them wins."""
        return self.at_most(Sizes(len(candidates), (), MIN_SEEDS, baseline=True), candidates)

    def _in_order(self, sizes: Sizes, candidates: Sequence[TrialRecord]) -> float:
        ordered = sorted(candidates, key=lambda one: one.origin == "baseline")
        sizes = sizes._replace(baseline=ordered[-1].origin == "baseline")
        each = [one.full_wall for one in ordered]
        return sizes.seconds(each, self.max_concurrent) * SLACK + SECONDS_TO_START
