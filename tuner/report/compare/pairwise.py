"""Studies of one task against each other, on seeds that had no part in choosing their winners."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

from tuner.core.statistics import BETTER, SAME, difference
from tuner.core.words import number
from tuner.report.analysis.outcome import Outcome, span
from tuner.report.text import confirmation
from tuner.results.score_range import seen_range
from tuner.results.trial_record import EVALUATION_OBJECTIVES

WORSE = "worse"
# The other keys change how a learner sees or drives the task, and not what a return means.
OF_THE_TASK = ("id", "team", "others", "score_range", "squash_score")
LEAVES_RETURNS = re.compile(
    r"Observation|\b((Clip|Normalize)Reward|(Clip|Rescale)Action|RecordEpisodeStatistics)\b"
)


@dataclass(frozen=True)
class Match:
    """The first's mean less the second's."""

    first: str
    second: str
    mean: float
    interval: list[float] | None

    @property
    def verdict(self) -> str:
        low, high = self.interval or (0, 0)
        return BETTER if low > 0 else WORSE if high < 0 else SAME

    def reversed(self) -> "Match":
        interval = self.interval and [-self.interval[1], -self.interval[0]]
        return Match(self.second, self.first, -self.mean, interval)

    def __str__(self) -> str:
        link = "from" if self.verdict == SAME else "than"
        interval = f", 95% interval {span(self.interval)}" if self.interval else ""
        return (
            f"{self.first} is {self.verdict} {link} {self.second}: "
            f"a difference of {number(self.mean)}{interval}."
        )


def matches(outcomes: Sequence[Outcome]) -> list[Match]:
    """Every pair that shares a task, with the higher mean first. The leaders' pairs come first."""
    entrants = [(one, scores) for one in outcomes if len(scores := _fresh_scores(one)) > 1]
    entrants.sort(key=lambda entrant: -fmean(entrant[1]))
    ranges = {one.label: seen_range(one.record) for one, _ in entrants if len(entrants) > 1}
    found = []
    for (first, ahead), (second, behind) in combinations(entrants, 2):
        if (first.objective, task_of(first)) == (second.objective, task_of(second)):
            ends = (*ranges[first.label], *ranges[second.label])
            gap = difference(ahead, behind, (min(ends), max(ends)))
            found.append(Match(first.label, second.label, **gap))
    return found


def matches_of(one: Outcome, found: Sequence[Match]) -> list[Match]:
    """From its own side, and against the strongest first."""
    own = [match for match in found if match.first == one.label]
    own += [match.reversed() for match in found if match.second == one.label]
    return sorted(own, key=lambda match: match.mean)


def task_of(one: Outcome) -> str:
    """Equal for studies whose returns are on one scale."""
    config, evaluated = one.config, one.objective in EVALUATION_OBJECTIVES
    env = (evaluated and config.get("eval_env")) or config["env"]
    tasks: list[object] = []
    for each in env if isinstance(env, list) else [env]:
        own = each if isinstance(each, dict) else {"id": each}
        wrappers = [w for w in own.get("wrappers") or () if not LEAVES_RETURNS.search(str(w))]
        ends = {name: one["end"] for name, one in (own.get("schedules") or {}).items()}
        tasks.append(
            [
                wrappers,
                (own.get("kwargs") or {}) | ends,
                *(own.get(key) or None for key in OF_THE_TASK),
            ]
        )
    cut_at = (config.get("eval") or {}).get("max_steps") if evaluated else None
    tasks += [cut_at, one.record.study.get("test_kwargs") or None]
    return json.dumps(tasks, sort_keys=True)


def _fresh_scores(one: Outcome) -> list[float]:
    record = one.record
    if found := record.confirmed:
        missing = confirmation.left_out(found)
        return [*found["scores"], *([seen_range(record)[0]] * missing if missing else ())]
    runs = one.winner.runs if one.winner and not record.is_search else None
    return [score for run in runs or () if (score := run.get(one.objective)) is not None]
