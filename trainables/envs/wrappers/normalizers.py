"""The statistics of Gymnasium's `NormalizeObservation`, which belong to a policy's weights.

Where no wrapper above it changes observations, it is the `LAST`. A policy then does its work, and
so needs no environment of ours. Any other is frozen where it sits.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import wrappers
from gymnasium.wrappers.utils import RunningMeanStd

from trainables.common.data import Array, IncompatibleWeights
from trainables.envs.wrappers.layers import OF_COPIES, copies_have, layers_of
from trainables.envs.wrappers.preprocessing import FrameSkip

PREFIX = "normalizer."
LAST = f"{PREFIX}last"
NORMALIZERS = (wrappers.NormalizeObservation, wrappers.vector.NormalizeObservation)
LEAVE_OBSERVATIONS = (
    *(gym.RewardWrapper, gym.ActionWrapper, wrappers.NormalizeReward, FrameSkip),
    *(wrappers.TimeLimit, wrappers.RecordEpisodeStatistics),
    *(wrappers.OrderEnforcing, wrappers.PassiveEnvChecker),
    *(gym.vector.VectorRewardWrapper, gym.vector.VectorActionWrapper),
    *(wrappers.vector.NormalizeReward, wrappers.vector.RecordEpisodeStatistics),
)
ADOPTED_COUNT = 10_000.0  # what statistics that came with weights count for, beside new values

Statistics = Mapping[str, Array]
"""Named as among the weights, with a row for each seed. The outermost wrapper is number 0."""


class Moments(NamedTuple):
    mean: Array
    var: Array
    samples: float
    last_epsilon: float | None = None
    """The wrapper's own, if it is the last."""


def moments_of(env: Any) -> list[Moments]:
    found = []
    for layer in _normalizers(env):
        each = layer.get_attr("obs_rms") if isinstance(layer, OF_COPIES) else [layer.obs_rms]
        epsilon = layer.epsilon if _is_last(layer, env) else None
        found.append(_pooled([Moments(one.mean, one.var, one.count, epsilon) for one in each]))
    return found


def statistics_of(copies: Sequence[list[Moments]], seeds: int, last: bool) -> dict[str, Array]:
    """Of each seed's copies together. Without `last`, every wrapper is to be frozen in place."""
    share, statistics = len(copies) // seeds, dict[str, Array]()
    for number, layer in enumerate(zip(*copies, strict=False)):
        rows = [_pooled(layer[at : at + share]) for at in range(0, len(layer), share)]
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


def normalize(seen: Array, statistics: Statistics) -> Array:
    """The work of the last wrapper, on `[seed, lane, size]` observations."""
    if f"{LAST}.mean" not in statistics:
        return seen
    return np.asarray(
        (seen - statistics[f"{LAST}.mean"][:, None]) / statistics[f"{LAST}.std"][:, None]
    )


def load_statistics(env: Any, statistics: Statistics, frozen: bool) -> None:
    """One seed's. Unless `frozen`, they are a start for training, and left out if they misfit."""
    if not statistics:
        return
    layers, means = _normalizers(env), list[Array]()
    while (mean := statistics.get(f"{PREFIX}{len(means)}.mean")) is not None:
        means.append(mean[0])
    if [one.mean.shape for one in moments_of(env)] != [mean.shape for mean in means]:
        if frozen:
            raise IncompatibleWeights(
                "it was trained with a NormalizeObservation that the environment lacks"
            )
        return
    for number, (layer, mean) in enumerate(zip(layers, means, strict=True)):
        moments = Moments(mean, statistics[f"{PREFIX}{number}.var"][0], ADOPTED_COUNT)
        _set(layer, moments, frozen)
    if frozen and f"{LAST}.mean" in statistics:
        layers[0].observation = layers[0].observations = partial(np.array, dtype=np.float32)


def load_moments(env: Any, saved: Sequence[Sequence[Any]]) -> None:
    """From `moments_of`."""
    for layer, moments in zip(_normalizers(env), saved, strict=False):
        _set(layer, Moments(*moments), frozen=False)


def _normalizers(env: Any) -> list[Any]:
    """A vector environment stands for those of its copies."""
    return [
        layer
        for layer in layers_of(env)
        if isinstance(layer, NORMALIZERS)
        or (copies_have(layer, "obs_rms") and copies_have(layer, "update_running_mean"))
    ]


def _is_last(layer: Any, env: Any) -> bool:
    above = (layers := layers_of(env))[: layers.index(layer)]
    wrapping = (one for one in above if isinstance(one, gym.Wrapper | gym.vector.VectorWrapper))
    return (
        type(layer) in NORMALIZERS
        and all(isinstance(one, LEAVE_OBSERVATIONS) for one in wrapping)
        and layer.obs_rms.mean.shape == env.observation_space.shape
    )


def _set(layer: Any, moments: Moments, frozen: bool) -> None:
    def running() -> RunningMeanStd:
        one = RunningMeanStd()  # type: ignore[no-untyped-call]
        one.mean, one.var, one.count = (
            np.array(moments.mean),
            np.array(moments.var),
            moments.samples,
        )
        return one

    if isinstance(layer, OF_COPIES):
        layer.set_attr("obs_rms", [running() for _ in range(layer.num_envs)])
        if frozen:
            layer.set_attr("update_running_mean", False)
    else:
        layer.obs_rms = running()
        if frozen:
            layer.update_running_mean = False


def _pooled(each: Sequence[Moments]) -> Moments:
    means, variances, samples, _ = (np.array(part, float) for part in zip(*each, strict=True))
    mean = np.average(means, 0, samples)
    var = np.average(variances + np.square(means - mean), 0, samples)
    return Moments(np.asarray(mean), np.asarray(var), float(samples.sum()), each[0].last_epsilon)
