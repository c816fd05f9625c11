"""Saves and loads the statistics of Gymnasium's `NormalizeObservation` with a policy's weights.

If no wrapper above it changes observations, it is the `LAST` one: the policy then normalises raw
observations itself, and needs no environment of ours. Any other is frozen in place.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import wrappers
from gymnasium.wrappers.utils import RunningMeanStd

from trainables.common.data import Array, IncompatibleWeights
from trainables.envs.wrappers.layers import GYM_VECTORS, layers_of, sub_envs_have
from trainables.envs.wrappers.preprocessing import FrameSkip

PREFIX = "normalizer."
LAST = f"{PREFIX}last"
NORMALIZERS = (wrappers.NormalizeObservation, wrappers.vector.NormalizeObservation)
KEEP_OBSERVATIONS = (
    *(gym.RewardWrapper, gym.ActionWrapper, wrappers.NormalizeReward, FrameSkip),
    *(wrappers.TimeLimit, wrappers.RecordEpisodeStatistics),
    *(wrappers.OrderEnforcing, wrappers.PassiveEnvChecker),
    *(gym.vector.VectorRewardWrapper, gym.vector.VectorActionWrapper),
    *(wrappers.vector.NormalizeReward, wrappers.vector.RecordEpisodeStatistics),
)
LOADED_COUNT = 10_000.0  # the sample count given to statistics that came with weights

Statistics = Mapping[str, Array]
"""Keyed as in a weights file, with a row for each seed. The outermost wrapper is number 0."""


class Moments(NamedTuple):
    mean: Array
    var: Array
    samples: float
    last_epsilon: float | None = None
    """The wrapper's epsilon, if it is the last wrapper."""


def moments_of(env: Any) -> list[Moments]:
    found = []
    for layer in _normalizers(env):
        parts = layer.get_attr("obs_rms") if isinstance(layer, GYM_VECTORS) else [layer.obs_rms]
        epsilon = layer.epsilon if _is_last(layer, env) else None
        found.append(_pool([Moments(rms.mean, rms.var, rms.count, epsilon) for rms in parts]))
    return found


def statistics_of(copies: Sequence[list[Moments]], seeds: int, last: bool) -> dict[str, Array]:
    """Pools the moments of each seed's copies. Without `last`, all wrappers stay in place."""
    per_seed, statistics = len(copies) // seeds, dict[str, Array]()
    for number, layer in enumerate(zip(*copies, strict=False)):
        rows = [_pool(layer[start : start + per_seed]) for start in range(0, len(layer), per_seed)]
        mean, var = np.array([row.mean for row in rows]), np.array([row.var for row in rows])
        statistics |= {f"{PREFIX}{number}.mean": mean, f"{PREFIX}{number}.var": var}
        if last and (epsilon := rows[0].last_epsilon):
            for name, values in (("mean", mean), ("std", np.sqrt(var + epsilon))):
                statistics[f"{LAST}.{name}"] = values.reshape(seeds, -1).astype(np.float32)
    return statistics


def from_weights(weights: Mapping[str, Array]) -> dict[str, Array]:
    return {name: rows for name, rows in weights.items() if name.startswith(PREFIX)}


def for_seed(statistics: Statistics, row: int) -> dict[str, Array]:
    return {name: rows[[row % len(rows)]] for name, rows in statistics.items()}


def normalize(observations: Array, statistics: Statistics) -> Array:
    """Does the last wrapper's normalisation, on `[seed, slot, size]` observations."""
    if f"{LAST}.mean" not in statistics:
        return observations
    mean, std = (statistics[f"{LAST}.{name}"][:, None] for name in ("mean", "std"))
    return np.asarray((observations - mean) / std)


def load_statistics(env: Any, statistics: Statistics, frozen: bool) -> None:
    """Sets one seed's statistics. Unless `frozen`, they are skipped if their shapes do not fit."""
    if not statistics:
        return
    layers, means = _normalizers(env), list[Array]()
    while (mean := statistics.get(f"{PREFIX}{len(means)}.mean")) is not None:
        means.append(mean[0])
    if [found.mean.shape for found in moments_of(env)] != [mean.shape for mean in means]:
        if frozen:
            raise IncompatibleWeights(
                "it was trained with a NormalizeObservation that the environment lacks"
            )
        return
    for number, (layer, mean) in enumerate(zip(layers, means, strict=True)):
        moments = Moments(mean, statistics[f"{PREFIX}{number}.var"][0], LOADED_COUNT)
        _set_moments(layer, moments, frozen)
    if frozen and f"{LAST}.mean" in statistics:
        layers[0].observation = layers[0].observations = partial(np.array, dtype=np.float32)


def load_moments(env: Any, saved: Sequence[Sequence[Any]]) -> None:
    for layer, moments in zip(_normalizers(env), saved, strict=False):
        _set_moments(layer, Moments(*moments), frozen=False)


def _normalizers(env: Any) -> list[Any]:
    """The normalising layers. A vector environment represents those of its sub-environments."""
    return [
        layer
        for layer in layers_of(env)
        if isinstance(layer, NORMALIZERS)
        or (sub_envs_have(layer, "obs_rms") and sub_envs_have(layer, "update_running_mean"))
    ]


def _is_last(layer: Any, env: Any) -> bool:
    above = (layers := layers_of(env))[: layers.index(layer)]
    outer = (item for item in above if isinstance(item, gym.Wrapper | gym.vector.VectorWrapper))
    return (
        type(layer) in NORMALIZERS
        and all(isinstance(item, KEEP_OBSERVATIONS) for item in outer)
        and layer.obs_rms.mean.shape == env.observation_space.shape
    )


def _set_moments(layer: Any, moments: Moments, frozen: bool) -> None:
    def running() -> RunningMeanStd:
        rms = RunningMeanStd()  # type: ignore[no-untyped-call]
        rms.mean, rms.var = np.array(moments.mean), np.array(moments.var)
        rms.count = moments.samples
        return rms

    is_vector = isinstance(layer, GYM_VECTORS)
    set_attr = layer.set_attr if is_vector else partial(setattr, layer)
    set_attr("obs_rms", [running() for _ in range(layer.num_envs)] if is_vector else running())
    if frozen:
        set_attr("update_running_mean", False)


def _pool(parts: Sequence[Moments]) -> Moments:
    means, variances, samples, _ = (np.array(part, float) for part in zip(*parts, strict=True))
    mean = np.average(means, 0, samples)
    var = np.average(variances + np.square(means - mean), 0, samples)
    return Moments(np.asarray(mean), np.asarray(var), float(samples.sum()), parts[0].last_epsilon)
