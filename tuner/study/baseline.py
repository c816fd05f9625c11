"""The baseline: the study's fixed values, and given or default values for the searched ones."""

from typing import Any

from tuner.study import space


def nest(given: dict[str, Any]) -> dict[str, Any]:
    """A `baseline` section in the shape of the study. Keys other than `env` belong to `params`."""
    nested: dict[str, Any] = {}
    for dotted, value in given.items():
        keys = dotted.split(".")
        for key in reversed(keys if keys[0] in ("env", "params") else ["params", *keys]):
            value = {key: value}
        nested = _merge(nested, value)
    return nested


def baseline_values(tree: Any, given: Any) -> Any:
    """`tree` without distributions. A searched key that is not `given` is left to its default."""
    if not isinstance(tree, dict):
        return given if space.is_searched(tree) else tree
    given = given if isinstance(given, dict) else {}
    values = {key: value for key, value in given.items() if key not in tree}
    for key, child in tree.items():
        if key in given or isinstance(child, dict) or not space.is_searched(child):
            values[key] = baseline_values(child, given.get(key))
        elif key in ("env", "id", "wrappers"):  # these have no default
            values[key] = space.realise(child, {})
    return values


def _merge(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merge(old.get(key), value) for key, value in new.items()}
