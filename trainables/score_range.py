"""The returns that count as 0 and 1 for a task whose study does not say."""

from contextlib import closing

import numpy as np
from gymnasium.envs.registration import EnvSpec

from trainables import seeding
from trainables.envs import make_envs
from trainables.envs.config import EnvConfig
from trainables.envs.global_random import GlobalRandom
from trainables.envs.lookup import find_env
from trainables.evaluate import ENDLESS_EPISODE_STEPS

EPISODES = 10


def score_range(env: EnvConfig) -> tuple[float, float]:
    """From a random policy's return to the one that Gymnasium calls solved.

    Where it names none, the range is as wide as the random return is far from zero.
    """
    low, source = float(f"{_random_return(env):.6g}"), find_env(env.id)
    solved = source.reward_threshold if isinstance(source, EnvSpec) else None
    return low, float(solved) if solved is not None and solved > low else low + (abs(low) or 1)


def _random_return(env: EnvConfig) -> float:
    """Always from the same seed, so that every trial and study has the same scale."""
    purpose, grid = "score range", (1, EPISODES)
    random, returns, playing = seeding.generator(0, purpose), np.zeros(grid), np.ones(grid, bool)
    with GlobalRandom(0, purpose).lent(), closing(make_envs(env, [0], EPISODES, purpose)) as envs:
        envs.reset()
        size = envs.spaces.branches or envs.spaces.n_actions
        shape = (1, EPISODES * envs.spaces.agents, *envs.spaces.action_shape)
        for _ in range(envs.horizon or ENDLESS_EPISODE_STEPS):
            if envs.spaces.discrete:
                step = envs.step(random.integers(size, size=shape)).scored
            else:
                step = envs.step(random.uniform(-1, 1, shape)).scored
            returns += step.reward * playing
            playing &= ~step.ended
            if not playing.any():
                break
    return float(returns.mean())
