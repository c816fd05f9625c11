"""Draws every trial's score against its steps.

python benchmarks/curves.py runs/pong docs/images/pong.png
"""

import sys
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from tuner.results.reader import read_record

STYLES: dict[str, dict[str, Any]] = {
    "winner": {"color": "#c1272d", "linewidth": 2.2, "zorder": 4},
    "baseline": {"color": "#222222", "linewidth": 1.4, "linestyle": "--", "zorder": 3},
    "completed": {"color": "#2a6fb0", "linewidth": 1.2, "zorder": 2},
    "pruned": {"color": "#a6a6a6", "linewidth": 1.0, "zorder": 1, "marker": "x", "markevery": [-1]},
}


def draw(folder: Path, picture: Path) -> None:
    record = read_record(folder)
    figure = Figure(figsize=(7.5, 4), dpi=110, layout="constrained")
    axes = figure.subplots()
    best, lines = record.best(), {}
    for trial in record.trials:
        kind = "baseline" if trial.origin == "baseline" else trial.state
        kind = "winner" if trial is best else kind
        points = [(steps / 1000, score) for steps, score in trial.curve if score is not None]
        if kind in STYLES and points:
            (lines[kind],) = axes.plot(*zip(*points, strict=True), **STYLES[kind])
    axes.set(xlabel="environment steps (thousands)", ylabel=record.objective.metric)
    axes.legend(lines.values(), lines.keys(), frameon=False)
    axes.grid(alpha=0.25)
    figure.savefig(picture)


if __name__ == "__main__":
    draw(Path(sys.argv[1]), Path(sys.argv[2]))
