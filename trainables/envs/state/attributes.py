"""Python values as plain data and back, which unlike pickle can neither name nor run any code.

Numbers, text, arrays, generators and containers of them are made anew. An object is only ever
filled in where one already stands. Whatever holds state out of sight, as a simulator written in C
does, is `opaque`.
"""

import enum
import random
import types
import zlib
from collections import deque
from pathlib import PurePath
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

SCALARS = (type(None), bool, int, float, str)
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
SEQUENCES: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
BIT_GENERATORS = {
    name: getattr(np.random, name) for name in ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")
}
STATELESS = (
    *(type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.MethodType),
    *(np.dtype, np.ufunc, PurePath, range, EnvSpec),
)
PLAIN_NEW: Any = object.__new__  # a class with any other may have a part in C
MAX_DEPTH, MAX_ITEMS = 8, 50_000


class Capture:
    """One pass over some values. `opaque` then tells whether anything in them was out of sight."""

    def __init__(self, elsewhere: list[Any]) -> None:
        """Objects that are captured `elsewhere` are passed over."""
        self.opaque = False
        self._seen = {id(each) for each in elsewhere}
        self._room = MAX_ITEMS

    def __call__(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if kind in SCALARS:
            return value
        if kind is np.ndarray and value.dtype.kind in "biufcSU":
            return value.copy()
        if isinstance(value, np.generic) and value.dtype.kind in "biufcSU":
            return {"scalar": np.asarray(value)}
        if isinstance(value, GENERATORS) and kind is not random.SystemRandom:
            return _generator(value)
        if isinstance(value, enum.Enum):
            return {"member": value.name}
        if isinstance(value, STATELESS) or id(value) in self._seen:
            return {"same": None}
        if isinstance(value, gym.Space):
            return {"object": {"_np_random": self(vars(value).get("_np_random"))}}
        if depth < MAX_DEPTH and (captured := self._container(value, depth + 1)):
            return captured
        self.opaque = True
        return {"same": None}

    def _container(self, value: Any, depth: int) -> dict[str, Any] | None:
        kind = type(value)
        if kind in (*SEQUENCES.values(), deque) and self._has_room(value):
            items = sorted(value, key=repr) if kind in (set, frozenset) else value
            captured = {kind.__name__: [self(item, depth) for item in items]}
            return captured | ({"maxlen": value.maxlen} if kind is deque else {})
        if isinstance(value, dict) and self._has_room(value):
            return {"dict": [[self(k, depth), self(v, depth)] for k, v in value.items()]}
        plain = kind.__new__ is PLAIN_NEW and not getattr(kind, "__slots__", ())
        if plain and hasattr(value, "__dict__") and self._has_room(vars(value)):
            self._seen.add(id(value))
            before, self.opaque = self.opaque, False
            fields = {name: self(each, depth) for name, each in vars(value).items()}
            # What stands beside a connection, such as its port, belongs to this process.
            whole, self.opaque = not self.opaque, self.opaque or before
            return {"object": fields} if whole else None
        return None

    def _has_room(self, items: Any) -> bool:
        fits = len(items) <= self._room
        self._room -= len(items) * fits
        return fits


def _generator(value: Any) -> dict[str, Any]:
    if isinstance(value, np.random.Generator):
        return {"generator": value.bit_generator.state}
    if isinstance(value, np.random.RandomState):
        return {"legacy_generator": value.get_state(legacy=False)}
    return {"python_generator": value.getstate()}


def is_generator(saved: Any) -> bool:
    return isinstance(saved, dict) and any(key.endswith("generator") for key in saved)


def revived(saved: Any, current: Any) -> Any:
    """The value that was captured as `saved`, for the place where `current` now stands."""
    match saved:
        case np.ndarray():
            return saved.copy()
        case {"scalar": array}:
            return array[()]
        case {"generator": state}:
            if not isinstance(current, np.random.Generator):
                current = np.random.Generator(BIT_GENERATORS[state["bit_generator"]]())
            current.bit_generator.state = state
        case {"legacy_generator": state}:
            if not isinstance(current, np.random.RandomState):
                current = np.random.RandomState()
            current.set_state(state)
        case {"python_generator": [version, words, gauss]}:
            current = current if isinstance(current, random.Random) else random.Random()
            current.setstate((version, tuple(words), gauss))
        case {"member": name} if isinstance(current, enum.Enum):
            return type(current)[name]
        case {"object": fields} if hasattr(current, "__dict__"):
            if not isinstance(current, STATELESS):
                fill(current, fields)
        case {"dict": pairs}:
            return _mapping(pairs, current)
        case {"deque": items, "maxlen": maxlen}:
            return deque(_items(items, current), maxlen)
        case dict() if kinds := saved.keys() & SEQUENCES:
            (kind,) = kinds
            return SEQUENCES[kind](_items(saved[kind], current))
        case dict():
            pass
        case _:
            return saved
    return current


def fill(owner: Any, fields: dict[str, Any]) -> None:
    """What is right already stays as it is, and with it whatever it shares with other values."""
    own = vars(owner)
    for name, saved in fields.items():
        if name not in own or digest(Capture([owner])(own[name])) != digest(saved):
            own[name] = revived(saved, own.get(name))


def _items(saved: list[Any], current: Any) -> list[Any]:
    standing = iter(current if isinstance(current, list | tuple | deque) else ())
    return [revived(item, next(standing, None)) for item in saved]


def _mapping(pairs: list[Any], current: Any) -> dict[Any, Any]:
    standing = current if isinstance(current, dict) else {}
    fresh = standing.copy()  # keeps a defaultdict's factory
    fresh.clear()
    for saved_key, saved in pairs:
        key = revived(saved_key, None)
        fresh[key] = revived(saved, standing.get(key))
    return fresh


def digest(saved: Any, running: int = 0) -> int:
    if isinstance(saved, np.ndarray):
        kind = zlib.crc32(f"{saved.dtype}{saved.shape}".encode(), running)
        return zlib.crc32(saved.tobytes(), kind)
    if isinstance(saved, dict):
        saved = sorted(saved.items())
    if isinstance(saved, list | tuple):
        running = zlib.crc32(b"[%d" % len(saved), running)
        for item in saved:
            running = digest(item, running)
        return running
    return zlib.crc32(ascii(saved).encode(), running)
