"""The description of each key of a study file."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from tuner.study.file.document import read_document


@cache
def descriptions() -> dict[str, Any]:
    return read_document(Path(__file__).with_suffix(".yaml")).data


def without_markup(markdown: str) -> str:
    return re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", markdown).replace("`", "")
