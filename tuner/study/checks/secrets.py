"""Warns of a password or token that is written into `kwargs`, where the study would store it."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from trainables.envs import variables
from tuner.results.credentials import KEY, SETTING


def secret_warnings(data: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """A warning names the key, and never quotes the value."""
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from secret_warnings(value, (*path, str(key)))
    elif {"kwargs", "test_kwargs"}.intersection(path[:-1]) and _is_secret(path[-1], data):
        yield (
            f"{'.'.join(path)} looks like a secret, and is stored in the study's folder and its "
            "exports. Put it in an environment variable, and write ${NAME} in its place."
        )


def _is_secret(key: str, value: Any) -> bool:
    if variables.names(value) or os.path.exists(str(value)):  # noqa: PTH110 (Path may raise)
        return False
    last_word = re.split("[-_]", key)[-1]  # so that `sim_token` counts as `token`
    text = json.dumps({key: value, last_word: value}, default=str).encode()
    return bool(SETTING.search(text) or KEY.search(text))
