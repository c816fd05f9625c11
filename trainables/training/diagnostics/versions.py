"""Compares versions of a searched environment, by taking the same random actions in each."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, variance

import numpy as np

from trainables.common.data import Array
from trainables.common.forked import forked, set_timeout
from trainables.common.isolation import isolated
from trainables.envs.config import EnvConfig
from trainables.envs.state.global_random import seed_globals
from trainables.training.diagnostics.random_rollout import BUILD_SECONDS, Rollout, open_copy

MIN_EPISODES, MAX_EPISODES = 8, 100
MIN_STANDARD_ERRORS, MIN_RELATIVE_GAP = 6, 0.1  # for two mean returns to count as different


@isolated
def rewards_differ(versions: Sequence[EnvConfig]) -> bool:
    """Whether the same actions earn more in one version than in another."""

    def compare() -> Iterator[bool]:
        first, *others = (_roll_out(version, MAX_EPISODES) for version in versions)
        for differ in (_step_rewards_differ, _returns_differ):
            if any(differ(first, other) for other in others):
                yield not differ(first, _roll_out(versions[0], MAX_EPISODES))  # or it was noise

    return any(forked(compare(), BUILD_SECONDS))


@isolated
def only_observations_differ(versions: Sequence[EnvConfig], by_degree: bool) -> bool:
    """Whether all versions have the same task, and show it differently.

    An option that varies `by_degree`, such as noise, changes the task unless it only rescales.
    """

    def compare() -> Iterator[bool]:
        first, *others = rollouts = [_roll_out(version) for version in versions]
        steps = min(len(rollout.trace) for rollout in rollouts)
        outcomes = {tuple(step[1:] for step in rollout.trace[1:steps]) for rollout in rollouts}
        rewards, ends = np.transpose(next(iter(outcomes)))
        informative = len(set(rewards)) > 1 or len(set(np.diff(np.flatnonzero(ends)))) > 1
        shown_differently = any(first.first_difference(other) is not None for other in others)
        if len(outcomes) == 1 and informative and shown_differently:
            yield not by_degree or all(_is_rescaled(first, other, steps) for other in others)

    return any(forked(compare(), BUILD_SECONDS))


def _roll_out(version: EnvConfig, episodes: int = 0) -> Rollout:
    set_timeout(BUILD_SECONDS)
    seed_globals(0, "probe")
    with open_copy(version.model_copy(update={"processes": None})) as env:
        rollout = Rollout().start(env)
        rollout.finish(math.inf, episodes=episodes)
    return rollout


def _step_rewards_differ(a: Rollout, b: Rollout) -> bool:
    """Whether the first difference between two rollouts is in the reward alone."""
    step = a.first_difference(b)
    return step is not None and a.trace[step]._replace(reward=0) == b.trace[step]._replace(reward=0)


def _returns_differ(*rollouts: Rollout) -> bool:
    count = min(len(rollout.returns) for rollout in rollouts)
    if count < MIN_EPISODES:
        return False
    a, b = (rollout.returns[:count] for rollout in rollouts)
    gap, error = abs(fmean(a) - fmean(b)), math.sqrt((variance(a) + variance(b)) / count)
    return gap > max(MIN_STANDARD_ERRORS * error, MIN_RELATIVE_GAP * abs(fmean(a)))


def _is_rescaled(a: Rollout, b: Rollout, steps: int) -> bool:
    def standardized(rollout: Rollout) -> Array:
        vectors = np.array(rollout.vectors[:steps], float)
        return np.asarray((vectors - vectors.mean(0)) / np.maximum(vectors.std(0), 1e-12))

    return bool(a.vectors) and np.allclose(standardized(a), standardized(b), atol=1e-3)
