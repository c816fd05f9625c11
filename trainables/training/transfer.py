"""Initialises a learner from saved weights, which may be from a task with other dimensions."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from pydantic import TypeAdapter

from trainables.algorithms import ALGORITHMS
from trainables.algorithms.base import Learner
from trainables.algorithms.params import Params
from trainables.common.data import Array, Spaces
from trainables.common.settings import SettingError
from trainables.config import TrainingConfig
from trainables.networks.architecture import Architecture
from trainables.networks.convolutions import Convolutions
from trainables.own.learner import OwnLearner
from trainables.training import migrations
from trainables.training.weights import SavedWeights, read_weights

KEY = ("start_from",)
EXTRACTOR_KEYS = ("features_extractor_class", "features_extractor_kwargs")
SHAPE_KEYS = (
    *("net_arch", "network", "layer_norm", "conv_layers", "features_dim"),
    *("dueling", "noisy", "recurrent", "critic_action_layer"),
    *("share_features_extractor", "use_sde", *EXTRACTOR_KEYS),
)
FUNCTION_KEYS = ("activation_fn", "normalize_observations", "pixel_scale", "rescale_actions")
"""Params that change what the same weights compute."""


def start_from(saved: SavedWeights, learner: Learner[Any]) -> None:
    """Every seed takes the file's first row, so that it trains the same alone and in a batch."""
    if isinstance(learner, OwnLearner):
        learner.load_weights(own_state(saved, learner.params.name))
        return
    networks = _networks(type(learner), learner.params, learner.task.spaces)
    before = _saved_networks(saved, networks, learner.params, learner.task.spaces)
    for name, ranges in _matches(saved, before, networks).items():
        rows = learner.state[name].view(len(learner.task.seeds), -1, networks[name].size)
        source = torch.tensor(saved.tensors[name][0])
        source = source.view(-1, before[name].size)
        for copy in range(rows.shape[1]):  # the file may have more critics or fewer
            for into, out_of in ranges:
                rows[:, copy, into] = source[copy % len(source), out_of].to(rows.device)
        if (target := learner.state.get(f"{name}_target")) is not None:
            target.copy_(learner.state[name])
    learner.scaling.load_statistics(learner.state, saved.row(0))


def check(config: TrainingConfig, spaces: Spaces) -> str | None:
    """Raises `SettingError` if `start_from` gives nothing, and warns if it gives only a part."""
    if not config.start_from:
        return None
    saved = read_weights(config.start_from, KEY)
    if config.algorithm not in ALGORITHMS:
        own_state(saved, config.algorithm)
        return None
    networks = _networks(ALGORITHMS[config.algorithm], config.params, spaces)
    found = _matches(saved, _saved_networks(saved, networks, config.params, spaces), networks)
    afresh = []
    for name, network in networks.items():
        if missing := (total := len(list(_layers(network)))) - len(found.get(name, ())):
            afresh.append(f"{missing} of {total} in '{name}'")
    before, now = saved.about.get("params", {}), config.params.model_dump(mode="json")
    keys = (k for k in FUNCTION_KEYS + SHAPE_KEYS * bool(afresh) if k in now and k in before)
    changed = ", ".join(f"{k}: {json.dumps(before[k])}" for k in keys if before[k] != now[k])
    fix = f"They were trained with {changed}. To use them as they are, set the same in params."
    if not afresh:
        return f"The weights of start_from will act differently here. {fix}" if changed else None
    fix = fix if changed else "They are of another task or algorithm, so allow steps to relearn."
    layers = " and ".join(afresh)
    return f"Layers that do not fit the weights of start_from start afresh: {layers}. {fix}"


def own_state(saved: SavedWeights, algorithm: str) -> dict[str, Array]:
    if (found := saved.about.get("algorithm", "a built-in learner")) != algorithm:
        raise SettingError(KEY, f"these weights are of {found}, and only it can start from them.")
    return saved.row(0)


def _matches(
    saved: SavedWeights, before: dict[str, Architecture], networks: dict[str, Architecture]
) -> dict[str, list[tuple[slice, slice]]]:
    """By network, the new and the saved slice of each layer with the same position and shape."""
    found = {}
    for name, network in before.items():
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


def _saved_networks(
    saved: SavedWeights, networks: dict[str, Architecture], params: Params, spaces: Spaces
) -> dict[str, Architecture]:
    """It runs no code that only the file names, so an extractor must be the study's own."""
    if not (saved.about and networks.keys() & saved.tensors.keys()):
        return migrations.assumed_networks(saved.tensors, networks)
    kind = ALGORITHMS[saved.about["algorithm"]]
    its_params = kind.params_type.model_validate(saved.about["params"])
    its_spaces = TypeAdapter(Spaces).validate_python(saved.about["spaces"])
    if name := its_params.features_extractor_class:
        alike = all(getattr(params, key) == getattr(its_params, key) for key in EXTRACTOR_KEYS)
        if not (alike and its_spaces.observation_shape == spaces.observation_shape):
            kwargs = json.dumps(its_params.features_extractor_kwargs)
            cause = f"these weights are of the extractor {name}, with the kwargs {kwargs}"
            raise SettingError(KEY, f"{cause}. Use the same, on the same observations.")
    found = _networks(kind, its_params, replace(its_spaces, parts=spaces.parts))
    if name and any(saved.tensors[key].shape[1] % one.size for key, one in found.items()):
        raise SettingError(KEY, f"{name} has other layers than when these weights were trained.")
    return found


def _networks(kind: type[Learner[Any]], params: Params, spaces: Spaces) -> dict[str, Architecture]:
    return dict(zip(kind.networks, params.networks(spaces), strict=False))


def _layers(network: Architecture) -> Iterator[tuple[tuple[Any, ...], slice]]:
    """Yields each layer's slice, keyed by its part of the network, kind, number and shapes."""
    counts, start = Counter[tuple[str, type]](), 0
    for part, layer in (
        (part, layer) for part, layers in network.parts.items() for layer in layers
    ):
        shapes, convolves = [p.shape for p in layer.parameters], isinstance(layer, Convolutions)
        kind, together = (Convolutions, 2) if convolves else (type(layer), len(shapes) or 1)
        for first in range(0, len(shapes), together):
            group = tuple(shapes[first : first + together])
            size = sum(map(math.prod, group))
            counts[part, kind] += 1
            yield (part, kind, counts[part, kind], group), slice(start, start := start + size)
