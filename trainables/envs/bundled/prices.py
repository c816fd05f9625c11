"""Tables of prices, `[day, asset]`: from a CSV file as spreadsheets save it, or generated."""

import csv
import io
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import takewhile
from pathlib import Path

import numpy as np

from trainables.data import Array

NOT_PRICES = re.compile(
    r"|date|(date)?time(stamp)?|day|step|index|year|month|unnamed: \d+|.*volume.*", re.IGNORECASE
)
DATE = re.compile(r"\d{1,4}([-./])\d\d?\1\d{1,4}|(\w+ \d\d?,|\d\d?[ -][^\W\d]+)[ -]\d\d")
DATE_ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y")
DATE_FORMS = (*DATE_ORDERS, *(order.replace("%Y", "%y") for order in DATE_ORDERS))
DAYS, ASSETS, DAILY_SPREAD, MOMENTUM = 5000, 3, 0.01, 0.5


def generated_prices() -> Array:
    """Always the same ones, with no trend. Half of each day's change carries into the next."""
    changes = np.random.default_rng(0).normal(0, DAILY_SPREAD, (DAYS, ASSETS))
    for day in range(1, DAYS):
        changes[day] += MOMENTUM * changes[day - 1]
    return np.asarray(100 * np.exp(np.cumsum(changes - changes.mean(0), 0)))


def read_prices(path: Path, wanted: Sequence[str] | None = None) -> Array:
    """By default of every column of numbers whose heading does not say that it is no price."""
    rows, mark = _rows(path)
    cells = np.array(list(rows.values()))
    numbers = np.vectorize(_number, [float])(cells, mark)
    dated = np.vectorize(lambda cell: bool(DATE.match(cell)))(cells)
    dated[0] &= (cells[0] != "").sum() > 1  # a title may be a date
    dates = int(dated.sum(0).argmax()) if 2 * dated.sum(0).max() >= len(cells) else None
    first = _first_day(cells, numbers) if dates is None else int(dated[:, dates].argmax())
    if dates is not None and not dated[first:, dates].all():
        line = list(rows)[first + int(dated[first:, dates].argmin())]
        raise ValueError(
            f"{path}:{line}: this row has no date. Remove it, if it is a total or a note"
        )
    places = np.flatnonzero(~np.isnan(numbers[first:]).all(0))
    by_name = dict(zip(_headings(cells[:first], places), places, strict=True))
    if missing := [name for name in wanted or () if str(name) not in by_name]:
        raise ValueError(f"{path} has no prices under '{missing[0]}'. Use {', '.join(by_name)}")
    assets = [name for name in by_name if not NOT_PRICES.fullmatch(name)]
    counted = numbers[first:, 0] - np.arange(len(cells) - first)
    if len(assets) > 1 and set(counted) in ({0}, {1}):  # the first column numbers the days
        assets = [name for name in assets if by_name[name]]
    names = [*map(str, wanted or ())] or assets
    if not names:
        raise ValueError(f"{path} has no column of prices. Give it one for each asset")
    chosen = [by_name[name] for name in names]
    table = numbers[first:, chosen]
    for row, column in np.argwhere(~((table > 0) & np.isfinite(table)))[:1]:
        line, cell = list(rows)[first + row], cells[first + row, chosen[column]]
        raise ValueError(
            f"{path}:{line}: '{cell}' under {names[column]} is no price above 0. "
            "Mend or remove that row, or name the other columns"
        )
    falling = dates is not None and _falling(cells[first:, dates])
    return np.asarray(table[::-1] if falling else table)


def _first_day(cells: Array, numbers: Array) -> int:
    """Without dates to go by: the first row with numbers, and no text where others have them."""
    numeric = ~np.isnan(numbers)
    text = (cells != "") & ~numeric & (2 * numeric.sum(0) >= len(cells))
    return int((numeric.any(1) & ~text.any(1)).argmax())


def _headings(above: Array, places: Array) -> list[str]:
    """A heading may take two rows, as Close and a ticker do. Equal ones are numbered."""
    filled = (above[:, places] != "").sum(1)
    rows = above[filled == filled.max()] if filled.any() else above[:0]
    rows = rows[-2 if len(set(rows[-1:, places].flat)) < len(places) else -1 :]
    names = [" ".join(rows[:, p]).strip() if len(rows) else f"column {p + 1}" for p in places]
    return [
        f"{name} ({names[:at].count(name) + 1})" if name in names[:at] else name
        for at, name in enumerate(names)
    ]


def _falling(dates: Array) -> bool:
    """Whether the newest row is first, in some form of date that all of them have."""
    spaced = [re.sub(r"[-./, ]+", " ", re.sub(r"[ T]\d+:.*", "", one)) for one in dates]
    for form in DATE_FORMS:
        with suppress(ValueError):
            days = [datetime.strptime(one, form) for one in spaced]
            if days[0] > days[-1] and days == sorted(days, reverse=True):
                return True
    return False


def _rows(path: Path) -> tuple[dict[int, list[str]], str]:
    """Those that are not empty, by line and all of one width, and the file's decimal mark."""
    if not path.expanduser().is_file():
        raise ValueError(f"there is no {path}. A path in kwargs starts at the working directory")
    content = path.expanduser().read_bytes()
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        text = content.decode("cp1252", "replace")
    delimiter = _delimiter([line for line in text.splitlines() if line.strip()])
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    numbered = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    rows = {line: row for line, row in numbered if any(row)}
    if not rows:
        raise ValueError(f"{path} is empty. Give it a column of prices for each asset")
    width = max(map(len, rows.values()))
    cells = [cell for row in rows.values() for cell in row]
    marks = ",." if delimiter == ";" else ".,"  # the first wins where both can read as much
    mark = max(marks, key=lambda mark: sum(np.isfinite([_number(cell, mark) for cell in cells])))
    if all(re.fullmatch(r"\d+\.\d{3}", cell) for cell in cells if _number(cell, ",") > 0):
        mark = "."  # were these thousands, some price would have a decimal comma or be below 1,000
    return {line: row + [""] * (width - len(row)) for line, row in rows.items()}, mark


def _delimiter(lines: list[str]) -> str:
    """Under a heading of one cell, the commas of 101,5 are decimal."""
    for one in ";\t":
        if 2 * sum(one in line for line in lines) > len(lines):
            return one
    above = list(takewhile(lambda line: not re.fullmatch(r"\d+,\d+", line.strip()), lines))
    return ";" if 0 < len(above) < len(lines) and "," not in above[-1] else ","


def _number(cell: str, mark: str) -> float:
    """NaN for what is none."""
    cell = cell.strip("$€£¥ \xa0")
    grouping = rf"[{',' if mark == '.' else '.'}\s']"
    whole = rf"[1-9]\d{{0,2}}({grouping}\d{{3}})+|\d+"
    if not re.fullmatch(rf"[+-]?({whole})([{mark}]\d+)?([eE][+-]?\d+)?", cell):
        return np.nan
    return float(re.sub(grouping, "", cell).replace(",", "."))
