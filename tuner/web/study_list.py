"""The rows of the list of studies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from tuner.core.errors import TunerError
from tuner.report.analysis.outcome import Outcome
from tuner.results.trial_record import UNFINISHED
from tuner.web.studies import Study
from tuner.web.trial_table import sorted_by

SPARK_WIDTH, SPARK_HEIGHT = 90, 22
_rows: WeakKeyDictionary[Study, "Row"] = WeakKeyDictionary()


@dataclass(frozen=True)
class Row:
    name: str
    version: int = 0
    outcome: Outcome | None = None
    problem: str = ""
    """Why there is no `outcome`."""

    @cached_property
    def values(self) -> dict[str, Any]:
        """By the heading of each column that sorts."""
        if not (one := self.outcome):
            return {"study": self.name, "state": "damaged"}
        return {
            "study": self.name,
            "state": one.record.state,
            "algorithm": one.algorithm,
            "environment": one.env,
            "best score": one.score and one.score.mean,
            "trials": sum(trial.state not in UNFINISHED for trial in one.record.trials),
            "time": one.record.seconds,
            "updated": one.record.updated,
        }

    def sort_key(self, column: str) -> Any:
        """Scores go from worse to better, also where they are minimised."""
        value = self.values.get(column)
        if column == "best score" and self.outcome and value is not None:
            return self.outcome.record.objective.key(value)
        return value

    @cached_property
    def sparkline(self) -> str:
        """The best score after each completed trial, as the points of an SVG line."""
        best = [one for one in self.outcome.progress[1] if one is not None] if self.outcome else []
        if len(best) < 2:
            return ""
        low, high = min(best), max(best)
        columns = (best[round(x * (len(best) - 1) / SPARK_WIDTH)] for x in range(SPARK_WIDTH + 1))
        heights = ((high - score) / (high - low) if high > low else 0.5 for score in columns)
        return " ".join(f"{x},{SPARK_HEIGHT * y:.0f}" for x, y in enumerate(heights))


def row_of(study: Study) -> Row:
    """One study that cannot be read does not hide the others."""
    try:
        record, version = study.read()
    except (TunerError, OSError) as error:
        return Row(study.name, problem=str(error))
    if study not in _rows or _rows[study].version != version:
        _rows[study] = Row(study.name, version, Outcome(record))
    return _rows[study]


def listed(rows: Sequence[Row], query: Mapping[str, str]) -> list[Row]:
    """By default, the newest first."""

    def matches(row: Row) -> bool:
        text = " ".join(one for one in row.values.values() if isinstance(one, str)).casefold()
        return all(word in text for word in query.get("find", "").casefold().split())

    found = list(filter(matches, rows))
    found = sorted_by(lambda row: row.outcome and row.outcome.record.started, found, True)
    return sorted_by(lambda row: row.sort_key(query.get("sort", "")), found, "descending" in query)
