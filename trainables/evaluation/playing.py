"""A policy at play, a step at a time, from the starts that evaluation has."""

from collections.abc import Generator, Iterator
from itertools import count
from typing import NamedTuple

from trainables.common import seeding
from trainables.common.data import Array
from trainables.config import EvalConfig, TrainingConfig
from trainables.envs.backends.multi_agent import Agent, as_multi_agent, succeeded
from trainables.envs.backends.vector import SubEnv
from trainables.envs.single import PlayableEnv
from trainables.envs.state.global_random import GlobalRandom
from trainables.policy import Player

MAX_COPIES = 10
ENDLESS_EPISODE_STEPS = 100_000
MAX_EPISODE_STEPS = 1_000_000


class Transition(NamedTuple):
    """One agent's step. Observations and actions are as the learner has them."""

    observation: Array
    shown: Array
    greedy: Array
    action: Array
    reward: float
    successor: Array
    terminated: bool
    truncated: bool


class PlayedStep(NamedTuple):
    """One step of the environment. An agent that is alone is called None."""

    transitions: dict[Agent, Transition]
    reward: float
    episode_over: bool
    success: bool | None
    cut: bool = False
    """Whether it ended only because of `step_limit`."""


def step_limit(config: TrainingConfig, horizon: int | None) -> int:
    """Where an episode is cut that may never end. It is the same for all trials of a study."""
    longest = min(max(config.steps, ENDLESS_EPISODE_STEPS), MAX_EPISODE_STEPS)
    return config.eval.max_steps or horizon or longest


def episode_seed(seed: int, episode: int, wanted: EvalConfig) -> int:
    """What the environment of an evaluation's `episode`-th episode is seeded with."""
    copy = episode % (wanted.n_envs or MAX_COPIES)
    return seeding.derive(seed, purpose_of(episode - copy), copy)


def purpose_of(first_episode: int) -> str:
    return f"evaluation {first_episode}"


def rollout(
    player: Player, env: PlayableEnv, epsilon: float, seed: int | None = None
) -> Generator[PlayedStep, None, None]:
    """Episode after episode, until it is closed. Till then the global generators are the game's.

    The starts are those of `seed`, by default the player's own.
    """
    seed = player.config.seed if seed is None else seed
    with player.active(), GlobalRandom(seed, "playing").active():
        yield from bare_rounds(player, env, epsilon, seed)


def bare_rounds(
    player: Player, env: PlayableEnv, epsilon: float, seed: int
) -> Iterator[PlayedStep]:
    """As `rounds`, for a caller that sees to the global generators."""
    config, decode = player.config, player.interface.actions.decode
    team = as_multi_agent(env)
    most, generator = step_limit(config, team.horizon), seeding.generator(seed, "playing")
    sequential = (config.eval_env or config.first_env).sequential
    for episode in count():
        first = _take_seat(env, player, episode) if isinstance(env, SubEnv) else episode
        start = episode_seed(seed, first, config.eval)
        seen, _ = team.reset(None if sequential and episode else start)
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
                agent: Transition(
                    *decision,
                    actions[agent],
                    rewards[agent],
                    player.encoded(seen[agent]),
                    ends[agent],
                    cuts[agent] or (number == most and not ends[agent]),
                )
                for agent, decision in decided.items()
            }
            cut = number == most and bool(team.agents)
            yield PlayedStep(moves, team.score(), cut or not team.agents, succeeded(infos), cut)
            if not team.agents:
                break
            if any(info.get("life_lost") for info in infos.values()):
                player.reset()


def _take_seat(env: SubEnv, player: Player, episode: int) -> int:
    """Selects the copy that plays `episode`."""
    wanted = player.config.eval
    together = wanted.n_envs or MAX_COPIES
    copy = episode % together
    seat, left = copy % env.size, wanted.episodes - (episode - copy)
    playing = min(together, left) if copy < left else together
    env.select(seat, min(env.size, playing - (copy - seat)), player)
    return episode - seat
