"""Reads a table of training runs, and places its configurations in the unit cube."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas

from trainables.common.data import Array

PREFIX = "hp_config."
SUFFIXES = (".csv.gz", ".csv")


@dataclass(frozen=True)
class Table:
    keys: list[str]
    switches: frozenset[str]
    """The keys that are 0 or 1. The others lie anywhere between."""
    places: Array
    """`[configuration, key]`"""
    curves: Array
    """`[configuration, seed, evaluation]`"""
    seconds: Array | None
    """Of each configuration's full run, if the table has timings."""


def tables_in(folder: Path) -> dict[str, Path]:
    found = ((path, suffix) for suffix in SUFFIXES for path in folder.glob(f"*{suffix}"))
    return dict(sorted((path.name.removesuffix(suffix), path) for path, suffix in found))


def read_table(path: Path) -> Table:
    rows = pandas.read_csv(path)
    index = ["run_id", "seed", "budget"]
    levels = [sorted(rows[name].unique()) for name in index]
    returns = rows.set_index(index)["performance"].reindex(pandas.MultiIndex.from_product(levels))
    curves = returns.fillna(returns.min()).to_numpy().reshape([len(level) for level in levels])
    configs = rows.groupby("run_id").first().filter(like=PREFIX)
    configs = configs.rename(columns=lambda name: name.removeprefix(PREFIX))
    switches = frozenset(key for key in configs.columns if configs[key].nunique() == 2)
    places = np.column_stack([_places(configs[key], key in switches) for key in configs.columns])
    seconds = None
    if "seconds" in rows:
        seconds = rows.groupby(index[:2])["seconds"].max().groupby("run_id").mean().to_numpy()
    return Table(list(configs.columns), switches, places, curves, seconds)


def _places(values: "pandas.Series[float]", is_switch: bool) -> Array:
    places = (
        values.rank(method="dense") - 1 if is_switch else (values.rank() - 0.5) / values.count()
    )
    return places.fillna(0.5).to_numpy(float)
