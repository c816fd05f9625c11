"""A study's `command`: splits it into arguments, and only then puts values in. No shell is used."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

Command = str | list[str]
RESERVED = ("seed", "steps", "dir")
KEY = r"[^\W\d][\w./-]*"
TOKEN = re.compile(
    r"(?P<escaped>\$)?\$\{(?P<variable>[A-Za-z_]\w*)\}|\{\{|\}\}"
    rf"|\{{(?P<key>{KEY})(?:\?(?P<flag>[^{{}}]*))?\}}"
)
CONTINUATION = re.compile(r"\\\n|(?<=\s)\\ ")  # YAML may have folded the line break to a space
MIN_WHOLE = 1000  # YAML reads 1e5 as a float, where a script usually wants an integer


def split(command: Command) -> list[str]:
    """Raises `ValueError` for an unclosed quote."""
    return shlex.split(CONTINUATION.sub(" ", command)) if isinstance(command, str) else command


def keys(command: Command) -> list[str]:
    """The names in its placeholders."""
    found = (token["key"] for word in split(command) for token in TOKEN.finditer(word))
    return list(dict.fromkeys(filter(None, found)))


def title(command: Command) -> str:
    """What runs, such as `train.py` or `rl_zoo3.train`."""
    words = split(command)
    scripts = (word for word in words[:4] if word.endswith((".py", ".sh", ".jl")))
    module = words[words.index("-m") + 1 :] if "-m" in words[:3] else []
    return Path(next(scripts, [*module, *words, ""][0])).name


def values_of(config: Mapping[str, Any], seed: int, folder: Path) -> dict[str, Any]:
    """The value for each placeholder of a run. Nested `params` have dotted keys too."""
    own = {"seed": seed, "steps": config["steps"], "dir": str(folder)}
    return dict(_flattened(config["params"])) | own


def fill(
    command: Command,
    values: Mapping[str, Any],
    variable: Callable[[str], str] = lambda name: os.environ[name],
) -> list[str]:
    """The arguments. A value is never split or searched for placeholders itself."""
    return [one for word in split(command) for one in _filled(word, values, variable)]


def for_a_shell(command: Command, values: Mapping[str, Any]) -> str:
    """Quoted, with each `${NAME}` left for the shell to expand."""

    def quoted(argument: str) -> str:
        parts = enumerate(argument.split("\0"))
        return "".join(f'"${{{p}}}"' if at % 2 else shlex.quote(p) for at, p in parts if p) or "''"

    return " ".join(map(quoted, fill(command, values, lambda name: f"\0{name}\0")))


def _filled(word: str, values: Mapping[str, Any], variable: Callable[[str], str]) -> Sequence[str]:
    def text(token: re.Match[str]) -> str:
        if token["variable"]:
            return token[0][1:] if token["escaped"] else variable(token["variable"])
        if not token["key"]:  # JSON may end in }}, but never holds {{
            return token[0][0] if "{{" in word else token[0]
        value = values[token["key"]]
        return _text(value) if token["flag"] is None else token["flag"] * bool(value)

    if (alone := TOKEN.fullmatch(word)) and alone["key"]:
        value = values[alone["key"]]
        if alone["flag"] is not None and not value:
            return []
        if alone["flag"] is None and isinstance(value, list):
            return [_text(item) for item in value]
    home, rest = (str(Path.home()), word[1:]) if word.startswith("~/") else ("", word)
    return [home + TOKEN.sub(text, rest)]


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) >= MIN_WHOLE:
        return str(int(value))
    if isinstance(value, float):  # argparse takes -1e-05 for an option, and PyYAML 1e-05 for text
        return format(Decimal(repr(value)), "f")
    if isinstance(value, list | dict):
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return str(value)


def _flattened(params: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in params.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        yield prefix + key, value
