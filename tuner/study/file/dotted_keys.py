"""Sets values in a study's data by dotted keys, such as `env.wrappers.0.id`."""

from typing import Any

from trainables.common.settings import KeyPath

# The sections whose short form is their `name`. That of any other is its `id`.
NAMED = ("search", "scheduler", "replay", "hindsight", "optimizer", "network", "pi", "qf")


def set_dotted(data: dict[str, Any], dotted: str, value: Any) -> KeyPath:
    """Creates the mappings on the way, and returns the path with list indices as integers.

    Raises `IndexError` for an item that a list does not have.
    """
    owner: Any = data
    path: list[Any] = []
    waiting = dotted.split(".")
    while waiting:
        if path:
            child = owner[path[-1]] if isinstance(owner, list) else owner.get(path[-1])
            if not isinstance(child, dict | list):
                child = owner[path[-1]] = long_form(path[-1], child)
            owner = child
        # A script's params may have dots in their own names.
        ends = range(len(waiting), 1, -1) if isinstance(owner, dict) else ()
        end = next((end for end in ends if ".".join(waiting[:end]) in owner), 1)
        key, waiting = ".".join(waiting[:end]), waiting[end:]
        if isinstance(owner, list) and not (key.isdecimal() and int(key) < len(owner)):
            raise IndexError(f"'{path[-1]}' is a list with no item '{key}'")
        path.append(int(key) if isinstance(owner, list) else key)
    owner[path[-1]] = value
    return tuple(path)


def nested(dotted: str, value: Any) -> dict[str, Any]:
    """`{"a": {"b": value}}` for the key `a.b`."""
    data: dict[str, Any] = {}
    set_dotted(data, dotted, value)
    return data


def keys_of(override: str) -> tuple[str, ...]:
    """The parts of the key in `a.b=value`."""
    return tuple(override.partition("=")[0].strip().split("."))


def long_form(key: str, value: Any) -> dict[str, Any]:
    """`env: CartPole-v1` as a mapping, so that `--set env.n_envs=4` keeps the id."""
    return {"name" if key in NAMED else "id": value} if isinstance(value, str) else {}
