"""`algorithm` as a choice, in which each option may bring params of its own."""

from typing import Any

from trainables.algorithms import ALGORITHMS
from trainables.common.settings import KeyPath
from tuner.space import space, ties


def spelt_out(choice: space.Choice) -> space.Choice:
    """Every option as `{name, params}`, whether written `sac`, `{sac: {...}}` or `{name: sac}`."""
    return space.Choice(choice.label, [_option(option) for option in choice.options], choice.path)


def _option(option: Any) -> dict[str, Any]:
    if not isinstance(option, dict):
        option = {"name": option}
    elif len(option) == 1 and is_a_name(next(iter(option))):
        ((name, params),) = option.items()
        option = (
            {"name": name, **params}
            if isinstance(params, dict)
            else {"name": name, "params": params}
        )
    beside = {key: value for key, value in option.items() if key not in ("name", "params")}
    name, params = option.get("name"), option.get("params") or {}
    return {
        "name": _spelt(name),
        "params": beside | params if isinstance(params, dict) else params,
    }


def is_a_name(key: str) -> bool:
    return ":" in key or key.lower() in ALGORITHMS


def _spelt(name: Any) -> Any:
    return name.lower() if isinstance(name, str) and ":" not in name else name


def merged(values: dict[str, Any]) -> dict[str, Any]:
    """The keys of one training, from those of a point in the space."""
    plain: dict[str, Any] = ties.followed(_overlaid(values))
    return plain


def _overlaid(values: dict[str, Any]) -> dict[str, Any]:
    """`values` with the chosen option's params laid over the shared ones."""
    if not isinstance(chosen := values.get("algorithm"), dict):
        return values
    shared, own = values.get("params", {}), chosen["params"]
    both = isinstance(shared, dict) and isinstance(own, dict)
    params = shared | own if both else own if isinstance(shared, dict) else shared
    return values | {"algorithm": chosen["name"], "params": params}


def narrowed(tree: dict[str, Any], name: Any) -> dict[str, Any]:
    """The space of one algorithm: `name`, or the first option if that is None."""
    if not isinstance(choice := tree.get("algorithm"), space.Choice):
        return tree
    named = (o for o in choice.options if name is None or o["name"] == _spelt(name))
    return _overlaid(tree | {"algorithm": next(named, {"name": name, "params": {}})})


def place_of(tree: dict[str, Any], point: space.Point, path: KeyPath) -> KeyPath:
    """Where in the file a problem lies that training found at `path`, in the option at `point`."""
    if not isinstance(choice := tree.get("algorithm"), space.Choice):
        return path
    index = int(point.get(choice.label, 0))
    own = choice.options[index]["params"]
    if path[:1] == ("algorithm",):
        return ("algorithm", "choice", index)
    if path[:1] == ("params",) and path[1:] and isinstance(own, dict) and path[1] in own:
        return ("algorithm", "choice", index, *path)
    return path
