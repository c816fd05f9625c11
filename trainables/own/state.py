"""Converts the state of a user's code to arrays and JSON, and isolates its random generators."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from trainables.common import archive, seeding
from trainables.common.data import Array, IncompatibleWeights
from trainables.envs.state.global_random import GlobalRandom

NAME, HEADER = "state", np.dtype("<u8")


class OwnRandom:
    """`random`, `numpy.random` and PyTorch's generator, with a separate state for one seed."""

    def __init__(self, seed: int) -> None:
        self._global_random = GlobalRandom(seed, "own code")
        self._torch = torch.Generator().manual_seed(seeding.derive(seed, "own code")).get_state()

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        before = torch.get_rng_state()
        torch.set_rng_state(self._torch)
        try:
            with self._global_random.active():
                yield
        finally:
            self._torch = torch.get_rng_state()
            torch.set_rng_state(before)

    def state_dict(self) -> list[Any]:
        return [self._global_random.states, self._torch.numpy()]

    def load_state_dict(self, saved: list[Any]) -> None:
        self._global_random.states, self._torch = saved[0], torch.tensor(saved[1])


def to_plain(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return {"tensor": value.detach().cpu().numpy().copy()}
    if isinstance(value, Mapping):
        return {"dict": [[to_plain(key), to_plain(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": [to_plain(item) for item in value]}
    if isinstance(value, list):
        return [to_plain(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray | str | int | float | None):
        return value
    raise TypeError(
        f"state_dict gave a {type(value).__name__}. It may hold tensors, arrays, numbers and text, "
        "in dicts, lists and tuples"
    )


def from_plain(value: Any) -> Any:
    match value:
        case {"tensor": array}:
            return torch.tensor(array)
        case {"dict": pairs}:
            return {from_plain(key): from_plain(item) for key, item in pairs}
        case {"tuple": items}:
            return tuple(map(from_plain, items))
        case list():
            return [from_plain(item) for item in value]
    return value


def to_weights(trees: Sequence[Any]) -> dict[str, torch.Tensor]:
    """A row of bytes for each seed: the length of its archive, and the archive."""
    packed = [np.array(len(one), HEADER).tobytes() + one for one in map(archive.pack, trees)]
    rows = [torch.frombuffer(bytearray(one), dtype=torch.uint8) for one in packed]
    return {NAME: torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)}


def from_weights(weights: Mapping[str, Array]) -> Any:
    """Unpacks the first seed's row of `to_weights`."""
    if NAME not in weights:
        raise IncompatibleWeights("its weights are those of a built-in learner")
    row = weights[NAME][0].tobytes()
    length = int(np.frombuffer(row, HEADER, 1)[0])
    return archive.unpack(row[HEADER.itemsize :][:length])
