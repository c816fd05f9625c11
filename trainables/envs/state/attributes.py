"""Converts attributes to plain data and back. Unlike pickle, loading can never run code.

Numbers, strings, arrays, random generators and containers of them are rebuilt. Other objects are
only updated in place, never created. State that cannot be read, as in a C simulator, is `opaque`.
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
PLAIN_NEW: Any = object.__new__  # a class with another `__new__` may keep state in C
MAX_DEPTH, MAX_ITEMS = 8, 50_000


class Capture:
    """Converts values to plain data. `opaque` is set once any of them had unreadable state."""

    def __init__(self, elsewhere: list[Any]) -> None:
        """Skips the objects that are captured `elsewhere`."""
        self.opaque = False
        self._seen = {id(item) for item in elsewhere}
        self._items_left = MAX_ITEMS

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

    def fields(self, attributes: dict[str, Any], depth: int = 0) -> dict[str, Any]:
        others = (name for name, value in attributes.items() if type(value) not in SCALARS)
        return attributes | {name: self(attributes[name], depth) for name in others}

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
            fields = self.fields(vars(value), depth)
            # The other fields of a connection, such as its port, only suit this process.
            readable, self.opaque = not self.opaque, self.opaque or before
            return {"object": fields} if readable else None
        return None

    def _has_room(self, items: Any) -> bool:
        fits = len(items) <= self._items_left
        self._items_left -= len(items) * fits
        return fits


def _generator(value: Any) -> dict[str, Any]:
    if isinstance(value, np.random.Generator):
        return {"generator": value.bit_generator.state}
    if isinstance(value, np.random.RandomState):
        return {"legacy_generator": value.get_state(legacy=False)}
    return {"python_generator": value.getstate()}


def is_generator(saved: Any) -> bool:
    return isinstance(saved, dict) and any(key.endswith("generator") for key in saved)


def rebuild(saved: Any, current: Any) -> Any:
    """Rebuilds a captured value, reusing the objects in `current`, which it is to replace."""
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
    """Sets the attributes that differ. Equal ones stay, so that shared references survive."""
    attributes = vars(owner)
    for name, saved in fields.items():
        if name not in attributes or digest(Capture([owner])(attributes[name])) != digest(saved):
            attributes[name] = rebuild(saved, attributes.get(name))


def _items(saved: list[Any], current: Any) -> list[Any]:
    existing = iter(current if isinstance(current, list | tuple | deque) else ())
    return [rebuild(item, next(existing, None)) for item in saved]


def _mapping(pairs: list[Any], current: Any) -> dict[Any, Any]:
    existing = current if isinstance(current, dict) else {}
    fresh = existing.copy()  # keeps a defaultdict's factory
    fresh.clear()
    for saved_key, saved in pairs:
        key = rebuild(saved_key, None)
        fresh[key] = rebuild(saved, existing.get(key))
    return fresh


def digest(saved: Any, running: int = 0) -> int:
    """A checksum of captured data."""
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
