"""Reads what `import` is given: YAML or JSON, Zoo's saved `config.yml`, or a Python dictionary."""

import ast
import re
from pathlib import Path
from typing import Any

from trainables.common.settings import KeyPath
from tuner.core.errors import InputError
from tuner.exchange.common.literals import items_of, parse_python, value_of
from tuner.study.file.document import Document, overridden, read_limited
from tuner.study.file.parsing import MAX_DEPTH, Parsed, parse, refusal

ORDERED_DICT = "!!python/object/apply:collections.OrderedDict"
EXPECTED = "a W&B sweep, which has parameters, nor RL Zoo's entries, which have n_timesteps"


def read_source(path: Path) -> Document:
    source = read_limited(path)
    if path.suffix == ".py":
        return _from_python(path, source)
    if source.startswith(ORDERED_DICT.encode()):
        return _from_pairs(path, source.decode(errors="replace"))
    read = _parse_or_raise(path, source)
    if not isinstance(read.data, dict):
        raise InputError(f"{path}:1: is neither {EXPECTED}.")
    return overridden(path, read.data, (), read)


def _parse_or_raise(path: Path, source: bytes | str) -> Parsed:
    read = parse(source, str(path))
    if read.faults:
        raise refusal(str(path), read.faults)
    return read


def _from_pairs(path: Path, text: str) -> Document:
    """Zoo saves a run's settings as a tagged list of pairs. Without the tags it is plain YAML."""
    read = _parse_or_raise(path, re.sub(r"!!python/tuple\b", "", text.removeprefix(ORDERED_DICT)))
    match read.data:
        case [list(pairs)] if all(isinstance(one, list) and len(one) == 2 for one in pairs):
            places: dict[KeyPath, str] = {(): f"{path}:1"}
            for index, (key, _) in enumerate(pairs):
                places[str(key),] = f"{path}:{read.lines[0, index]}"
            return Document(path, {str(key): value for key, value in pairs}, places)
    raise InputError(f"{path}:1: is not a list of pairs, as RL Zoo writes. Remove the tag.")


def _from_python(path: Path, source: bytes) -> Document:
    """Finds the first dictionary literal that is a sweep or a table of Zoo's entries."""
    try:
        for node in ast.walk(parse_python(source, "exec")):
            items = dict(items_of(node) or ())
            inner = {key for value in items.values() for key, _ in items_of(value) or ()}
            is_sweep = "parameters" in items and items_of(items["parameters"])
            if isinstance(node, ast.expr) and (is_sweep or "n_timesteps" in inner):
                return Document(path, value_of(node), _places(path, node, ()))
    except SyntaxError as error:
        raise InputError(f"{path}:{error.lineno or 1}: is not Python: {error.msg}.") from None
    except (ValueError, RecursionError, MemoryError):
        raise InputError(f"{path}: is not Python, or is nested too deeply.") from None
    fix = "No code is run to build one. Save it with json.dump, and import that file."
    raise InputError(f"{path}:1: contains neither {EXPECTED}. {fix}")


def _places(path: Path, node: Any, at: KeyPath) -> dict[KeyPath, str]:
    places = {at: f"{path}:{node.lineno}"}
    if len(at) > MAX_DEPTH:
        raise InputError(f"{places[at]}: is nested deeper than {MAX_DEPTH} levels.")
    for key, value in items_of(node) or ():
        places |= _places(path, value, (*at, key))
    return places
