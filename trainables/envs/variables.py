"""`${NAME}` in `kwargs` stands for an environment variable, so that no secret is stored."""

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
MIN_LENGTH_WITHIN_A_WORD = 6  # a value such as 1 would garble every number


def expand(kwargs: dict[str, Any], path: KeyPath) -> dict[str, Any]:
    """A copy with the variables' values in it. `$${NAME}` is the text `${NAME}`."""

    def value(found: re.Match[str]) -> str:
        escaped, name = found.groups()
        if escaped:
            return found[0][1:]
        if name not in os.environ:
            message = f"the environment variable {name} is not set. Set it on each machine"
            raise SettingError(path, f"{message}, or write $${{{name}}} for the text itself.")
        return os.environ[name]

    return dict(_with_texts(kwargs, lambda text: VARIABLE.sub(value, text)))


def names(settings: Any) -> set[str]:
    """The variables that are named anywhere in a tree of JSON values."""
    found = VARIABLE.findall(json.dumps(settings, default=str))
    return {name for escaped, name in found if not escaped}


def redact(value: Any, settings: Any) -> Any:
    """A text or a tree, with the name in place of each variable that `settings` names."""
    spellings = {
        spelling: f"${{{name}}}"
        for name in names(settings)
        if (secret := os.environ.get(name, "").strip())
        for spelling in _spellings(secret)
    }
    if not spellings:
        return value
    pattern = "|".join(
        re.escape(one)
        if len(one) >= MIN_LENGTH_WITHIN_A_WORD
        else rf"(?<!\w){re.escape(one)}(?!\w)"
        for one in sorted(spellings, key=len, reverse=True)
    )
    return _with_texts(value, lambda text: re.sub(pattern, lambda at: spellings[at[0]], text))


@contextmanager
def redacting(settings: Any) -> Iterator[None]:
    """An error that quotes a value leaves its block as one that does not."""
    try:
        yield
    except Exception as error:
        told = "".join(traceback.format_exception(error)) if names(settings) else ""
        if redact(told, settings) == told:
            raise
        if isinstance(error, SettingError):
            raise SettingError(error.path, redact(error.message, settings)) from None
        hidden = RuntimeError(redact(f"{type(error).__name__}: {error}", settings))
        raise hidden.with_traceback(error.__traceback__) from None


def _spellings(secret: str) -> set[str]:
    """As errors quote it: plainly, as Python or JSON does, or in an address."""
    raw = os.fsencode(secret)
    quoted = (repr(secret)[1:-1], repr(raw)[2:-1], json.dumps(secret)[1:-1])
    return {secret, *quoted, quote(raw), quote(raw, safe=""), quote_plus(raw)}


def _with_texts(tree: Any, change: Callable[[str], str]) -> Any:
    if isinstance(tree, dict):
        return {key: _with_texts(value, change) for key, value in tree.items()}
    if isinstance(tree, list):
        return [_with_texts(item, change) for item in tree]
    return change(tree) if isinstance(tree, str) else tree
