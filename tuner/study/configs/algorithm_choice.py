"""`algorithm` as a choice, in which each option may bring params of its own."""

from typing import Any

from trainables.common.settings import KeyPath, SettingError
from tuner.space import space, ties


def in_long_form(choice: space.Choice, problems: list[SettingError]) -> space.Choice:
    """`choice` with every option as `{name, params}`. Appends errors to `problems`."""
    options = []
    for index, given in enumerate(choice.options):
        option = given if isinstance(given, dict) else {"name": given}
        if unknown := sorted(option.keys() - {"name", "params"}):
            message = f"unknown key '{unknown[0]}'. Write {{name: sac, params: {{...}}}}."
            problems.append(SettingError(("algorithm", "choice", index), message))
        options.append({"name": _lower(option.get("name")), "params": option.get("params") or {}})
    return space.Choice(choice.label, options, choice.path)


def _lower(name: Any) -> Any:
    """Built-in names ignore case, and `module:attribute` does not."""
    return name.lower() if isinstance(name, str) and ":" not in name else name


def merged(values: dict[str, Any]) -> dict[str, Any]:
    """The training keys for a point's `values`: one algorithm, its params, and no ties."""
    return ties.resolve(_overlaid(values))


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
    named = (o for o in choice.options if name is None or o["name"] == _lower(name))
    return _overlaid(tree | {"algorithm": next(named, {"name": name, "params": {}})})


def path_in_file(tree: dict[str, Any], point: space.Point, path: KeyPath) -> KeyPath:
    """Translates a `path` in the configuration at `point` to its path in the study file."""
    if not isinstance(choice := tree.get("algorithm"), space.Choice):
        return path
    index = int(point.get(choice.label, 0))
    own = choice.options[index]["params"]
    if path[:1] == ("algorithm",):
        return ("algorithm", "choice", index)
    if path[:1] == ("params",) and path[1:] and isinstance(own, dict) and path[1] in own:
        return ("algorithm", "choice", index, *path)
    return path
