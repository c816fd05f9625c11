"""Markdown tables of the searches' results."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean, variance

from benchmarks.winners import Result

HELD_OUT = ("atari_qbert_dqn", "brax_hopper_sac", "cc_mountain_car_dqn", "minigrid_four_rooms_ppo")
"""No default of the product is chosen on these."""
Scores = dict[tuple[str, int], float]
"""By table and repeat."""


def mean_and_error(scores: Scores) -> tuple[float, float | None]:
    """Tables count equally. They are fixed, so the standard error is that of the repeats alone."""
    by_table = defaultdict(list)
    for (table, _), score in scores.items():
        by_table[table].append(score)
    tables = by_table.values()
    mean = fmean(map(fmean, tables))
    if min(map(len, tables)) < 2:
        return mean, None
    return mean, math.sqrt(sum(variance(one) / len(one) for one in tables)) / len(tables)


def summary(results: Sequence[Result], per_table: bool = False) -> str:
    """Differences are paired by table and repeat, and taken to the first result's search."""
    tables = sorted({result["table"] for result in results})
    groups = {"All tables": tables}
    if 0 < len(held_out := [table for table in tables if table in HELD_OUT]) < len(tables):
        groups["Held out"] = held_out
        groups["Not held out"] = [table for table in tables if table not in HELD_OUT]
    if per_table:
        groups |= {table: [table] for table in tables}
    lines = ["The winner's mean quality ± its standard error."]
    for title, among in groups.items():
        lines += ["", *_qualities(title, [one for one in results if one["table"] in among])]
    return "\n".join([*lines, "", *_spending(results)])


def _qualities(title: str, results: Sequence[Result]) -> Iterator[str]:
    scores: dict[str, dict[int, Scores]] = defaultdict(lambda: defaultdict(dict))
    for one in results:
        scores[one["search"]][one["runs"]][one["table"], one["repeat"]] = one["quality"]
    first, budgets = results[0]["search"], sorted({one["runs"] for one in results})
    header = [title, *(f"{runs} runs" for runs in budgets)]
    header += [f"less {first}, {runs}" for runs in budgets] if len(scores) > 1 else []
    yield from _head(header)
    for search, own in scores.items():
        cells = [_estimate(own[runs], ".3f") for runs in budgets]
        for runs in budgets if len(scores) > 1 else ():
            base = scores[first][runs] if search != first else {}
            gaps = {pair: own[runs][pair] - base[pair] for pair in own[runs] if pair in base}
            cells.append(_estimate(gaps, "+.3f"))
        yield _row([search, *cells])


def _spending(results: Sequence[Result]) -> Iterator[str]:
    groups = defaultdict(list)
    for one in results:
        groups[one["search"], one["runs"]].append(one)
    columns: dict[str, Callable[[list[Result]], str]] = {
        "studies": lambda own: str(len(own)),
        "trials": lambda own: f"{fmean(one['trials'] for one in own):.0f}",
        "budget used": lambda own: f"{fmean(map(_used, own)):.1%}",
        "least": lambda own: f"{min(map(_used, own)):.1%}",
        "most": lambda own: f"{max(map(_used, own)):.1%}",
        "overruns": lambda own: str(sum(_used(one) > 1 + 1e-9 for one in own)),
        "on choosing seeds": lambda own: _share(own, "chose", "steps"),
        "confirmed": lambda own: _share(own, "confirmed"),
        "CPU seconds each": lambda own: f"{fmean(one['cpu_seconds'] for one in own):.2f}",
    }
    yield from _head(["search", "runs", *columns])
    for (search, runs), own in groups.items():
        yield _row([search, str(runs), *(cell(own) for cell in columns.values())])


def _used(result: Result) -> float:
    return float(result["spent"] / result["runs"])


def _share(results: Sequence[Result], part: str, whole: str | None = None) -> str:
    if part not in results[0]:
        return ""
    return f"{fmean(one[part] / (one[whole] if whole else 1) for one in results):.0%}"


def _estimate(scores: Scores, style: str) -> str:
    if not scores:
        return ""
    mean, error = mean_and_error(scores)
    return format(mean, style) + ("" if error is None else f" ± {error:.3f}")


def _head(cells: Sequence[str]) -> list[str]:
    return [_row(cells), _row(["---"] * len(cells))]


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
