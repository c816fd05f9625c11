"""The returns that count as 0 and 1 for a task whose study does not say."""

from contextlib import closing

import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from trainables.common import seeding
from trainables.envs import make_envs
from trainables.envs.building.lookup import find_env
from trainables.envs.config import EnvConfig
from trainables.envs.state.global_random import GlobalRandom
from trainables.evaluation.playing import ENDLESS_EPISODE_STEPS

EPISODES = 10


def score_range(env: EnvConfig) -> tuple[float, float]:
    """From a random policy's return to the one that Gymnasium calls solved.

    Where it names none, the width is a guess from the size of the rewards. The return itself says
    nothing of that where gains and losses cancel, or where a random policy falls over at once.
    """
    rewards, horizon = _random_rewards(env)
    low, solved = float(f"{rewards.sum() / EPISODES:.6g}"), _threshold(env)
    if solved is not None and solved > low:
        return low, solved
    at_stake = np.abs(rewards).sum() / EPISODES
    for_lasting = np.median(rewards) * horizon - low if horizon and np.median(rewards) > 0 else 0
    return low, low + (float(f"{max(at_stake, for_lasting):.6g}") or 1)


def is_estimated(env: EnvConfig, ends: tuple[float, float]) -> bool:
    """Of a range from `score_range`."""
    return ends[1] != _threshold(env)


def _threshold(env: EnvConfig) -> float | None:
    source = find_env(env.id)
    solved = source.reward_threshold if isinstance(source, EnvSpec) else None
    return None if solved is None else float(solved)


def _random_rewards(env: EnvConfig) -> tuple[NDArray[np.float64], int | None]:
    """Those of all the episodes, and the time limit.

    Always from the same seed, so that every trial and study has the same scale.
    """
    purpose, rewards = "score range", []
    copies = 1 if env.exclusive or env.sequential else EPISODES
    random, left = seeding.generator(0, purpose), np.full((1, copies), EPISODES // copies)
    with GlobalRandom(0, purpose).active(), closing(make_envs(env, [0], copies, purpose)) as envs:
        envs.reset()
        size = envs.spaces.branches or envs.spaces.n_actions
        shape = (1, copies * envs.spaces.agents, *envs.spaces.action_shape)
        for _ in range((envs.horizon or ENDLESS_EPISODE_STEPS) * (EPISODES // copies)):
            if envs.spaces.discrete:
                step = envs.step(random.integers(size, size=shape)).scored
            else:
                step = envs.step(random.uniform(-1, 1, shape)).scored
            rewards.append(step.reward[left > 0])
            left -= step.episode_over
            if left.max() <= 0:
                break
        return np.concatenate(rewards, dtype=np.float64), envs.horizon
