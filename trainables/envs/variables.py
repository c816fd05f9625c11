"""Expands `${NAME}` in `kwargs` from environment variables, so that no secret is stored."""

import json
import os
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, quote_plus

from trainables.common.settings import KeyPath, SettingError

VARIABLE = re.compile(r"(\$?)\$\{([A-Za-z_]\w*)\}", re.ASCII)
MIN_SUBSTRING_LENGTH = 6  # shorter values are redacted as whole words, or "1" would garble numbers


def expand(kwargs: dict[str, Any], path: KeyPath) -> dict[str, Any]:
    """Returns a copy with the variables substituted. `$${NAME}` gives the literal `${NAME}`."""

    def value(found: re.Match[str]) -> str:
        escaped, name = found.groups()
        if escaped:
            return found[0][1:]
        if name not in os.environ:
            message = f"the environment variable {name} is not set. Set it on each machine"
            raise SettingError(path, f"{message}, or write $${{{name}}} for the text itself.")
        return os.environ[name]

    return dict(_map_strings(kwargs, lambda text: VARIABLE.sub(value, text)))


def names(settings: Any) -> set[str]:
    """The variables that are named anywhere in a tree of JSON values."""
    found = VARIABLE.findall(json.dumps(settings, default=str))
    return {name for escaped, name in found if not escaped}


def redact(value: Any, settings: Any) -> Any:
    """Replaces the value of each variable in `settings` by its name, in a string or a tree."""
    spellings = {
        spelling: f"${{{name}}}"
        for name in names(settings)
        if (secret := os.environ.get(name, "").strip())
        for spelling in _spellings(secret)
    }
    if not spellings:
        return value
    pattern = "|".join(
        re.escape(text) if len(text) >= MIN_SUBSTRING_LENGTH else rf"(?<!\w){re.escape(text)}(?!\w)"
        for text in sorted(spellings, key=len, reverse=True)
    )
    return _map_strings(value, lambda text: re.sub(pattern, lambda at: spellings[at[0]], text))


@contextmanager
def redacting(settings: Any) -> Iterator[None]:
    """Re-raises an error that quotes a variable's value with that value redacted."""
    try:
        yield
    except Exception as error:
        trace = "".join(traceback.format_exception(error)) if names(settings) else ""
        if redact(trace, settings) == trace:
            raise
        if isinstance(error, SettingError):
            raise SettingError(error.path, redact(error.message, settings)) from None
        redacted = RuntimeError(redact(f"{type(error).__name__}: {error}", settings))
        raise redacted.with_traceback(error.__traceback__) from None


def _spellings(secret: str) -> set[str]:
    """The ways an error may quote a value: as it is, as a Python or JSON literal, or in a URL."""
    raw = os.fsencode(secret)
    quoted = (repr(secret)[1:-1], repr(raw)[2:-1], json.dumps(secret)[1:-1])
    return {secret, *quoted, quote(raw), quote(raw, safe=""), quote_plus(raw)}


def _map_strings(tree: Any, change: Callable[[str], str]) -> Any:
    if isinstance(tree, dict):
        return {key: _map_strings(value, change) for key, value in tree.items()}
    if isinstance(tree, list):
        return [_map_strings(item, change) for item in tree]
    return change(tree) if isinstance(tree, str) else tree
