"""Compares studies: a table for people, rows for programs, and warnings of unequal budgets."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tuner.core import words
from tuner.report.analysis.outcome import Outcome, Score, outcome_of
from tuner.report.compare import pairwise
from tuner.results.record import StudyRecord

STEPS_TOLERANCE = 1.25  # pruning alone makes two searches with the same settings differ a little
MAX_PAIRS_LISTED = 10
NOTHING, UNCONFIRMED, CUT_SHORT = "-", "†", "‡"


@dataclass(frozen=True)
class Column:
    heading: str
    cells: list[str]
    numeric: bool = True


@dataclass(frozen=True)
class Table:
    caption: str
    columns: list[Column]
    notes: list[str]
    warnings: list[str]


def outcomes_of(records: Sequence[StudyRecord]) -> list[Outcome]:
    """Labels studies by name; where names collide, by folder name, and then by path."""
    labels = [str(record.study["name"]) for record in records]
    for longer in (lambda folder: folder.resolve().name, str):
        counts = Counter(labels)
        labels = [
            longer(record.folder) if counts[label] > 1 else label
            for record, label in zip(records, labels, strict=True)
        ]
    return [outcome_of(record, label) for record, label in zip(records, labels, strict=True)]


def table(outcomes: Sequence[Outcome]) -> Table:
    """Settings that all studies share go into the caption, which keeps the table narrow."""

    def column(heading: str, cell: Callable[[Outcome], str], numeric: bool = True) -> Column:
        return Column(heading, [cell(one) for one in outcomes], numeric)

    settings = [
        column("Algorithm", lambda one: one.algorithm, False),
        column("Environment", lambda one: one.env, False),
        column("Objective", lambda one: one.objective_in_words, False),
        column("Steps per trial", lambda one: f"{one.record.study['steps']:,}"),
    ]
    shared = [each for each in settings if len(set(each.cells)) == 1]
    matches = pairwise.matches(outcomes)
    against = column("Against the best other", lambda one: _against(one, matches), False)
    columns = [
        column("Study", lambda one: one.label, False),
        *(each for each in settings if each not in shared),
        column("Confirmed [95% interval]", _confirmed),
        column("Seeds", lambda one: str(len(_fresh_seeds(one)) or NOTHING)),
        *[against] * bool(matches),
        column("Search score", _search_score),
        column("Baseline", _baseline),
        column("Verdict", lambda one: one.verdict or NOTHING, False),
        column("Trials", lambda one: f"{len(one.record.trials):,}"),
        column("Search steps", lambda one: f"{one.record.cost()['search_steps']:,}"),
        column("Time", lambda one: words.duration(one.record.seconds)),
    ]
    caption = " ".join(f"{each.heading}: {each.cells[0]}." for each in shared)
    return Table(caption, columns, _match_notes(matches) + _notes(outcomes), warnings(outcomes))


def _fresh_seeds(one: Outcome) -> list[int]:
    return one.score.seeds if one.score and one.score.basis == "confirmed" else []


def _confirmed(one: Outcome) -> str:
    return _cell(one.score) if one.score and _fresh_seeds(one) else "not confirmed"


def _against(one: Outcome, matches: Sequence[pairwise.Match]) -> str:
    if not (own := pairwise.matches_of(one, matches)):
        return NOTHING
    return f"{own[0].verdict}: {words.number(own[0].mean)}{_bracket(own[0].interval)}"


def _match_notes(matches: Sequence[pairwise.Match]) -> list[str]:
    """When there are many pairs, lists only those that include the best study of a task."""
    behind = {match.second for match in matches} if len(matches) > MAX_PAIRS_LISTED else set()
    return [str(match) for match in matches if match.first not in behind]


def _search_score(one: Outcome) -> str:
    if one.winner is None:
        return NOTHING
    mark = UNCONFIRMED if one.winner.state == "completed" else CUT_SHORT
    return words.number(one.winner.score) + mark


def _baseline(one: Outcome) -> str:
    if one.baseline_won:
        return "is the winner"
    return _cell(one.baseline) if one.baseline else NOTHING


def _cell(score: Score) -> str:
    mark = "" if score.basis == "confirmed" and len(score.seeds) > 1 else UNCONFIRMED
    return f"{words.number(score.mean)}{mark}{_bracket(score.interval)}"


def _bracket(interval: list[float] | None) -> str:
    return f" [{', '.join(map(words.number, interval))}]" if interval else ""


def _notes(outcomes: Sequence[Outcome]) -> list[str]:
    notes = [
        "Confirmed: the winner's mean on fresh seeds that had no part in choosing it.",
        f"{UNCONFIRMED} Not confirmed on fresh seeds. A winner's search score is the best of many "
        "noisy runs, so it is too high on average.",
    ]
    if any(one.difference for one in outcomes):
        notes.append(
            "Verdict: against the study's own baseline, by the 95% interval for the difference."
        )
    if any(one.winner and one.winner.state != "completed" for one in outcomes):
        notes.append(f"{CUT_SHORT} Provisional: no trial has trained for all of its steps.")
    for one in outcomes:
        if not one.record.is_search:
            notes.append(f"{one.label}: one configuration was trained, with no search.")
        if one.difference and one.baseline and not {*one.baseline.seeds} & {*_fresh_seeds(one)}:
            notes.append(f"{one.label}: the baseline's runs took part in choosing the winner.")
        notes += [f"{one.label}: {caveat}" for caveat in one.caveats]
    return notes


def warnings(outcomes: Sequence[Outcome]) -> list[str]:
    def by_value(values: Sequence[str]) -> str:
        groups: dict[str, list[str]] = {}
        for one, value in zip(outcomes, values, strict=True):
            groups.setdefault(value, []).append(one.label)
        return "; ".join(f"{value} ({', '.join(labels)})" for value, labels in groups.items())

    records = [one.record for one in outcomes]
    limits = [record.study.get("time_limit") for record in records]
    budgets = {
        "steps per trial": [f"{record.study['steps']:,}" for record in records],
        "trials": [f"{len(record.trials):,}" for record in records],
        "seeds per trial": [str(record.study["seeds"]) for record in records],
        "time limit": [words.duration(limit) if limit else "none" for limit in limits],
    }
    unequal = {name: values for name, values in budgets.items() if len(set(values)) > 1}
    spent = [record.cost()["search_steps"] for record in records]
    if not unequal and max(spent) > STEPS_TOLERANCE * min(spent):
        unequal["search steps"] = [f"{steps:,}" for steps in spent]
    found = [f"Budgets differ in {name}: {by_value(values)}." for name, values in unequal.items()]
    for name, values in (
        ("Objectives", [one.objective for one in outcomes]),
        ("Environments", _env_labels(outcomes)),
    ):
        if len(set(values)) > 1:
            found.append(f"{name} differ, so not all rows share a scale: {by_value(values)}.")
    return found + [
        f"{one.label} is not finished: its state is {one.record.state}."
        for one in outcomes
        if one.record.state != "finished"
    ]


def _env_labels(outcomes: Sequence[Outcome]) -> list[str]:
    """The environments' names, numbered where one name is scored with different options."""
    tasks = [(one.env, pairwise.task_of(one)) for one in outcomes]
    names = []
    for name, task in tasks:
        alike = list(dict.fromkeys(other for env, other in tasks if env == name))
        names.append(f"{name}, version {alike.index(task) + 1}" if len(alike) > 1 else name)
    return names


