"""Finds the dates in a table of text, and puts its rows in their order."""

import re
import warnings
from pathlib import Path

import pandas as pd

YEAR, MONTH, DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
THREE_NUMBERS = r"(\d{1,4})[-./] ?(\d\d?)[-./] ?(\d{1,4})"
YEAR_LAST = rf"^([0-3]?\d)([0-3]\d)({YEAR})$"
YEAR_MONTH_DAY = r"(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]"
DATE = "|".join(
    (
        r"\d{1,4}[-./] ?\d\d?[-./] ?\d\d?(?:\d\d)?(?![\d,.])",
        rf"{YEAR}{MONTH}{DAY}(?![\d,.])|[0-3]?\d[0-3]\d{YEAR}$",
        rf"{YEAR}[-/]{MONTH}$|{MONTH}[-/]{YEAR}$|{YEAR}-?Q[1-4]$",
        YEAR_MONTH_DAY,
        rf"[A-Za-z]{{3,9}}\.?[ -](?:\d\d?(?:st|nd|rd|th)?,? \d\d|{YEAR}$)",
        r"\d\d?(?:st|nd|rd|th|\.)?[ -]?[^\d\s,.-]{3,9}\.?[ -]?\d\d",
    )
)
WEEKDAY = r"(?:[A-Za-z]{3,9},? )?"
READINGS = ((False, False, 0), (True, False, 1), (False, True, 1))
"""For three numbers: whether the day is first, whether the year is, and where the month is."""
UNITS_OF_TIME = ("year", "month", "day", "date", "(date|open|close)?.?time(.?stamp)?|unix|epoch")
"""Headings of numbers that order the rows, the largest unit first."""
MEND = "Write the dates as 2024-01-31"


def is_a_date(cells: "pd.Series[str]") -> "pd.Series[bool]":
    return cells.str.match(f"{WEEKDAY}(?:{DATE})")


def in_order_of_dates(path: Path, dates: "pd.Series[str]", rows: pd.DataFrame) -> list[int]:
    """The lines of `dates`, oldest first. `rows` may have the time of day in a column."""
    texts = dates.str.replace(YEAR_LAST, r"\1/\2/\3", regex=True)
    texts = texts.str.replace(YEAR_MONTH_DAY, r"\1-\2-\3", regex=True)
    for _, column in rows.items():
        if column.str.fullmatch(r"\d\d?:\d\d(?::\d\d)?(?: ?[APap][Mm])?").all():
            texts = texts + " " + column
            break
    readings = _readings(texts)
    best = max(readings, key=pd.Series.count)
    for line in best.index[best.isna()]:
        raise ValueError(f"{path}:{line}: '{dates[line]}' cannot be read as a date. {MEND}")
    whole = [days for days in readings if days.notna().all()]
    tidy = [days for days in whole if days.is_monotonic_increasing or days.is_monotonic_decreasing]
    first, *others = (_oldest_first(days) for days in tidy or whole)
    for other in others:
        for line in (own for own, theirs in zip(first, other, strict=True) if own != theirs):
            raise ValueError(
                f"{path}:{line}: the order of the rows depends on which number of "
                f"'{dates[line]}' is the day. {MEND}"
            )
    repeated = (tidy or whole)[0].duplicated()
    named = rows.apply(lambda column: column.str.match(r"[^\W\d]").all() and column.nunique() > 1)
    if repeated.any() and (named.any() or not tidy):
        line = repeated.index[repeated][0]
        raise ValueError(
            f"{path}:{line}: '{dates[line]}' has a row already. "
            "Give each date one row, and each asset a column"
        )
    return first


def in_order_of_numbers(numbers: pd.DataFrame) -> list[int]:
    """By years, counts of days or Unix times, where the headings name some and no two are equal."""
    names = list(map(str, numbers))
    keys = [name for unit in UNITS_OF_TIME for name in names if re.fullmatch(unit, name, re.I)]
    if keys and not numbers.duplicated(keys).any():
        numbers = numbers.sort_values(keys)
    return list(numbers.index)


def _readings(texts: "pd.Series[str]") -> list["pd.Series[pd.Timestamp]"]:
    """The dates by each order of day, month and year. One that does not fit an order is NaT."""
    fields, readings = texts.str.extract(THREE_NUMBERS).astype(float), []
    plain = (fields[0].isna() | (fields[0] > 31)).all()  # a month in words, or the year in front
    for dayfirst, yearfirst, place in READINGS[-1:] if plain else READINGS:
        with warnings.catch_warnings(action="ignore"):
            days = pd.to_datetime(
                texts,
                format="mixed",
                dayfirst=dayfirst,
                yearfirst=yearfirst and bool(fields[0].notna().any()),
                utc=True,
                errors="coerce",
            )
        # Where a date does not fit the order that it is asked for, pandas tries another.
        misread = (
            (fields[place] > 12)
            | (yearfirst & (fields[2] > 31))
            | ((not yearfirst) & (fields[0] > 31))
        )
        readings.append(days.mask(misread))
    return readings


def _oldest_first(days: "pd.Series[pd.Timestamp]") -> list[int]:
    """Rows of one date keep the direction of the file."""
    newest_first = days.iloc[0] > days.iloc[-1]
    return list(days.iloc[:: -1 if newest_first else 1].sort_values(kind="stable").index)
