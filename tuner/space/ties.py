"""`same_as`: a key that follows the value drawn for another."""

from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter, ValidationError

from trainables.algorithms import ALGORITHMS
from trainables.common.settings import KeyPath, SettingError
from tuner.core.key_paths import dotted, first_key
from tuner.space.space import Choice, SameAs, ties

_ABSENT = object()


def resolve(values: dict[str, Any]) -> dict[str, Any]:
    """`values` with each tie replaced by its value. A tie to an omitted key is omitted too."""

    def plain(node: Any, path: KeyPath) -> Any:
        if isinstance(node, SameAs):
            value = plain(next(_nodes_at(values, node.key), _ABSENT), node.key)
            return value if value is _ABSENT or node.times == 1 else _scaled(value, node, path)
        if not isinstance(node, dict | list):
            return node
        items = node.items() if isinstance(node, dict) else enumerate(node)
        kept = {k: v for k, child in items if (v := plain(child, (*path, k))) is not _ABSENT}
        return kept if isinstance(node, dict) else list(kept.values())

    return dict(plain(values, ()))


def problems(tree: dict[str, Any]) -> Iterator[SettingError]:
    """An error for each tie that follows a missing key or is part of a cycle."""
    options = tree["algorithm"].options if "algorithm" in tree else []

    def targets(tie: SameAs) -> list[Any]:
        return [node for root in (tree, *options) for node in _nodes_at(root, tie.key)]

    for tie in ties(tree):
        reached = list(ties(targets(tie)))
        for other in reached:
            reached += [one for one in ties(targets(other)) if one not in reached]
        if not targets(tie):
            name = dotted(tie.key)
            yield SettingError(tie.path, f"follows {name}, which the study does not set. Add it.")
        elif tie in reached:
            yield SettingError(tie.path, "follows itself. Give one of the tied keys a value.")


def _nodes_at(node: Any, key: tuple[str, ...]) -> Iterator[Any]:
    """The nodes at `key`, within every option of each choice on the way."""
    if not key:
        yield node
    elif isinstance(node, Choice):
        for option in node.options:
            yield from _nodes_at(option, key)
    elif isinstance(node, dict):
        name, rest = first_key(node, key)
        yield from _nodes_at(node[name], rest) if name in node else ()
    elif isinstance(node, list) and key[0].isdecimal() and int(key[0]) < len(node):
        yield from _nodes_at(node[int(key[0])], key[1:])


def _scaled(value: Any, tie: SameAs, path: KeyPath) -> float:
    if type(value) not in (int, float):
        raise SettingError(tie.path, f"multiplies {value!r}, which is not a number. Remove times.")
    product: float = value * tie.times
    return round(product) if _is_whole(path, value) else product


def _is_whole(path: KeyPath, source: float) -> bool:
    """Whether the key needs an integer: by a built-in param's type, else by the followed value."""
    for kind in ALGORITHMS.values() if path[:-1] == ("params",) else ():
        if field := kind.params_type.model_fields.get(str(path[-1])):
            try:
                TypeAdapter(field.annotation or float).validate_python(0.5)
            except ValidationError:
                return True
            return False
    return isinstance(source, int)