def rows(outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
    matches = pairwise.matches(outcomes)
    return [row(one, pairwise.matches_of(one, matches)) for one in outcomes]


def row(one: Outcome, matches: Sequence[pairwise.Match] = ()) -> dict[str, Any]:
    """One study's unrounded results. A `confirmed_` field never holds a score from the search."""
    match = next(iter(matches), None)
    record, winner, baseline = one.record, one.winner, one.baseline
    confirmed, gap = record.confirmed or {}, one.difference or {}
    return {
        "study": one.label,
        "folder": str(record.folder),
        "state": record.state,
        "algorithm": one.algorithm,
        "env": one.env,
        "objective": one.objective,
        "winner": winner and winner.id,
        "basis": one.score and one.score.basis,
        **_mean_and_interval("confirmed", confirmed.get("mean"), confirmed.get("interval")),
        "confirmed_seeds": len(_fresh_seeds(one)),
        "search_score": winner and winner.score,
        "baseline_basis": baseline and baseline.basis,
        **_mean_and_interval(
            "baseline", baseline and baseline.mean, baseline and baseline.interval
        ),
        "baseline_seeds": len(baseline.seeds) if baseline else 0,
        **_mean_and_interval("difference", gap.get("mean"), gap.get("interval")),
        "verdict": one.verdict,
        "versus": match and match.second,
        **_mean_and_interval("versus", match and match.mean, match and match.interval),
        "versus_verdict": match and match.verdict,
        "steps": record.study["steps"],
        "seeds": record.study["seeds"],
        **record.cost(),
        "caveats": one.caveats,
        "params": winner.searched if winner else {},
    }


def _mean_and_interval(name: str, mean: Any, interval: Any) -> dict[str, Any]:
    low, high = interval or (None, None)
    return {f"{name}_mean": mean, f"{name}_low": low, f"{name}_high": high}
