"""Compares studies: a table for people, rows for programs, and warnings of unequal budgets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from tuner.core import words
from tuner.report.analysis.outcome import Outcome, Score
from tuner.report.compare import pairwise
from tuner.results import feasibility
from tuner.results.record import StudyRecord

STEPS_TOLERANCE = 1.25  # pruning alone makes two searches with the same settings differ a little
MAX_PAIRS_LISTED = 10
NOTHING, UNCONFIRMED, CUT_SHORT = "-", "†", "‡"
SETTINGS = ("Algorithm", "Environment", "Objective", "Steps per trial")
AGAINST = "Against the best other"
TEXT_COLUMNS = ("Study", "Algorithm", "Environment", "Objective", AGAINST, "Verdict")


@dataclass(frozen=True)
class Table:
    caption: str
    columns: dict[str, list[str]]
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
    return [Outcome(record, label) for record, label in zip(records, labels, strict=True)]


def table(outcomes: Sequence[Outcome]) -> Table:
    """Settings that all studies share go into the caption, which keeps the table narrow."""
    matches = pairwise.matches(outcomes)
    cells = [_cells(one, pairwise.against_best(one, matches)) for one in outcomes]
    columns = {
        name: [row[name] for row in cells] for name in cells[0] if matches or name != AGAINST
    }
    shared = [name for name in SETTINGS if len(set(columns[name])) == 1]
    caption = " ".join(f"{name}: {columns.pop(name)[0]}." for name in shared)
    # Of many pairs, only those that include the best study of a task are listed.
    behind = {match.second for match in matches} if len(matches) > MAX_PAIRS_LISTED else set()
    pairs = [str(match) for match in matches if match.first not in behind]
    return Table(caption, columns, pairs + _notes(outcomes), warnings(outcomes))


def _cells(one: Outcome, match: pairwise.Match | None) -> dict[str, str]:
    record, winner, seeds = one.record, one.winner, _fresh_seeds(one)
    mark = UNCONFIRMED if winner and winner.state == "completed" else CUT_SHORT
    against = match and f"{match.verdict}: {words.number(match.mean)}{_bracket(match.interval)}"
    baseline = _cell(one.baseline) if one.baseline else NOTHING
    return {
        "Study": one.label,
        "Algorithm": one.algorithm,
        "Environment": one.env,
        "Objective": one.objective_in_words + one.constraints_in_words,
        "Steps per trial": f"{record.study['steps']:,}",
        "Confirmed [95% interval]": _cell(one.score) if one.score and seeds else "not confirmed",
        "Seeds": str(len(seeds) or NOTHING),
        AGAINST: against or NOTHING,
        "Search score": words.number(winner.score) + mark if winner else NOTHING,
        "Baseline": "is the winner" if one.baseline_won else baseline,
        "Verdict": one.verdict or NOTHING,
        "Trials": f"{len(record.trials):,}",
        "Search steps": f"{record.cost()['search_steps']:,}",
        "Time": words.duration(record.seconds),
    }


def _fresh_seeds(one: Outcome) -> list[int]:
    return one.score.seeds if one.score and one.score.basis == "confirmed" else []


def _cell(score: Score) -> str:
    mark = "" if score.basis == "confirmed" and len(score.seeds) > 1 else UNCONFIRMED
    return f"{words.number(score.mean)}{mark}{_bracket(score.interval)}"


def _bracket(interval: list[float] | None) -> str:
    return f" [{', '.join(map(words.number, interval))}]" if interval else ""


def _notes(outcomes: Sequence[Outcome]) -> list[str]:
    notes = [
        "Confirmed: the winner's mean on fresh seeds that had no part in choosing it.",
        f"{UNCONFIRMED} Not confirmed on fresh seeds. A winner's search score is the best of many "
        "noisy runs, so it is too good on average.",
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
        notes += [f"{one.label}: {caveat}" for caveat in _caveats(one)]
    return notes


def _caveats(one: Outcome) -> list[str]:
    return feasibility.warnings(one.record) + one.caveats


def warnings(outcomes: Sequence[Outcome], one_task: bool = False) -> list[str]:
    """`one_task` says that the environments are known to be the same."""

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
        ("Objectives", [one.goal for one in outcomes]),
        ("Environments", [] if one_task else env_labels(outcomes)),
    ):
        if len(set(values)) > 1:
            found.append(f"{name} differ, so not all rows share a scale: {by_value(values)}.")
    return found + [
        f"{one.label} is not finished: its state is {one.record.state}."
        for one in outcomes
        if one.record.state != "finished"
    ]


def env_labels(outcomes: Sequence[Outcome]) -> list[str]:
    """Names of environments or scripts, numbered where one is scored with different options."""
    tasks = [
        (one.algorithm if "command" in one.config else one.env, pairwise.task_of(one))
        for one in outcomes
    ]
    names = []
    for name, task in tasks:
        alike = list(dict.fromkeys(other for env, other in tasks if env == name))
        names.append(f"{name}, version {alike.index(task) + 1}" if len(alike) > 1 else name)
    return names


def rows(outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
    matches = pairwise.matches(outcomes)
    return [_row(one, pairwise.against_best(one, matches)) for one in outcomes]


def _row(one: Outcome, match: pairwise.Match | None) -> dict[str, Any]:
    """One study's unrounded results. A `confirmed_` field never holds a score from the search."""
    record, winner, baseline = one.record, one.winner, one.baseline
    return {
        "study": one.label,
        "folder": str(record.folder),
        "state": record.state,
        "algorithm": one.algorithm,
        "env": one.env,
        "objective": one.objective,
        "mode": record.objective.mode,
        "feasible": feasibility.winner_is_feasible(record),
        "winner": winner and winner.id,
        "basis": one.score and one.score.basis,
        **_estimate("confirmed", record.confirmed),
        "confirmed_seeds": len(_fresh_seeds(one)),
        "search_score": winner and winner.score,
        "baseline_basis": baseline and baseline.basis,
        **_estimate("baseline", asdict(baseline) if baseline else None),
        "baseline_seeds": len(baseline.seeds) if baseline else 0,
        **_estimate("difference", one.difference),
        "verdict": one.verdict,
        "versus": match and match.second,
        **_estimate("versus", asdict(match) if match else None),
        "versus_verdict": match and match.verdict,
        "steps": record.study["steps"],
        "seeds": record.study["seeds"],
        **record.cost(),
        "caveats": _caveats(one),
        "params": winner.searched if winner else {},
    }


def _estimate(name: str, found: dict[str, Any] | None) -> dict[str, Any]:
    low, high = (found and found["interval"]) or (None, None)
    return {f"{name}_mean": found and found["mean"], f"{name}_low": low, f"{name}_high": high}
