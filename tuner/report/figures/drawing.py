"""Draws the figures with matplotlib, one panel below the other."""

import io
import math
import textwrap
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle, groupby
from typing import Any, TypeVar

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from tuner.report.compare.formats import one_line
from tuner.report.figures.curves import CostPoint, CurvePoint
from tuner.report.figures.numbers import Numbers

# From Paul Tol's schemes for colour-blind readers, in an order that alternates dark and light.
# Dashes and markers differ as well, for grey print.
COLOURS = ("#004488", "#DDAA33", "#BB5566", "#000000", "#44AA99", "#882255", "#999999")
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (8, 2)))
MARKERS = "os^DvP"
STYLE: dict[Any, Any] = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#E6E6E6",
    "grid.linewidth": 0.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "legend.columnspacing": 1.2,
    "figure.constrained_layout.h_pad": 0.06,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # TrueType: many venues refuse the default, Type 3
    "svg.hashsalt": "rl-tuner",  # with no date, the same numbers give the same file
    "text.parse_math": False,  # a name may hold dollar signs
}
UNDATED: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
# In inches.
MIN_PANEL_WIDTH, MAX_PANEL_HEIGHT, AXIS_HEIGHT, ROW_HEIGHT = 1.6, 2.1, 0.45, 0.24
CHARACTER_WIDTH, LEGEND_HANDLE_WIDTH, LEGEND_ROW_HEIGHT = 0.062, 0.55, 0.16
MARKERS_ON_A_LINE, MAX_NAME = 6, 40
TICK_STEPS = (1, 2, 2.5, 5, 10)
Point = TypeVar("Point", CurvePoint, CostPoint)
Interval = tuple[str, str, float, float | None, float | None]
"""A row's text, the method whose style it has, its value, and the ends of its interval."""


def draw(numbers: Numbers, format: str, width: float) -> bytes:
    with style.context(["default", STYLE]):  # whatever the user's matplotlibrc says
        file = io.BytesIO()
        _Drawing(numbers, width).figure().savefig(file, format=format, metadata=UNDATED[format])
    return file.getvalue()


