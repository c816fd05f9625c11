"""Plays the greedy policy on environments that training never sees."""

from contextlib import closing
from typing import Any

import numpy as np

from trainables.algorithms.base import Learner
from trainables.config import TrainingConfig
from trainables.data import Array
from trainables.envs import make_envs
from trainables.envs.global_random import GlobalRandom

MOST_COPIES = 10
ENDLESS_EPISODE_STEPS = 10_000


def evaluate(learner: Learner[Any], config: TrainingConfig) -> list[dict[str, float | None]]:
    """`eval_return` and `success_rate` for each seed.

    Every call plays the same starts, with generators of its own, so evaluating changes nothing.
    """
    n_episodes = config.eval.episodes
    # Each copy plays once: taking the first episodes to end would favour short ones.
    rounds = [
        _play(learner, config, min(MOST_COPIES, n_episodes - first), f"evaluation {first}")
        for first in range(0, n_episodes, MOST_COPIES)
    ]
    returns, successes = (np.concatenate(parts, axis=1) for parts in zip(*rounds, strict=True))
    reported = not np.isnan(successes).all()  # if it ever is, silence means failure
    return [
        {"eval_return": float(mean), "success_rate": float(rate) if reported else None}
        for mean, rate in zip(returns.mean(1), np.nan_to_num(successes).mean(1), strict=True)
    ]


def _play(
    learner: Learner[Any], config: TrainingConfig, copies: int, purpose: str
) -> tuple[Array, Array]:
    env, grid = config.eval_env or config.first_env, (config.seeds, copies)
    returns, successes, playing = np.zeros(grid), np.full(grid, np.nan), np.ones(grid, bool)
    generators = learner.generators(f"{purpose} actions")
    with (
        GlobalRandom(config.seed, purpose).lent(),
        closing(
            make_envs(env, config.seed_list, copies, purpose, config.resources.threads)
        ) as envs,
    ):
        observation = envs.reset()
        for _ in range(config.eval.max_steps or envs.horizon or ENDLESS_EPISODE_STEPS):
            action = learner.greedy(observation)
            if config.eval.epsilon:
                slips = np.array([g.random(copies) for g in generators]) < config.eval.epsilon
                action[slips] = learner.random_actions(copies, generators)[slips]
            step = envs.step(action)
            observation = step.observation
            returns[playing] += step.reward[playing]
            finished = playing & step.ended
            successes[finished] = step.success[finished]
            playing &= ~finished
            if not playing.any():
                break
    return returns, successes
