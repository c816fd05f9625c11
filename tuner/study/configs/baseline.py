"""The baseline: the study's fixed values, and given or default values for the searched ones."""

from collections.abc import Collection, Iterator
from typing import Any

from trainables.common.settings import SettingError
from tuner.space import space
from tuner.study.file.document import long_form

_NOT_GIVEN = object()
NEVER_LEFT_OUT = ("env", "params", "id", "kwargs", "wrappers")
SWITCHES = ("hindsight", "recurrent")  # sections that are off unless they are named


def nest(given: dict[str, Any]) -> dict[str, Any]:
    """A `baseline` section in the shape of the study. Bare keys belong to `params`."""
    nested: dict[str, Any] = {}
    for dotted, value in given.items():
        keys = dotted.split(".")
        for key in reversed(
            keys if keys[0] in ("algorithm", "env", "params") else ["params", *keys]
        ):
            value = {key: value}
        nested = _merge(nested, value)
    return nested


def baseline_values(
    tree: Any, given: Any, left_out: Collection[tuple[str, ...]], path: tuple[str, ...] = ()
) -> Any:
    """`tree` without distributions.

    A searched key that is not `given` keeps its default if its path is `left_out`, and otherwise
    takes the middle of its range.
    """
    if isinstance(tree, list) and isinstance(given, dict) and _goes_by_place(given, path):
        items = {str(index): item for index, item in enumerate(tree)}
        if given.keys() - items.keys():
            mend = f"Name an item by its place, from {'.'.join(path)}.0 on."
            raise SettingError(path, f"is a list of {len(tree)}. {mend}")
        return [
            baseline_values(item, given.get(place, _NOT_GIVEN), (), (*path, place))
            for place, item in items.items()
        ]
    if given is _NOT_GIVEN and isinstance(tree, dict):
        given = {}
    if not (isinstance(tree, dict) and isinstance(given, dict)):
        chosen = given is not _NOT_GIVEN and space.varies(tree)
        return given if chosen else space.realise(tree, {})
    values = {key: value for key, value in given.items() if key not in tree}
    for key, child in tree.items():
        if key in given or key in NEVER_LEFT_OUT or (*path, key) not in left_out:
            values[key] = baseline_values(child, given.get(key, _NOT_GIVEN), left_out, (*path, key))
            if child and values[key] == {} and key not in (*NEVER_LEFT_OUT, *SWITCHES):
                del values[key]  # an empty mapping would replace its default
    return values


def _goes_by_place(given: dict[str, Any], path: tuple[str, ...]) -> bool:
    """As --set spells it. Any other mapping replaces the list, but none can replace the tasks."""
    return path == ("env",) or all(str(key).isdigit() for key in given)


def unsearched(tree: Any, given: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """A warning for each `given` key that the study does not search."""
    for key, value in given.items():
        name, child = f"{prefix}{key}", tree.get(key, {})
        if isinstance(child, dict) and isinstance(value, dict):
            yield from unsearched(child, value, f"{name}.")
        elif key not in tree:
            yield f"The baseline sets {name}, which every other trial leaves at its default."
        elif not space.varies(child) and child != value:
            yield f"{name} is fixed, so the baseline's own value for it is not used."


def _merge(old: Any, new: Any, name: str = "") -> Any:
    if not isinstance(new, dict):
        return old | long_form(name, new) if isinstance(old, dict) else new
    old = old if isinstance(old, dict) else long_form(name, old)
    return old | {key: _merge(old.get(key), value, key) for key, value in new.items()}
