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
    """`random`, `numpy.random` and PyTorch's generators, with a separate state for one seed."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self._global_random = GlobalRandom(seed, "own code")
        self._torch = torch.Generator().manual_seed(seeding.derive(seed, "own code")).get_state()
        cards = range(torch.cuda.device_count() if device.type == "cuda" else 0)
        seeds = (seeding.derive(seed, "own code on a GPU", card) for card in cards)
        self._cuda = [torch.Generator(device).manual_seed(one).get_state() for one in seeds]

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        before = torch.get_rng_state()
        torch.set_rng_state(self._torch)
        cuda_before = _swap_cuda_states(self._cuda)
        try:
            with self._global_random.active():
                yield
        finally:
            self._torch = torch.get_rng_state()
            torch.set_rng_state(before)
            self._cuda = _swap_cuda_states(cuda_before)

    def state_dict(self) -> list[Any]:
        return [self._global_random.states, self._torch.numpy(), *(s.numpy() for s in self._cuda)]

    def load_state_dict(self, saved: list[Any]) -> None:
        """A card for which no state was saved, as after a move from a CPU, keeps its first."""
        self._global_random.states, self._torch = saved[0], torch.tensor(saved[1])
        for card, state in enumerate(saved[2:][: len(self._cuda)]):
            self._cuda[card] = torch.tensor(state)


def _swap_cuda_states(states: list[torch.Tensor]) -> list[torch.Tensor]:
    if not states:
        return []
    before = torch.cuda.get_rng_state_all()
    torch.cuda.set_rng_state_all(states)
    return before


def to_plain(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        place = {"on_gpu": True} if value.is_cuda else {}
        return {"tensor": value.detach().cpu().numpy().copy()} | place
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


def from_plain(value: Any, device: torch.device, like: Any = None) -> Any:
    """A tensor goes where its counterpart in `like` is, or else to `device` if it was on a GPU.

    Not every tensor belongs on the GPU: Adam's step counts and generators' states do not.
    """
    match value:
        case {"tensor": array}:
            home = device if value.get("on_gpu") else None
            return torch.tensor(array, device=like.device if torch.is_tensor(like) else home)
        case {"dict": pairs}:
            known = like if isinstance(like, Mapping) else {}
            items = {from_plain(key, device): item for key, item in pairs}
            return {key: from_plain(item, device, known.get(key)) for key, item in items.items()}
        case {"tuple": items}:
            return tuple(from_plain(items, device, like))
        case list():
            known = dict(enumerate(like)) if isinstance(like, list | tuple) else {}
            return [from_plain(item, device, known.get(at)) for at, item in enumerate(value)]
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
