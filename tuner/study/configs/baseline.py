"""The baseline: the study's fixed values, and given or default values for the searched ones."""

from collections.abc import Collection, Iterator
from typing import Any

from trainables.common.settings import SettingError
from tuner.space import space
from tuner.study.file.dotted_keys import long_form, nested

_NOT_GIVEN = object()
NEVER_LEFT_OUT = ("env", "params", "id", "kwargs", "wrappers")
SWITCHES = ("hindsight", "recurrent")  # sections that are off unless they are named


def nest(given: dict[str, Any], params: Any = None) -> dict[str, Any]:
    """A `baseline` section in the shape of the study. Bare keys belong to `params`.

    A key that the study's `params` have is taken whole, as a script's may be `env` or hold dots.
    """
    merged: dict[str, Any] = {}
    for key, value in given.items():
        is_bare = key.partition(".")[0] not in ("algorithm", "env", "params")
        if isinstance(params, dict) and (own := key.removeprefix("params.")) in params:
            merged = _merge(merged, {"params": {own: value}})
        else:
            merged = _merge(merged, nested(f"params.{key}" if is_bare else key, value))
    return merged


def baseline_values(
    tree: Any,
    given: Any,
    left_out: Collection[tuple[str, ...]],
    point: space.Point,
    path: tuple[str, ...] = (),
) -> Any:
    """`tree` without distributions.

    A searched key that is not `given` keeps its default if its path is `left_out`, and otherwise
    takes its value at `point`.
    """
    if isinstance(tree, list) and isinstance(given, dict) and _addresses_items(given, path):
        items = {str(index): item for index, item in enumerate(tree)}
        if given.keys() - items.keys():
            fix = f"Name an item by its index, from {'.'.join(path)}.0 on."
            raise SettingError(path, f"is a list of {len(tree)}. {fix}")
        return [
            baseline_values(item, given.get(index, _NOT_GIVEN), (), point, (*path, index))
            for index, item in items.items()
        ]
    if given is _NOT_GIVEN and isinstance(tree, dict):
        given = {}
    if not (isinstance(tree, dict) and isinstance(given, dict)):
        chosen = given is not _NOT_GIVEN and space.varies(tree)
        return given if chosen else space.realise(tree, point)
    values = {key: value for key, value in given.items() if key not in tree}
    for key, child in tree.items():
        if key in given or key in NEVER_LEFT_OUT or (*path, key) not in left_out:
            own = given.get(key, _NOT_GIVEN)
            values[key] = baseline_values(child, own, left_out, point, (*path, key))
            if child and values[key] == {} and key not in (*NEVER_LEFT_OUT, *SWITCHES):
                del values[key]  # an empty mapping would replace its default
    return values


def _addresses_items(given: dict[str, Any], path: tuple[str, ...]) -> bool:
    """Whether `given` sets list items by index. Otherwise it replaces the list, unless of tasks."""
    return path == ("env",) or all(str(key).isdigit() for key in given)


def unsearched_key_warnings(tree: Any, given: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """A warning for each `given` key that the study does not search."""
    for key, value in given.items():
        name, child = f"{prefix}{key}", tree.get(key, {})
        if isinstance(child, dict) and isinstance(value, dict):
            yield from unsearched_key_warnings(child, value, f"{name}.")
        elif key not in tree:
            yield f"The baseline sets {name}, which every other trial leaves at its default."
        elif not space.varies(child) and child != value:
            yield f"{name} is fixed, so the baseline's own value for it is not used."


def _merge(old: Any, new: Any, name: str = "") -> Any:
    if not isinstance(new, dict):
        return old | long_form(name, new) if isinstance(old, dict) else new
    old = old if isinstance(old, dict) else long_form(name, old)
    return old | {key: _merge(old.get(key), value, key) for key, value in new.items()}
