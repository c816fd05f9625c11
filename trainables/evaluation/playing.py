"""Plays a policy one step at a time, from the same initial states as evaluation."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from trainables.common import seeding
from trainables.common.data import Array
from trainables.common.masks import encode_mask
from trainables.config import TrainingConfig
from trainables.envs.backends.multi_agent import Agent, as_multi_agent, succeeded
from trainables.envs.backends.vector import SubEnv
from trainables.envs.single import PlayableEnv
from trainables.envs.state.global_random import GlobalRandom
from trainables.policy import Player

MAX_COPIES = 10
ENDLESS_EPISODE_STEPS = 100_000
MAX_EPISODE_STEPS = 1_000_000


class Transition(NamedTuple):
    """One agent's step. Observations and actions are in the learner's encoding."""

    observation: Array
    inputs: Array
    greedy: Array
    action: Array
    reward: float
    successor: Array
    terminated: bool
    truncated: bool
    mask: Array | None = None
    successor_mask: Array | None = None


class PlayedStep(NamedTuple):
    """One step of the environment. The agent of a single-agent environment is `None`."""

    transitions: dict[Agent, Transition]
    reward: float
    episode_over: bool
    success: bool | None
    cut: bool = False
    """Whether the episode ended only because of `step_limit`."""
    infos: Sequence[Mapping[str, Any]] = ()
    """Of each agent that acted."""


def step_limit(config: TrainingConfig, horizon: int | None) -> int:
    """The step at which an endless episode is cut. It is the same for all trials of a study."""
    longest = min(max(config.steps, ENDLESS_EPISODE_STEPS), MAX_EPISODE_STEPS)
    return config.eval.max_steps or horizon or longest


def purpose_of(first_episode: int) -> str:
    return f"evaluation {first_episode}"


def rollout(
    player: Player, env: PlayableEnv, epsilon: float, seed: int | None = None
) -> Generator[PlayedStep, None, None]:
    """Plays episodes until it is closed, and has the global generators until then.

    The initial states are those of `seed`, by default the player's.
    """
    seed = player.config.seed if seed is None else seed
    with player.active(), GlobalRandom(seed, "playing").active():
        yield from play_steps(player, env, epsilon, seed)


def play_steps(player: Player, env: PlayableEnv, epsilon: float, seed: int) -> Iterator[PlayedStep]:
    """Like `rollout`, for a caller that sets the global generators itself."""
    config, decode = player.config, player.interface.actions.decode
    team = as_multi_agent(env)
    limit, generator = step_limit(config, team.horizon), seeding.generator(seed, "playing")
    sequential = config.evaluated_env.sequential

    def mask_of(agent: Agent, masked: bool, acting: bool) -> Array | None:
        return encode_mask(team.mask_of(agent), player.interface.spaces, acting) if masked else None

    for episode in count():
        first = _select_sub_env(env, player, episode) if isinstance(env, SubEnv) else episode
        copy = first % (config.eval.n_envs or MAX_COPIES)
        start = seeding.derive(seed, purpose_of(first - copy), copy)  # as in `Evaluation`
        seen, _ = team.reset(None if sequential and episode else start)
        player.reset()
        masked = player.uses_masks(map(team.mask_of, team.agents))
        for number in range(1, limit + 1):
            masks = {agent: mask_of(agent, masked, acting=True) for agent in team.agents}
            decided = {agent: player.decide(seen[agent], agent, masks[agent]) for agent in masks}
            actions = {
                agent: player.random_action(generator, masks[agent])
                if generator.random() < epsilon
                else greedy
                for agent, (*_, greedy) in decided.items()
            }
            seen, rewards, ends, cuts, infos = team.step(
                {agent: decode(action) for agent, action in actions.items()}
            )
            transitions = {
                agent: Transition(
                    *decision,
                    actions[agent],
                    rewards[agent],
                    player.encoded(seen[agent]),
                    ends[agent],
                    cuts[agent] or (number == limit and not ends[agent]),
                    masks[agent],
                    mask_of(agent, masked, acting=False),
                )
                for agent, decision in decided.items()
            }
            cut = number == limit and bool(team.agents)
            outcome = team.score(), cut or not team.agents, succeeded(infos), cut
            yield PlayedStep(transitions, *outcome, list(infos.values()))
            if not team.agents:
                break
            if any(info.get("life_lost") for info in infos.values()):
                player.reset()


def act_beside(player: Player, observation: Any, agent: Agent, given: Any) -> Any:
    """The action of an agent that is not being scored, by the mask that it was `given`, if any."""
    mask = (
        encode_mask(given, player.interface.spaces, False) if player.uses_masks([given]) else None
    )
    return player.interface.actions.decode(player.decide(observation, agent, mask).greedy)


def _select_sub_env(env: SubEnv, player: Player, episode: int) -> int:
    """Selects the sub-environment that plays `episode`, and returns the vector's first episode."""
    settings = player.config.eval
    copies = settings.n_envs or MAX_COPIES
    copy = episode % copies
    index, left = copy % env.size, settings.episodes - (episode - copy)
    playing = min(copies, left) if copy < left else copies
    env.select(index, min(env.size, playing - (copy - index)), partial(act_beside, player))
    return episode - index
