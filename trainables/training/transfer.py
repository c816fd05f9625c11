"""Starts a learner from saved weights, of the same task or of one with other dimensions."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from pydantic import TypeAdapter

from trainables.algorithms import ALGORITHMS
from trainables.algorithms.base import Learner
from trainables.algorithms.scaling import Scaling
from trainables.common.data import Array, Spaces
from trainables.common.settings import SettingError
from trainables.common.weights import Saved, read_weights
from trainables.networks.convolutions import Convolutions
from trainables.networks.network import Network
from trainables.own.learner import OwnLearner

KEY = ("start_from",)
Shapes = tuple[tuple[int, ...], ...]


def start_from(file: str, learner: Learner[Any]) -> None:
    """Every seed takes the file's first, so that a seed trains the same alone and in a batch."""
    saved = read_weights(file, KEY)
    if isinstance(learner, OwnLearner):
        learner.load_weights(own_state(saved, learner.params.name))
        return
    ours = dict(zip(learner.networks, learner.params.networks(learner.task.spaces), strict=False))
    for name, ranges in matches(saved, ours).items():
        rows = learner.state[name].view(len(learner.task.seeds), -1, ours[name].size)
        source = torch.tensor(saved.tensors[name][0])
        source = source.view(-1, _theirs(saved, ours)[name].size)
        for copy in range(rows.shape[1]):  # there may be more critics or fewer
            for to, of in ranges:
                rows[:, copy, to] = source[copy % len(source), of].to(rows.device)
        if (target := learner.state.get(f"{name}_target")) is not None:
            target.copy_(learner.state[name])
    kept = {name: rows for name, rows in saved.row(0).items() if name in Scaling.kept}
    learner.scaling.adopt(learner.state, kept)


def own_state(saved: Saved, algorithm: str) -> dict[str, Array]:
    if (found := saved.about.get("algorithm", "one of our learners")) != algorithm:
        raise SettingError(KEY, f"these weights are of {found}, and only it can start from them.")
    return saved.row(0)


def matches(saved: Saved, ours: dict[str, Network]) -> dict[str, list[tuple[slice, slice]]]:
    """By network, where each layer that has the same place and shape lies in ours and in theirs."""
    found = {}
    for name, network in _theirs(saved, ours).items():
        there = dict(_layers(network))
        found[name] = [(at, there[key]) for key, at in _layers(ours[name]) if key in there]
    if not any(found.values()):
        raise SettingError(
            KEY,
            "no layer of these weights fits. Use their algorithm and net_arch, which for a task "
            "of other dimensions needs two layers or more"
            f"{'' if saved.about else ', and their task, as they do not say what it was'}.",
        )
    return found


def _theirs(saved: Saved, ours: dict[str, Network]) -> dict[str, Network]:
    """A file that does not say what it is of must be of these very networks."""
    shared = [name for name in ours if name in saved.tensors]
    if not (saved.about and shared):
        return {n: ours[n] for n in shared if saved.tensors[n].shape[1] % ours[n].size == 0}
    kind, told = ALGORITHMS[saved.about["algorithm"]], saved.about["spaces"]
    spaces = TypeAdapter(Spaces).validate_python(told)
    networks = kind.params_type.model_validate(saved.about["params"]).networks(spaces)
    return dict(zip(kind.networks, networks, strict=False))


def _layers(network: Network) -> Iterator[tuple[tuple[Any, ...], slice]]:
    """Each one's part of the network, its kind, its number among those, and its shapes."""
    seen, start = Counter[tuple[str, type]](), 0
    parts = {"encoder": network.encoder, "body": network.body[:-1], "head": network.body[-1:]}
    for part, layer in ((part, layer) for part, layers in parts.items() for layer in layers):
        shapes, convolves = [p.shape for p in layer.parameters], isinstance(layer, Convolutions)
        kind, together = (Convolutions, 2) if convolves else (type(layer), len(shapes) or 1)
        for first in range(0, len(shapes), together):
            own: Shapes = tuple(shapes[first : first + together])
            size = int(sum(np.prod(shape) for shape in own))
            seen[part, kind] += 1
            yield (part, kind, seen[part, kind], own), slice(start, start := start + size)
