"""A policy at play, a move at a time, from the starts that evaluation has."""

from collections.abc import Generator
from itertools import count
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from trainables.data import Array
from trainables.envs.generic import time_limit
from trainables.envs.global_random import GlobalRandom
from trainables.evaluate import ENDLESS_EPISODE_STEPS, episode_seed
from trainables.policy import Policy


class Move(NamedTuple):
    """Observations and actions are as the learner has them."""

    shown: Array
    """`[1, 1, ...]`, and for a recurrent policy the latest few observations."""
    observation: Array
    greedy: Array
    action: Array
    reward: float
    successor: Array
    terminated: bool
    truncated: bool
    success: bool | None


def moves(policy: Policy, env: gym.Env[Any, Any], epsilon: float) -> Generator[Move, None, None]:
    """Episode after episode, until it is closed. Till then the global generators are the game's."""
    config, learner, decode = policy.config, policy.learner, policy.interface.actions.decode
    most = config.eval.max_steps or time_limit(env) or ENDLESS_EPISODE_STEPS
    generators = learner.generators("playing")
    with learner.accelerator.active(), GlobalRandom(config.seed, "playing").lent():
        for episode in count():
            observation, _ = env.reset(seed=episode_seed(config.seed, episode))
            policy.reset()
            for number in range(1, most + 1):
                shown = policy.look(observation)
                action = greedy = learner.greedy(shown)[0, 0]
                if generators[0].random() < epsilon:
                    action = learner.random_actions(1, generators)[0, 0]
                observation, reward, terminated, truncated, info = env.step(decode(action))
                truncated = truncated or (number == most and not terminated)
                yield Move(
                    shown,
                    shown[0, 0, -1] if learner.params.looks else shown[0, 0],
                    greedy,
                    action,
                    float(np.asarray(reward).item()),
                    policy.encoded(observation),
                    bool(terminated),
                    bool(truncated),
                    bool(info["is_success"]) if "is_success" in info else None,
                )
                if terminated or truncated:
                    break
                if info.get("life_lost"):
                    policy.reset()
