"""The description of each key of a study file."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from tuner.study.file.document import read_document


@cache
def descriptions() -> dict[str, Any]:
    return read_document(Path(__file__).with_suffix(".yaml")).data


def described_params(algorithm: object) -> dict[str, str]:
    """An algorithm's own section holds the keys that mean something else in it."""
    described: dict[str, str] = descriptions()["params"] | descriptions().get(str(algorithm), {})
    return described


def without_markup(markdown: str) -> str:
    return re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", markdown).replace("`", "")