class _Drawing:
    def __init__(self, numbers: Numbers, width: float) -> None:
        self.numbers, self.width = numbers, width
        self.objectives = {one.task: one.outcome.objective_in_words for one in numbers.entries}
        methods = dict.fromkeys(one.method for one in numbers.entries)
        self.styles: dict[str, dict[str, Any]] = {
            method: {"color": colour, "linestyle": dashes, "marker": marker}
            for method, colour, dashes, marker in zip(
                methods, cycle(COLOURS), cycle(DASHES), cycle(MARKERS)
            )
        }
        self.panels: list[tuple[float, Callable[[SubFigure], None]]] = []
        """The height of each, and what draws it."""

    def figure(self) -> Figure:
        numbers = self.numbers
        self._add_legend({one.method for rows in (numbers.curves, numbers.cost) for one in rows})
        self._add_tasks(numbers.curves, self._curve, "environment steps", "{}")
        self._add_tasks(numbers.cost, self._stairs, "environment steps spent on tuning", "best {}")
        if numbers.iqm:
            task = numbers.scores[0].task
            score = self.objectives.get(task) if numbers.iqm[0].tasks == 1 else "normalised score"
            rows = [(_name(r.method, 22), r.method, r.iqm, r.low, r.high) for r in numbers.iqm]
            self._add_intervals(rows, f"IQM of {_name(score or 'score')}")
        rows = [
            (f"{_name(r.method, 22)}\nover {_name(r.over, 22)}", r.method, *r[2:5])
            for r in numbers.improvement
        ]
        self._add_intervals(rows, "probability of improvement", even=0.5)
        heights = [height for height, _ in self.panels]
        figure = Figure((self.width, sum(heights)), layout="constrained")
        places = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)
        for (_, fill), place in zip(self.panels, places.flat, strict=True):
            fill(place)
        return figure

    def _add_legend(self, drawn: set[str]) -> None:
        if not (methods := [method for method in self.styles if method in drawn]):
            return
        names = list(map(_name, methods))
        each = LEGEND_HANDLE_WIDTH + CHARACTER_WIDTH * max(map(len, names))
        columns = max(1, int(self.width // each))

        def fill(place: SubFigure) -> None:
            lines = [Line2D([], [], **self.styles[method]) for method in methods]
            place.legend(lines, names, loc="center", ncols=columns, borderpad=0)

        self.panels.append((LEGEND_ROW_HEIGHT * math.ceil(len(names) / columns) + 0.06, fill))

    def _add_tasks(
        self, points: list[Point], plot: Callable[[Axes, list[Point]], None], x: str, y: str
    ) -> None:
        """A small chart for each task."""
        if not (tasks := list(dict.fromkeys(point.task for point in points))):
            return
        rows = math.ceil(len(tasks) / max(1, self.width // MIN_PANEL_WIDTH))
        columns = math.ceil(len(tasks) / rows)
        each = self.width / columns
        height = min(0.4 * each + 0.75, MAX_PANEL_HEIGHT)

        def fill(place: SubFigure) -> None:
            grid = list(place.subplots(rows, columns, squeeze=False).flat)
            for axes in grid[len(tasks) :]:
                axes.remove()
            for index, (task, axes) in enumerate(zip(tasks, grid, strict=False)):
                plot(axes, [point for point in points if point.task == task])
                axes.set_title(textwrap.fill(_name(task, 80), int(0.75 * each / CHARACTER_WIDTH)))
                if index % columns == 0 or len({*self.objectives.values()}) > 1:
                    name = _name(y.format(self.objectives[task]), 2 * MAX_NAME)
                    axes.set_ylabel(textwrap.fill(name, int(0.9 * height / CHARACTER_WIDTH)))
                axes.set_xlim(left=0)
                axes.xaxis.set_major_locator(MaxNLocator(round(1.7 * each), steps=TICK_STEPS))
                axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            if len(tasks) == 1:
                grid[0].set_xlabel(x)
            else:
                place.supxlabel(x, fontsize="medium")

        self.panels.append((rows * height + 0.15, fill))

    def _curve(self, axes: Axes, points: list[CurvePoint]) -> None:
        for own in _grouped(points, lambda point: point.method):
            steps, look = [point.steps for point in own], self.styles[own[0].method]
            every = math.ceil(len(own) / MARKERS_ON_A_LINE)
            axes.plot(steps, [point.mean for point in own], markevery=every, **look)
            if own[0].seeds > 1:
                low, high = zip(*((point.low, point.high) for point in own), strict=True)
                axes.fill_between(steps, low, high, color=look["color"], alpha=0.18, linewidth=0)

    def _stairs(self, axes: Axes, points: list[CostPoint]) -> None:
        for own in _grouped(points, lambda point: point.study):
            best = [point.best for point in own]
            gains = [i for i, score in enumerate(best) if i == 0 or score != best[i - 1]]
            steps = [point.search_steps for point in own]
            axes.step(steps, best, where="post", markevery=gains, **self.styles[own[0].method])

    def _add_intervals(self, rows: Sequence[Interval], x: str, even: float | None = None) -> None:
        """`even` marks the value that means no difference, on an axis from 0 to 1."""

        def fill(place: SubFigure) -> None:
            axes = place.subplots()
            axes.use_sticky_edges = False  # or a bar would touch the edge
            for row, (_, method, value, low, high) in enumerate(rows):
                colour, marker = self.styles[method]["color"], self.styles[method]["marker"]
                if low is not None and high is not None:
                    axes.barh(row, high - low, 0.5, low, color=colour, alpha=0.35, linewidth=0)
                axes.plot(value, row, color=colour, marker=marker, markersize=4.5)
            axes.set_yticks(range(len(rows)), [row[0] for row in rows])
            axes.set(xlabel=x, ylim=(len(rows) - 0.4, -0.6))
            axes.tick_params("y", length=0, grid_linewidth=0)
            axes.spines["left"].set_visible(False)
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=TICK_STEPS))
            if even is not None:
                axes.axvline(even, color="black", linewidth=0.6, linestyle=":")
                axes.set_xlim(-0.03, 1.03)

        if rows:
            lines = 1 if even is None else 1.4
            self.panels.append((AXIS_HEIGHT + ROW_HEIGHT * (lines * len(rows) + 0.5), fill))


def _grouped(points: list[Point], key: Callable[[Point], str]) -> Iterable[list[Point]]:
    return (list(own) for _, own in groupby(points, key))


def _name(text: str, limit: int = MAX_NAME) -> str:
    """Shortens the middle, as names often differ only at their ends."""
    text, half = one_line(text), limit // 2
    return text if len(text) <= limit else f"{text[: half - 1]}…{text[-half:]}"
