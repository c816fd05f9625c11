"""Tables of prices, `[day, asset]`: from a CSV file as spreadsheets save it, or generated."""

import io
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from trainables.common.data import Array
from trainables.envs.bundled.dates import (
    DATE,
    UNITS_OF_TIME,
    in_order_of_dates,
    in_order_of_numbers,
    is_a_date,
)

NOT_PRICES = re.compile("|".join(("", *UNITS_OF_TIME, r"step|index|unnamed: \d+|.*volume.*")), re.I)
CLOSES = (r"adj(usted)?[ ._]*close", "close/last|close|schluss(kurs)?", "last|price|zuletzt")
"""The headings of the price that stands for an asset's day, the best first."""
WITHIN_A_DAY = r"(adj[ ._]*)?(open|high|low)|er\w+ffnung|hoch|tief"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
DAYS, ASSETS, DAILY_SPREAD, MOMENTUM = 5000, 3, 0.01, 0.5


def generated_prices() -> Array:
    """Always the same ones, with no trend. Half of each day's change carries into the next."""
    changes = np.random.default_rng(0).normal(0, DAILY_SPREAD, (DAYS, ASSETS))
    for day in range(1, DAYS):
        changes[day] += MOMENTUM * changes[day - 1]
    return np.asarray(100 * np.exp(np.cumsum(changes - changes.mean(0), 0)))


def read_prices(path: Path, wanted: Sequence[str] | None = None) -> Array:
    """Oldest first. By default of every asset that the headings do not rule out."""
    if not path.expanduser().is_file():
        raise ValueError(f"there is no {path}. A path in kwargs starts at the working directory")
    return _prices(path, path.expanduser().read_bytes(), tuple(map(str, wanted or ()))).copy()


@lru_cache(maxsize=4)  # each evaluation builds the environment ten times
def _prices(path: Path, content: bytes, wanted: tuple[str, ...]) -> Array:
    cells, mark = _cells(path, content)
    numbers, dated = cells.map(_number, mark=mark), cells.apply(is_a_date)
    dated.iloc[0] &= (cells.iloc[0] != "").sum() > 1  # a title may be a date
    dates = dated.sum().idxmax() if 2 * dated.sum().max() >= len(cells) else None
    first = _first_day(cells, numbers) if dates is None else int(dated[dates].argmax())
    above, rows, numbers = cells.iloc[:first], cells.iloc[first:], numbers.iloc[first:]
    numbers = numbers.drop(columns=[] if dates is None else [dates]).dropna(axis=1, how="all")
    places = dict(zip(_headings(above, list(numbers)), numbers, strict=True))
    numbers = numbers.set_axis(list(places), axis=1)
    if dates is None:
        lines = in_order_of_numbers(numbers)
    elif (has_date := dated[dates].iloc[first:]).all():
        lines = in_order_of_dates(path, rows[dates], rows.drop(columns=dates))
    else:
        mend = "Remove it, if it is a total or a note"
        raise ValueError(f"{path}:{has_date.idxmin()}: this row has no date. {mend}")
    if missing := [name for name in wanted if name not in places]:
        raise ValueError(f"{path} has no prices under '{missing[0]}'. Use {', '.join(places)}")
    if not (names := list(wanted) or _assets(numbers)):
        raise ValueError(f"{path} has no column of prices. Give it one for each asset")
    table = numbers[names].to_numpy(float)
    for row, column in np.argwhere(~((table > 0) & np.isfinite(table)))[:1]:
        line, name = rows.index[row], names[column]
        raise ValueError(
            f"{path}:{line}: '{rows[places[name]][line]}' under {name} is no price above 0. "
            "Mend or remove that row, or name the other columns"
        )
    return np.ascontiguousarray(numbers.loc[lines, names], float)


def _assets(numbers: pd.DataFrame) -> list[str]:
    """An asset that has its open, high or low beside its close is traded at the close."""
    names = [name for name in map(str, numbers) if not NOT_PRICES.fullmatch(name)]
    if len(names) > 1 and set(numbers[names[0]] - np.arange(len(numbers))) in ({0}, {1}):
        del names[0]  # it numbers the days
    by_asset: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for name in names:
        for rank, field in enumerate((*CLOSES, WITHIN_A_DAY)):
            if (rest := re.sub(rf"(?i)(?<![a-z])({field})(?![a-z])", "", name, count=1)) != name:
                by_asset[re.sub(r"[\W_]+", "", rest)].append((rank, name))
                break
    for asset, fields in by_asset.items():
        (rank, close), *others = sorted(fields)
        if others and rank < len(CLOSES):
            if not asset:  # the file is about one asset, and may hold its dividends and the like
                return [close]
            names = [name for name in names if name not in (other for _, other in others)]
    return names


def _first_day(cells: pd.DataFrame, numbers: pd.DataFrame) -> int:
    """Without dates to go by: the first row with numbers, and no text where others have them."""
    numeric = numbers.notna().to_numpy()
    text = (cells != "").to_numpy() & ~numeric & (2 * numeric.sum(0) >= len(cells))
    return int((numeric.any(1) & ~text.any(1)).argmax())


def _headings(above: pd.DataFrame, places: list[Hashable]) -> list[str]:
    """A heading may take two rows, as Close and a ticker do. Equal ones are numbered."""
    rows = above[places].to_numpy(str)
    filled = (rows != "").sum(1)
    rows = rows[filled == filled.max()] if filled.any() else rows[:0]
    rows = rows[-2 if len(set(rows[-1:].flat)) < len(places) else -1 :]
    names = [" ".join(own).strip() for own in rows.T]
    names = names if len(rows) else [f"column {place}" for place in places]
    return [
        f"{name} ({names[:at].count(name) + 1})" if name in names[:at] else name
        for at, name in enumerate(names)
    ]


def _cells(path: Path, content: bytes) -> tuple[pd.DataFrame, str]:
    """The rows that are not empty, numbered from 1 as the columns are, and the decimal mark."""
    text = str(from_bytes(content, cp_isolation=ENCODINGS, threshold=1).best() or "")
    if not (lines := [line for line in text.splitlines() if line.strip()]):
        raise ValueError(f"{path} is empty or no text. Save it as CSV, with a column an asset")
    delimiter = _delimiter(lines)
    columns = range(1, max(line.count(delimiter) for line in lines) + 2)
    cells = pd.read_csv(
        io.StringIO(text),
        sep=delimiter,
        names=list(columns),
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    ).map(str.strip)
    cells = cells.set_axis(cells.index + 1)[(cells != "").any(axis=1).to_numpy()]
    if cells.empty:
        raise ValueError(f"{path} is empty. Give it a column of prices for each asset")
    marks = ",." if delimiter == ";" else ".,"  # the first wins where both can read as much
    mark = max(marks, key=lambda mark: cells.map(_number, mark=mark).count().sum())
    numeric = (cell for cell in cells.to_numpy().flat if _number(cell, ",") > 0)
    if all(re.fullmatch(r"\d+\.\d{3}", cell) or re.fullmatch(DATE, cell) for cell in numeric):
        mark = "."  # were these thousands, some price would have a decimal comma or be below 1,000
    return cells, mark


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
