"""How long a confirmation will take, by the times of its candidates in the search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tuner.results.trial_record import TrialRecord
from tuner.study.schema.confirm import MIN_SEEDS, Sizes

# Runs vary in length, and workers that sat idle may have to start again.
SLACK, SECONDS_TO_START = 1.1, 5.0
# On one core, n seeds of one run take at least n to this power times as long as one does.
SEEDS_EXPONENT = 0.75


@dataclass(frozen=True)
class Timing:
    """Candidates are given best first, and a baseline that does not race comes last."""

    max_concurrent: int
    is_cautious: bool = False
    """Whether to allow for one seed that takes as long as all the seeds of its trial."""

    def expected(self, sizes: Sizes, candidates: Sequence[TrialRecord]) -> float:
        """If they keep their order. One round and the fewest seeds fit, whichever of them wins."""
        least = sizes._replace(rounds=sizes.rounds[:1], publishing=MIN_SEEDS)
        return max(self._in_order(sizes, candidates), self.at_most(least, candidates))

    def at_most(self, sizes: Sizes, candidates: Sequence[TrialRecord]) -> float:
        places = sizes.rounds[0] if sizes.rounds else len(candidates)
        racing = sorted(candidates[:places], key=seed_seconds, reverse=True)
        return self._in_order(sizes, [*racing, *candidates[places:]])

    def to_publish(self, candidates: Sequence[TrialRecord]) -> float:
        """A score from the fewest seeds, whichever of them wins."""
        return self.at_most(Sizes(len(candidates), (), MIN_SEEDS, baseline=True), candidates)

    def _in_order(self, sizes: Sizes, candidates: Sequence[TrialRecord]) -> float:
        racing = [one.full_wall if self.is_cautious else seed_seconds(one) for one in candidates]
        times = list(zip(candidates, racing, strict=True))
        baseline = [seconds for one, seconds in times if one.origin == "baseline"]
        others = [seconds for one, seconds in times if one.origin != "baseline"]
        seconds = sizes.seconds(racing, others[:1] + baseline, self.max_concurrent)
        return seconds * SLACK + SECONDS_TO_START


def seed_seconds(trial: TrialRecord) -> float:
    """Of a full run on one of its seeds. On a GPU or many cores, they may train side by side."""
    has_one_core = (trial.config.get("resources", {}).get("cpu") or 1) <= 1
    share_it = has_one_core and set(trial.devices) <= {"cpu"} and "command" not in trial.config
    return trial.full_wall / math.pow(len(trial.seeds), SEEDS_EXPONENT if share_it else 0)


def slowest_within(seconds: float, max_concurrent: int) -> float:
    """The longest run that fits once, and then on the fewest seeds."""
    return seconds / (1 + math.ceil(MIN_SEEDS / max_concurrent))


def without_slack(seconds: float) -> float:
    return (seconds - SECONDS_TO_START) / SLACK


def slowdown(runs: Sequence[TrialRecord], trials: Sequence[TrialRecord]) -> float:
    """How many times as long as their trials the completed runs took, and at least 1."""
    timed = [(run.wall, run.of) for run in runs if run.state == "completed" and run.of is not None]
    expected = sum(seed_seconds(trials[of]) for _, of in timed)
    return max(1.0, sum(wall for wall, _ in timed) / expected) if expected else 1.0
