"""The files of a study's `command` that can be known without running it."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from trainables.common import command_line, file_use
from tuner.results.version import absolute
from tuner.space.space import walk

ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")


def command_paths(study: dict[str, Any], folder: Path) -> dict[Path, bool]:
    """The files and folders that the arguments name, and whether by an absolute path."""
    paths = {}
    for text in _texts(study):
        name = os.path.expanduser(text)  # noqa: PTH111, never raises
        if name.strip("./") and os.access(path := absolute(folder, name), os.R_OK):
            markers = (path.parent.with_name(one) for one in ENVIRONMENT_MARKERS)
            is_installed = path.parent.name == "bin" and any(one.exists() for one in markers)
            if file_use.is_user_file(str(path.resolve())) and not is_installed:
                paths[path] = name.startswith("/")
    return paths


def command_modules(study: dict[str, Any], folder: Path, scripts: Iterable[Path]) -> list[Path]:
    """The Python files that the arguments name as modules, and all that those and `scripts` import.

    A package counts as a whole.
    """
    found = [path for path in scripts if path.suffix == ".py"]
    homes = dict.fromkeys([folder, *(script.parent for script in found)])
    waiting, seen = [*_texts(study), *(name for one in found for name in _imports(one))], set()
    for name in waiting:
        if (top := re.split("[.:]", name)[0]).isidentifier() and top not in seen:
            seen.add(top)
            for home in homes:
                is_package = name != top or (home / top / "__init__.py").is_file()
                inner = sorted((home / top).rglob("*.py")) if is_package else []
                for path in (*home.glob(f"{top}.py"), *inner):
                    if file_use.is_user_file(str(path)) and path not in found:
                        found.append(path)
                        waiting += _imports(path)
    return found


def _texts(study: dict[str, Any]) -> Iterator[str]:
    """Each argument and text value, and what follows `=` in it."""
    values = (node for key in ("params", "baseline") for node in walk(study.get(key)))
    for text in (*command_line.split(study["command"]), *values):
        if isinstance(text, str) and 0 < len(text) < 250:
            yield from dict.fromkeys((text, text.partition("=")[2] or text))


def _imports(module: Path) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(module.read_bytes())))
    except (OSError, SyntaxError, ValueError):
        return []
    names = [one.name for node in nodes if isinstance(node, ast.Import) for one in node.names]
    return names + [f"{n.module}." for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
