"""Compares studies of the same task in pairs, on seeds that did not choose their winners."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import TYPE_CHECKING

from trainables.common.objective import EVALUATED, is_evaluated
from tuner.core import words
from tuner.core.statistics import BETTER, SAME, difference
from tuner.results.migrations import omitted_seeds
from tuner.results.score_range import seen_range

if TYPE_CHECKING:  # `status` prints a `Match`, and needs no NumPy
    from tuner.report.analysis.outcome import Outcome

WORSE = "worse"
# The other keys of `env` change observations or actions, and not what a return means.
TASK_KEYS = ("id", "team", "others", "score_range", "squash_score")
# Wrappers that leave the reported returns unchanged.
NEUTRAL_WRAPPER = re.compile(
    r"Observation|\b((Clip|Normalize)Reward|(Clip|Rescale)Action|RecordEpisodeStatistics)\b"
)


@dataclass(frozen=True)
class Match:
    """The first study's mean minus the second's."""

    first: str
    second: str
    mean: float
    interval: list[float] | None
    verdict: str
    by_constraints: bool = False
    """Whether only one of the two keeps the constraints, which then decides the verdict."""

    def reversed(self) -> Match:
        interval = self.interval and [-self.interval[1], -self.interval[0]]
        verdict = {BETTER: WORSE, WORSE: BETTER}.get(self.verdict, SAME)
        mean = -self.mean or 0.0  # a tie is not -0
        return Match(self.second, self.first, mean, interval, verdict, self.by_constraints)

    def __str__(self) -> str:
        link = "from" if self.verdict == SAME else "than"
        interval = f", {words.interval(self.interval)}" if self.interval else ""
        cause = f", which {'breaks' if self.verdict == BETTER else 'keeps'} the constraints"
        return (
            f"{self.first} is {self.verdict} {link} {self.second}{cause * self.by_constraints}: "
            f"a difference of {words.number(self.mean)}{interval}."
        )


def matches(outcomes: Sequence[Outcome]) -> list[Match]:
    """Every pair that shares a task, with the better mean first, starting with the best study."""
    scored = [(one, scores) for one in outcomes if len(scores := fresh_scores(one)) > 1]
    scored.sort(key=lambda pair: (pair[0].breaks, -pair[0].record.objective.key(fmean(pair[1]))))
    ranges = {one.label: seen_range(one.record) for one, _ in scored if len(scored) > 1}
    found = []
    for (first, ahead), (second, behind) in combinations(scored, 2):
        if (first.goal, task_of(first)) == (second.goal, task_of(second)):
            ends = (*ranges[first.label], *ranges[second.label])
            gap = difference(ahead, behind, (min(ends), max(ends)))
            lead = min(map(first.record.objective.key, gap["interval"] or [0]))
            decided = first.breaks != second.breaks
            result = gap["mean"], gap["interval"], BETTER if decided or lead > 0 else SAME
            found.append(Match(first.label, second.label, *result, decided))
    return found


def against_best(one: Outcome, found: Sequence[Match]) -> Match | None:
    """The match of `one` with the strongest other study, with `one` as `first`."""
    own = [match for match in found if match.first == one.label]
    own += [match.reversed() for match in found if match.second == one.label]

    def lead(match: Match) -> tuple[int, float]:
        by_constraints = match.by_constraints * (1 if match.verdict == BETTER else -1)
        return by_constraints, one.record.objective.key(match.mean)

    return min(own, key=lead, default=None)


def task_of(one: Outcome) -> str:
    """A key that is equal for studies whose returns are on the same scale."""
    config, evaluated = one.config, is_evaluated(one.objective)
    if "command" in config:  # any argument may be what names its task
        written = one.record.study.get("params") or {}  # where a searched key is a mapping
        fixed = {key: value for key, value in written.items() if isinstance(value, str)}
        return json.dumps([config["command"], config["read"], fixed], sort_keys=True)
    env = (evaluated and config.get("eval_env")) or config["env"]
    tasks: list[object] = []
    for each in env if isinstance(env, list) else [env]:
        task = each if isinstance(each, dict) else {"id": each}
        wrappers = [w for w in task.get("wrappers") or () if not NEUTRAL_WRAPPER.search(str(w))]
        ends = {name: one["end"] for name, one in (task.get("schedules") or {}).items()}
        kwargs = (task.get("kwargs") or {}) | ends
        tasks.append([wrappers, kwargs, *(task.get(key) or None for key in TASK_KEYS)])
    cut_at = (config.get("eval") or {}).get("max_steps") if evaluated else None
    definition = (config.get("metrics") or {}).get(one.objective.removeprefix(EVALUATED))
    tasks += [cut_at, one.record.study.get("test_kwargs") or None, definition]
    return json.dumps(tasks, sort_keys=True)


def fresh_scores(one: Outcome) -> list[float]:
    record = one.record
    if found := record.confirmed:
        worst = min(seen_range(record), key=record.objective.key)
        return [*found["scores"], *[worst] * omitted_seeds(found)]
    runs = one.winner.runs if one.winner and not record.is_search else None
    return [score for run in runs or () if (score := run.get(one.objective)) is not None]
