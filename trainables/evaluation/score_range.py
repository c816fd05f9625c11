"""The default `score_range` of a task: the returns that count as 0 and 1."""

from contextlib import closing

import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from trainables.common import seeding
from trainables.common.masks import random_allowed
from trainables.envs import make_envs
from trainables.envs.building.lookup import find_env
from trainables.envs.config import EnvConfig
from trainables.envs.masks import ActionMasks
from trainables.envs.state.global_random import GlobalRandom
from trainables.evaluation.playing import ENDLESS_EPISODE_STEPS

EPISODES = 10


def score_range(env: EnvConfig) -> tuple[float, float]:
    """From a random policy's return to Gymnasium's `reward_threshold`.

    Without a threshold, the width is estimated from the size of the rewards. The return would
    mislead where gains and losses cancel, or where a random policy's episodes end at once.
    """
    rewards, horizon = _random_rewards(env)
    low, solved = float(f"{rewards.sum() / EPISODES:.6g}"), _threshold(env)
    if solved is not None and solved > low:
        return low, solved
    absolute = np.abs(rewards).sum() / EPISODES
    survival = np.median(rewards) * horizon - low if horizon and np.median(rewards) > 0 else 0
    return low, low + (float(f"{max(absolute, survival):.6g}") or 1)


def is_estimated(env: EnvConfig, ends: tuple[float, float]) -> bool:
    """Whether `score_range` had no threshold for the upper end of this range."""
    return ends[1] != _threshold(env)


def _threshold(env: EnvConfig) -> float | None:
    source = find_env(env.id)
    solved = source.reward_threshold if isinstance(source, EnvSpec) else None
    return None if solved is None else float(solved)


def _random_rewards(env: EnvConfig) -> tuple[NDArray[np.float64], int | None]:
    """A random policy's rewards and the time limit. The seed is fixed, so all studies agree."""
    purpose, rewards = "score range", []
    copies = 1 if env.exclusive or env.sequential else EPISODES
    random, left = seeding.generator(0, purpose), np.full((1, copies), EPISODES // copies)
    with GlobalRandom(0, purpose).active(), closing(make_envs(env, [0], copies, purpose)) as envs:
        envs.reset()
        masks = ActionMasks(envs, envs.spaces, strict=False)
        size = envs.spaces.branches or envs.spaces.n_actions
        shape = (1, copies * envs.spaces.agents, *envs.spaces.action_shape)
        for _ in range((envs.horizon or ENDLESS_EPISODE_STEPS) * (EPISODES // copies)):
            if masks.current is not None:
                action = random_allowed(envs.spaces, random, masks.current)
            elif envs.spaces.discrete:
                action = random.integers(size, size=shape)
            else:
                action = random.uniform(-1, 1, shape)
            masks.follow(outcome := envs.step(action))
            step = outcome.scored
            rewards.append(step.reward[left > 0])
            left -= step.episode_over
            if left.max() <= 0:
                break
        return np.concatenate(rewards, dtype=np.float64), envs.horizon
