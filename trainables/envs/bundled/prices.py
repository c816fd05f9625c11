"""Tables of prices, `[day, asset]`: from a CSV file as spreadsheets save it, or generated."""

import codecs
import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from trainables.data import Array

NOT_PRICES = re.compile(r"|date|time|timestamp|day|step|index|year|month|.*volume", re.IGNORECASE)
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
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
    numbers = {line: [_number(cell, mark) for cell in row] for line, row in rows.items()}
    numeric = ~np.isnan(np.array(list(numbers.values())))
    places = np.flatnonzero(2 * numeric.sum(0) >= len(rows))
    filled = 2 * numeric[:, places].sum(1) >= len(places)
    first = int(filled.argmax())
    lines, above = list(rows)[first:], list(rows.values())[:first]
    names = {place: above[-1][place] if above else f"column {place + 1}" for place in places}
    by_name = {name: place for place, name in names.items()}
    if missing := [name for name in wanted or () if name not in by_name]:
        raise ValueError(f"{path} has no prices under '{missing[0]}'. Use {', '.join(by_name)}")
    chosen = [by_name[name] for name in wanted or ()] or [
        place for place, name in names.items() if not NOT_PRICES.fullmatch(name)
    ]
    if not chosen:
        raise ValueError(f"{path} has no column of prices. Give it one for each asset")
    table = np.array([numbers[line] for line in lines])[:, chosen]
    for row, column in np.argwhere(~((table > 0) & np.isfinite(table)))[:1]:
        line, place = lines[row], chosen[column]
        cell = f"'{rows[line][place]}' under {names[place]}"
        raise ValueError(f"{path}:{line}: {cell} is no price above 0. Mend or remove that row")
    top, bottom = rows[lines[0]][0], rows[lines[-1]][0]
    return table[::-1] if ISO_DATE.match(top) and ISO_DATE.match(bottom) and top > bottom else table


def _rows(path: Path) -> tuple[dict[int, list[str]], str]:
    """Those that are not empty, by line and all of one width, and the file's decimal mark."""
    content = path.expanduser().read_bytes()
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", "replace")
    last = "".join(text.strip().splitlines()[-1:])
    delimiter = next((one for one in ";\t" if one in last), ",")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    numbered = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    rows = {line: row for line, row in numbered if any(row)}
    if not rows:
        raise ValueError(f"{path} is empty. Give it a column of prices for each asset")
    width = max(map(len, rows.values()))
    cells = [cell for row in rows.values() for cell in row]
    marks = ",." if delimiter == ";" else ".,"  # the first wins where both can read as much
    mark = max(marks, key=lambda mark: sum(np.isfinite([_number(cell, mark) for cell in cells])))
    return {line: row + [""] * (width - len(row)) for line, row in rows.items()}, mark


def _number(cell: str, mark: str) -> float:
    """NaN for what is none."""
    grouping = rf"[{',' if mark == '.' else '.'}\s']"
    whole = rf"[1-9]\d{{0,2}}({grouping}\d{{3}})+|\d+"
    if not re.fullmatch(rf"[+-]?({whole})([{mark}]\d+)?([eE][+-]?\d+)?", cell):
        return np.nan
    return float(re.sub(grouping, "", cell).replace(",", "."))
