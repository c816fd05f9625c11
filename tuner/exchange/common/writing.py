"""Formats an imported study as readable YAML."""

from typing import Any

from ruamel.yaml.comments import CommentedMap

from tuner.results.files import to_yaml
from tuner.space.space import KINDS

KEY_ORDER = {
    "name": -4,
    "algorithm": -3,
    "command": -3,
    "env": -2,
    "read": -2,
    "steps": -1,
    "params": 1,
}
MAX_SHOWN = 120


def study_text(study: dict[str, Any]) -> str:
    keys = sorted(study, key=lambda key: KEY_ORDER.get(key, 0))
    return to_yaml({key: _styled(study[key], key == "algorithm") for key in keys})


def inline(value: Any) -> str:
    """A value on one line, in the form that `--set` takes."""
    text = to_yaml(_flow_style({"v": value})).strip().removeprefix("{v: ").removesuffix("}")
    return text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}..."


def _styled(value: Any, block: bool = False) -> Any:
    """Puts each distribution on one line, except at the top level with `block`."""
    if isinstance(value, list):
        return [_styled(item) for item in value]
    if not isinstance(value, dict):
        return str(value) if isinstance(value, str) else value
    inner = {key: _styled(item) for key, item in value.items()}
    return _flow_style(inner) if value.keys() & set(KINDS) and not block else inner


def _flow_style(items: dict[str, Any]) -> Any:
    mapping = CommentedMap(items)
    mapping.fa.set_flow_style()
    return mapping
