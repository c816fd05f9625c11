"""Initialises a learner from saved weights, which may be from a task with other dimensions."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch
from pydantic import TypeAdapter

from trainables.algorithms import ALGORITHMS
from trainables.algorithms.base import Learner
from trainables.common.data import Array, Spaces
from trainables.common.settings import SettingError
from trainables.networks.convolutions import Convolutions
from trainables.networks.network import Network
from trainables.own.learner import OwnLearner
from trainables.training import migrations
from trainables.training.weights import Saved

KEY = ("start_from",)


def start_from(saved: Saved, learner: Learner[Any]) -> None:
    """Every seed takes the file's first row, so that it trains the same alone and in a batch."""
    if isinstance(learner, OwnLearner):
        learner.load_weights(own_state(saved, learner.params.name))
        return
    built = learner.params.networks(learner.task.spaces)
    networks = dict(zip(learner.networks, built, strict=False))
    for name, ranges in matches(saved, networks).items():
        rows = learner.state[name].view(len(learner.task.seeds), -1, networks[name].size)
        source = torch.tensor(saved.tensors[name][0])
        source = source.view(-1, _saved_networks(saved, networks)[name].size)
        for copy in range(rows.shape[1]):  # saved_layers may be more critics or fewer
            for into, out_of in ranges:
                rows[:, copy, into] = source[copy % len(source), out_of].to(rows.device)
        if (target := learner.state.get(f"{name}_target")) is not None:
            target.copy_(learner.state[name])
    learner.scaling.load_statistics(learner.state, saved.row(0))


def own_state(saved: Saved, algorithm: str) -> dict[str, Array]:
    if (found := saved.about.get("algorithm", "a built-in learner")) != algorithm:
        raise SettingError(KEY, f"these weights are of {found}, and only it can start from them.")
    return saved.row(0)


def matches(saved: Saved, networks: dict[str, Network]) -> dict[str, list[tuple[slice, slice]]]:
    """By network, the new and the saved slice of each layer with the same position and shape."""
    found = {}
    for name, network in _saved_networks(saved, networks).items():
        saved_layers = dict(_layers(network))
        shared = [(key, at) for key, at in _layers(networks[name]) if key in saved_layers]
        found[name] = [(at, saved_layers[key]) for key, at in shared]
    if not any(found.values()):
        raise SettingError(
            KEY,
            "no layer of these weights fits. Use their algorithm and net_arch, which for a task "
            "of other dimensions needs two layers or more"
            f"{'' if saved.about else ', and their task, as they do not say what it was'}.",
        )
    return found


def _saved_networks(saved: Saved, networks: dict[str, Network]) -> dict[str, Network]:
    if not (saved.about and networks.keys() & saved.tensors.keys()):
        return migrations.assumed_networks(saved.tensors, networks)
    kind = ALGORITHMS[saved.about["algorithm"]]
    spaces = TypeAdapter(Spaces).validate_python(saved.about["spaces"])
    built = kind.params_type.model_validate(saved.about["params"]).networks(spaces)
    return dict(zip(kind.networks, built, strict=False))


def _layers(network: Network) -> Iterator[tuple[tuple[Any, ...], slice]]:
    """Yields each layer's slice, keyed by its part of the network, kind, number and shapes."""
    counts, start = Counter[tuple[str, type]](), 0
    parts = {"encoder": network.encoder, "body": network.body[:-1], "head": network.body[-1:]}
    for part, layer in ((part, layer) for part, layers in parts.items() for layer in layers):
        shapes, convolves = [p.shape for p in layer.parameters], isinstance(layer, Convolutions)
        kind, together = (Convolutions, 2) if convolves else (type(layer), len(shapes) or 1)
        for first in range(0, len(shapes), together):
            group = tuple(shapes[first : first + together])
            size = sum(map(math.prod, group))
            counts[part, kind] += 1
            yield (part, kind, counts[part, kind], group), slice(start, start := start + size)
