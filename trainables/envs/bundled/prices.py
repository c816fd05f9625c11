"""Reads a `[day, asset]` table of prices from a CSV file, or generates one."""

import io
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from trainables.common.data import Array
from trainables.common.text import decode_text
from trainables.envs.bundled.dates import lines_by_date, looks_like_a_date

TIME_HEADINGS = ("year", "month", "day", "date", "(date|open|close)?.?time(.?stamp)?|unix|epoch")
"""The headings of numbers that order the rows, largest unit first."""
NOT_PRICES = re.compile("|".join(("", *TIME_HEADINGS, r"step|index|unnamed: \d+|.*volume.*")), re.I)
CLOSES = (r"adj(usted)?[ ._]*close", "close/last|close|schluss(kurs)?", "last|price|zuletzt")
"""The headings of an asset's closing price, best first."""
INTRADAY = r"(adj[ ._]*)?(open|high|low)|er\w+ffnung|hoch|tief"
DAYS, ASSETS, VOLATILITY, MOMENTUM = 5000, 3, 0.01, 0.5


def generated_prices() -> Array:
    """A fixed random walk without trend, in which half of each change carries into the next."""
    changes = np.random.default_rng(0).normal(0, VOLATILITY, (DAYS, ASSETS))
    for day in range(1, DAYS):
        changes[day] += MOMENTUM * changes[day - 1]
    return np.asarray(100 * np.exp(np.cumsum(changes - changes.mean(0), 0)))


def read_prices(path: Path, wanted: Sequence[str] | None = None) -> Array:
    """Returns the `wanted` columns, by default every asset, with the oldest row first."""
    if not path.expanduser().is_file():
        raise ValueError(f"there is no {path}. A path in kwargs starts at the working directory")
    return _parse(path, path.expanduser().read_bytes(), tuple(map(str, wanted or ()))).copy()


@lru_cache(maxsize=4)  # each evaluation builds the environment ten times
def _parse(path: Path, content: bytes, wanted: tuple[str, ...]) -> Array:
    cells, separator = _read_cells(path, content)
    numbers = _to_numbers(cells, separator)
    dated = cells.apply(lambda column: looks_like_a_date(column, numbers[column.name]))
    dated.iloc[0] &= (cells.iloc[0] != "").sum() > 1  # a title may contain a date
    dates = dated.sum().idxmax() if 2 * dated.sum().max() >= len(cells) else None
    first = _first_data_row(cells, numbers) if dates is None else int(dated[dates].argmax())
    rows = cells.iloc[first:]
    numbers = numbers.iloc[first:, numbers.columns != dates].dropna(axis=1, how="all")
    columns, headings = numbers.columns, _headings(cells.iloc[:first][numbers.columns])
    numbers = numbers.set_axis(headings, axis=1)
    if dates is None:
        keys = [key for unit in TIME_HEADINGS for key in headings if re.fullmatch(unit, key, re.I)]
        unique = keys and not numbers.duplicated(keys).any()
        lines = list(numbers.sort_values(keys).index if unique else numbers.index)
    elif (has_date := dated[dates].iloc[first:]).all():
        lines = lines_by_date(path, rows[dates], rows)
    else:
        fix = "Remove it, if it is a total or a note"
        raise ValueError(f"{path}:{has_date.idxmin()}: this row has no date. {fix}")
    if missing := [name for name in wanted if name not in headings]:
        raise ValueError(f"{path} has no prices under '{missing[0]}'. Use {', '.join(headings)}")
    if not (names := list(wanted) or _asset_headings(numbers)):
        raise ValueError(f"{path} has no column of prices. Give it one for each asset")
    table = numbers[names].to_numpy(float)
    for row, column in np.argwhere(~((table > 0) & np.isfinite(table))):
        line, name = rows.index[row], names[column]
        raise ValueError(
            f"{path}:{line}: '{rows[columns[headings.index(name)]][line]}' under {name} is no "
            "price above 0. Fix or remove that row, or name the other columns"
        )
    return np.ascontiguousarray(numbers.loc[lines, names], float)


def _read_cells(path: Path, content: bytes) -> tuple[pd.DataFrame, str]:
    """The non-empty rows as strings, indexed by line number, and the separator."""
    text = decode_text(content)
    if not (lines := [line.strip() for line in text.splitlines() if line.strip(",; \t")]):
        raise ValueError(f"{path} is empty or no text. Save it as CSV, with a column an asset")
    # Under a heading without a comma, the commas of 101,5 are decimal marks.
    above = list(takewhile(lambda line: not re.fullmatch(r"\d+,\d+", line), lines))
    default = ";" if 0 < len(above) < len(lines) and "," not in above[-1] else ","
    separator = next((s for s in ";\t" if 2 * sum(s in x for x in lines) > len(lines)), default)
    width = max(line.count(separator) for line in text.splitlines()) + 1
    cells = pd.read_csv(
        io.StringIO(text),
        sep=separator,
        names=range(1, width + 1),
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    ).map(str.strip)
    return cells.set_axis(cells.index + 1)[(cells != "").any(axis=1).to_numpy()], separator


def _to_numbers(cells: pd.DataFrame, separator: str) -> pd.DataFrame:
    """Parses with the decimal mark that reads more cells. Other cells become NaN."""

    def parse(column: "pd.Series[str]") -> "pd.Series[float]":
        column = column.str.strip("$€£¥ \xa0")
        grouped = column.str.fullmatch(r"[1-9]\d{0,2}(?:[, \xa0\u202f']\d{3})+(?:\.\d+)?")
        plain = column.mask(grouped, column.str.replace(r"[^\d.]", "", regex=True))
        return pd.to_numeric(plain.mask(plain.str.contains("^[+-]?[A-Za-z]")), errors="coerce")

    point = cells.apply(parse)
    comma = cells.map(lambda cell: cell.translate(str.maketrans(",.", ".,"))).apply(parse)
    # 1.085 and 1,085 read both ways. With semicolons, a tie goes to the comma if there is one.
    european = separator == ";" and any("," in cell for cell in cells.iloc[1:].to_numpy().flat)
    return comma if comma.count().sum() + european > point.count().sum() else point


def _first_data_row(cells: pd.DataFrame, numbers: pd.DataFrame) -> int:
    """For a file without dates: the first row with numbers, and no text in a numeric column."""
    numeric = numbers.notna().to_numpy()
    text = (cells != "").to_numpy() & ~numeric & (2 * numeric.sum(0) >= len(cells))
    return int((numeric.any(1) & ~text.any(1)).argmax())


def _headings(above: pd.DataFrame) -> list[str]:
    """Joins a heading of two rows, such as Close above a ticker, and numbers equal headings."""
    filled = (above != "").sum(axis=1)
    rows = above[filled == max(filled.max(), 1)].to_numpy(str)
    if not len(rows):
        return [f"column {number}" for number in above]
    depth = 1 if len(set(rows[-1])) == rows.shape[1] else 2
    names = [" ".join(parts).strip() for parts in rows[-depth:].T]
    return [f"{n} ({names[:i].count(n) + 1})" if n in names[:i] else n for i, n in enumerate(names)]


def _asset_headings(numbers: pd.DataFrame) -> list[str]:
    """The columns to trade. Of an asset's open, high, low and close, only the close is kept."""
    names = [name for name in map(str, numbers) if not NOT_PRICES.fullmatch(name)]
    if len(names) > 1 and set(numbers[names[0]] - np.arange(len(numbers))) in ({0}, {1}):
        del names[0]  # a row counter
    by_asset: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for name in names:
        for rank, field in enumerate((*CLOSES, INTRADAY)):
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
