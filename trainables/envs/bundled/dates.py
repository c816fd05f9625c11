"""Sorts the rows of a price table by date."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

YEAR = r"(?:19|20)\d\d"
DATE_AS_TEXT = rf"(?<!\d){YEAR}(?!\d)|\w[-./ ]+\w+[-./, ]+\d\d"
DATE_AS_NUMBER = rf"{YEAR}[01]\d[0-3]\d|[0-3]?\d[0-3]\d{YEAR}"
TIME_OF_DAY = r"\d\d?:\d\d(?::\d\d)?(?: ?[APap][Mm])?"
DAY_AND_MONTH_POSITIONS = ((1, 0), (0, 1), (2, 1))  # 12/31/24, 31/12/24 and 24/12/31
FIX = "Write the dates as 2024-01-31"


def looks_like_a_date(cells: "pd.Series[str]", numbers: "pd.Series[float]") -> "pd.Series[bool]":
    """Errs towards yes, so that dates which pandas cannot read are refused, not left unsorted."""
    return cells.str.fullmatch(DATE_AS_NUMBER) | (numbers.isna() & cells.str.contains(DATE_AS_TEXT))


def lines_by_date(path: Path, dates: "pd.Series[str]", rows: pd.DataFrame) -> list[int]:
    """The line numbers of `dates`, oldest first. `rows` may have a column for the time of day."""
    times = [column for _, column in rows.items() if column.str.fullmatch(TIME_OF_DAY).all()]
    readings = _parse_each_way(dates + " " + times[0] if times else dates)
    best = max(readings, key=pd.Series.count)
    for line in best.index[best.isna()]:
        raise ValueError(f"{path}:{line}: '{dates[line]}' cannot be read as a date. {FIX}")
    for line in best.index[best.duplicated()]:
        fix = "Give each date one row, and each asset a column"
        raise ValueError(f"{path}:{line}: '{dates[line]}' has a row already. {fix}")
    valid = [days for days in readings if days.notna().all()]
    ordered = [d for d in valid if d.is_monotonic_increasing or d.is_monotonic_decreasing]
    first, *others = (days.sort_values().index for days in ordered or valid)
    for line in (line for other in others for line in first[first != other]):
        raise ValueError(
            f"{path}:{line}: the order of the rows depends on which number of "
            f"'{dates[line]}' is the day. {FIX}"
        )
    return list(first)


def _parse_each_way(texts: "pd.Series[str]") -> list["pd.Series[pd.Timestamp]"]:
    """Parses the dates in each possible order of day, month and year. Misfits become NaT."""
    parse: Any = partial(pd.to_datetime, texts, format="mixed", utc=True, errors="coerce")
    fields = texts.str.extract(r"^(?:[^\W\d]+,? )?(\d\d?)[-./] ?(\d\d?)[-./] ?(\d+)").astype(float)
    if fields[0].isna().all():  # the year comes first, or the month is a word
        return [parse()]
    readings = []
    for day, month in DAY_AND_MONTH_POSITIONS:
        days = parse(dayfirst=day == 0, yearfirst=day == 2)
        # pandas silently tries another order when a date does not fit the one it was asked for.
        readings.append(days.where((days.dt.day == fields[day]) & (days.dt.month == fields[month])))
    return readings
