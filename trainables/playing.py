"""A policy at play, a step at a time, from the starts that evaluation has."""

from collections.abc import Generator
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from trainables import seeding
from trainables.data import Array
from trainables.envs.alone import Playable
from trainables.envs.generic import time_limit
from trainables.envs.global_random import GlobalRandom
from trainables.envs.team import Agent, ByAgent, Team, succeeded
from trainables.evaluate import ENDLESS_EPISODE_STEPS, episode_seed
from trainables.policy import Player


class Move(NamedTuple):
    """One agent's step. Observations and actions are as the learner has them."""

    observation: Array
    shown: Array
    greedy: Array
    action: Array
    reward: float
    successor: Array
    terminated: bool
    truncated: bool


class Round(NamedTuple):
    """One step of the environment. An agent that is alone is called None."""

    moves: dict[Agent, Move]
    reward: float
    ended: bool
    success: bool | None


def rounds(
    player: Player, env: Playable, epsilon: float, seed: int | None = None
) -> Generator[Round, None, None]:
    """Episode after episode, until it is closed. Till then the global generators are the game's.

    The starts are those of `seed`, by default the player's own.
    """
    config, decode = player.config, player.interface.actions.decode
    seed = config.seed if seed is None else seed
    team = env if isinstance(env, Team) else _Alone(env)
    most = config.eval.max_steps or team.horizon or ENDLESS_EPISODE_STEPS
    generator = seeding.generator(seed, "playing")
    with player.active(), GlobalRandom(seed, "playing").lent():
        for episode in count():
            seen, _ = team.reset(episode_seed(seed, episode, config.eval))
            player.reset()
            for number in range(1, most + 1):
                decided = {agent: player.decide(seen[agent], agent) for agent in team.agents}
                actions = {
                    agent: player.random_action(generator) if generator.random() < epsilon else own
                    for agent, (*_, own) in decided.items()
                }
                seen, rewards, ends, cuts, infos = team.step(
                    {agent: decode(action) for agent, action in actions.items()}
                )
                moves = {
                    agent: Move(
                        *decision,
                        actions[agent],
                        rewards[agent],
                        player.encoded(seen[agent]),
                        ends[agent],
                        cuts[agent] or (number == most and not ends[agent]),
                    )
                    for agent, decision in decided.items()
                }
                ended = not team.agents or number == most
                yield Round(moves, team.score(), ended, succeeded(infos))
                if ended:
                    break
                if any(info.get("life_lost") for info in infos.values()):
                    player.reset()


class _Alone:
    """A Gymnasium environment as a team of one."""

    def __init__(self, env: Any) -> None:
        self._env, self.horizon, self.agents = env, time_limit(env), [None]

    def reset(self, seed: int) -> tuple[ByAgent, ByAgent]:
        self.agents = [None]
        return {None: self._env.reset(seed=seed)[0]}, {}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        seen, reward, terminated, truncated, info = self._env.step(actions[None])
        self.agents = [] if terminated or truncated else [None]
        self._reward = float(np.asarray(reward).item())
        outcome = (seen, self._reward, bool(terminated), bool(truncated), info)
        return tuple({None: value} for value in outcome)

    def score(self) -> float:
        return self._reward
