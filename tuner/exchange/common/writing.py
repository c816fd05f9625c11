"""Spells an imported study as a person would."""

from typing import Any

from ruamel.yaml.comments import CommentedMap

from tuner.results.files import to_yaml
from tuner.space.space import KINDS

FIRST = ("name", "algorithm", "env", "steps")
MAX_SHOWN = 120


def study_text(study: dict[str, Any]) -> str:
    keys = sorted(
        study, key=lambda key: FIRST.index(key) if key in FIRST else 9 + (key == "params")
    )
    return to_yaml({key: _styled(study[key], key == "algorithm") for key in keys})


def inline(value: Any) -> str:
    """As `--set` takes it."""
    text = to_yaml(_flowing({"v": value})).strip().removeprefix("{v: ").removesuffix("}")
    return text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}..."


def _styled(value: Any, spread: bool = False) -> Any:
    """A distribution takes one line."""
    if isinstance(value, list):
        return [_styled(item) for item in value]
    if not isinstance(value, dict):
        return str(value) if isinstance(value, str) else value
    inner = {key: _styled(item) for key, item in value.items()}
    return _flowing(inner) if value.keys() & set(KINDS) and not spread else inner


def _flowing(items: dict[str, Any]) -> Any:
    mapping = CommentedMap(items)
    mapping.fa.set_flow_style()
    return mapping
