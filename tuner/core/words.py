"""Formats numbers, settings, durations and commands for people to read."""

import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

OBJECTIVES = {
    "last_10_average_returns": "last-10 average",
    "eval_return": "greedy evaluation",
    "last_100_average_returns": "last-100 average",
    "area_under_curve": "area under the curve",
    "success_rate": "success rate",
}
SIZES = ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"))
# Control characters except newline and tab, bidirectional marks, and undecodable bytes.
NOT_TEXT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Escapes control characters, so that printing `text` cannot control the terminal."""
    return NOT_TEXT.sub(lambda found: ascii(found[0])[1:-1], text)


def visible_line(text: str) -> str:
    """Also escapes newlines and tabs, so that a user's value cannot fake a line of output."""
    return visible(text).replace("\n", "\\n").replace("\t", "\\t")


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:].rstrip('.')}."


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.4g}"


def interval(bounds: list[float]) -> str:
    return f"95% interval {' to '.join(map(number, bounds))}"


def setting(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.5g}" if 0.99 < value < 1 else f"{value:.3g}"
    if isinstance(value, list):
        return f"[{','.join(map(setting, value))}]"
    if isinstance(value, dict):
        return f"{{{settings(value)}}}"
    if value is None:
        return "default"
    return str(value).lower() if isinstance(value, bool) else str(value)


def settings(values: dict[str, Any]) -> str:
    return " ".join(f"{key}={setting(value)}" for key, value in values.items())


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02d}m"
    return f"{minutes}m{rest:02d}s" if minutes else f"{rest}s"


def size(count: int) -> str:
    unit, name = next((u, n) for u, n in SIZES if count >= u or n == "kB")
    return f"{count / unit:,.1f} {name}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def command(*arguments: object) -> str:
    """A command for the user to type next. It starts the program the way that this process did."""
    if Path(sys.argv[0]).name == "tuner":
        return " ".join([runnable(sys.argv[0]), *(shlex.quote(str(a)) for a in arguments)])
    return f"{runnable(sys.executable, 'python')} -m tuner {shlex.join(map(str, arguments))}"


def runnable(program: str | Path, alias: str | None = None) -> str:
    """A program's bare name if the PATH leads to it, otherwise its path."""
    path = Path(program).absolute()
    name = alias or path.name
    found = shutil.which(name)
    if found and Path(found).absolute().parent == path.parent:
        return name
    inside = path.is_relative_to(Path.cwd()) and path.parent != Path.cwd()
    return shlex.quote(str(path.relative_to(Path.cwd()) if inside else path))
