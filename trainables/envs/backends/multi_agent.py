"""Presents a PettingZoo environment to the team that learns. Other agents act inside `step`."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np

from trainables.common.info import SKIPPED, kept
from trainables.common.masks import mask_in
from trainables.common.settings import SettingError, suggest
from trainables.common.user_code import find_code
from trainables.envs.config import EnvConfig
from trainables.envs.schedules import apply_schedules
from trainables.envs.spaces.allowed import forbids, sample_allowed
from trainables.envs.wrappers.layers import time_limit
from trainables.envs.wrappers.preprocessing import AgentPreprocessor

Agent = Any
ByAgent = dict[Agent, Any]
MAX_STEPS_WITHOUT_THE_TEAM = 10_000


class MultiAgentEnv:
    """Has PettingZoo's parallel API. An episode is over once none of the team's agents is left."""

    def __init__(self, base_env: Any, config: EnvConfig) -> None:
        if config.from_pixels:
            message = "would show every agent the same picture. Let the environment give each one."
            raise SettingError(("from_pixels",), message)
        self.base_env, self._frame_skip = base_env, config.frame_skip or 1
        self.possible_agents = team = _team_members(base_env.possible_agents, config.team)
        observation_space, self.single_action_space = shared_spaces(base_env, team)
        self._preprocess = {agent: AgentPreprocessor(observation_space, config) for agent in team}
        self.single_observation_space = self._preprocess[team[0]].space
        self.metadata = getattr(base_env, "metadata", {})
        cycles = getattr(getattr(base_env, "unwrapped", base_env), "max_cycles", None)
        self.horizon = -(-cycles // self._frame_skip) if isinstance(cycles, int) else None
        self.others: Callable[[Agent, Any], Any] = (
            find_code(config.others, ("others",)) if config.others else self._random_action
        )
        self.agents: list[Agent] = []
        self.returns: dict[Agent, float] = defaultdict(float)
        """Each agent's return in this episode so far, whether or not it is in the team."""
        # Copied in one call, so that agents who share a space share its copy and its generator.
        self._samplers = deepcopy({a: base_env.action_space(a) for a in base_env.possible_agents})
        self._latest: ByAgent = {}
        self._infos: ByAgent = {}
        self._masked = config.action_mask is not False
        self._step_rewards: dict[Agent, float] = defaultdict(float)
        apply_schedules(base_env, config.schedules, 1.0)

    def observation_space(self, agent: Agent) -> gym.Space[Any]:
        return self.single_observation_space

    def action_space(self, agent: Agent) -> gym.Space[Any]:
        return self.single_action_space

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        if seed is not None:
            for number, space in enumerate({id(s): s for s in self._samplers.values()}.values()):
                space.seed(seed + number)
        self._latest, infos = self.base_env.reset(seed=seed, options=options)
        self._infos = dict(infos or {})
        self.returns.clear()
        for preprocessor in self._preprocess.values():
            preprocessor.in_episode = False
        for _ in range(MAX_STEPS_WITHOUT_THE_TEAM):
            if self._alive() or not self.base_env.agents:
                break
            self._step_base_env({})
        self.agents = self._alive()
        if not self.agents:
            raise RuntimeError("an episode had none of the team's agents in it")
        return self._observations(self.agents), infos

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """The results cover the agents who acted. The observations also cover new arrivals."""
        playing = acted = self.agents
        terminated, truncated, infos = {}, {}, dict[Agent, Any]()
        skipped: dict[Agent, list[Any]] = defaultdict(list)
        self._step_rewards.clear()
        for _ in range(self._frame_skip):
            for agent in playing if infos else ():
                skipped[agent].append(kept(infos[agent]))
            terminations, truncations, frame_infos = self._step_base_env(actions)
            left = set(self.base_env.agents)
            for agent in playing:
                cut = truncated[agent] = bool(truncations.get(agent))
                terminated[agent] = bool(terminations.get(agent)) or not (cut or agent in left)
                infos[agent] = frame_infos.get(agent, {})
            playing = [agent for agent in playing if not (terminated[agent] or truncated[agent])]
            if not playing or any(agent not in actions for agent in self._alive()):
                break
            if self._frame_skip > 1 and any(self._forbids(a, actions[a]) for a in playing):
                break
        self.agents = playing + [agent for agent in self._alive() if agent not in terminated]
        observations = self._observations(acted + self.agents)
        for agent in set(acted) - set(playing):
            self._preprocess[agent].in_episode = False
        rewards = {agent: self._step_rewards[agent] for agent in acted}
        infos |= {agent: infos[agent] | {SKIPPED: frames} for agent, frames in skipped.items()}
        return observations, rewards, terminated, truncated, infos

    def mask_of(self, agent: Agent) -> Any:
        """The action mask that came with its latest observation, or None."""
        return mask_in(self._infos.get(agent)) if self._masked else None

    def score(self) -> float:
        """The team's mean reward in the last step. These sum to the episode's return."""
        return sum(self._step_rewards[a] for a in self.possible_agents) / len(self.possible_agents)

    def render(self) -> Any:
        return self.base_env.render()

    def close(self) -> None:
        self.base_env.close()

    def _alive(self) -> list[Agent]:
        return [agent for agent in self.base_env.agents if agent in self._preprocess]

    def _observations(self, agents: list[Agent]) -> ByAgent:
        return {a: self._preprocess[a](self._latest[a]) for a in dict.fromkeys(agents)}

    def _step_base_env(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent]:
        joint = {}
        for agent in self.base_env.agents:
            # A team member that respawned during skipped frames has no action yet.
            act = self._random_action if agent in self._preprocess else self.others
            joint[agent] = actions[agent] if agent in actions else act(agent, self._latest[agent])
        observations, rewards, terminations, truncations, infos = self.base_env.step(joint)
        self._latest = self._latest | observations  # an agent that died may get no observation
        self._infos |= infos
        for agent, reward in rewards.items():
            self.returns[agent] += float(reward)
            self._step_rewards[agent] += float(reward)
        return terminations, truncations, infos

    def _random_action(self, agent: Agent, observation: Any) -> Any:
        return sample_allowed(self._samplers[agent], self.mask_of(agent))

    def _forbids(self, agent: Agent, action: Any) -> bool:
        return forbids(self.single_action_space, self.mask_of(agent), action)


class _TeamOfOne:
    """Gives a Gymnasium environment the API of `MultiAgentEnv`, with one agent named None."""

    def __init__(self, env: Any) -> None:
        self._env, self.horizon, self.agents = env, time_limit(env), [None]

    def reset(self, seed: int | None = None) -> tuple[ByAgent, ByAgent]:
        self.agents = [None]
        observation, self._info = self._env.reset(seed=seed)
        return {None: observation}, {}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        observation, reward, terminated, truncated, info = self._env.step(actions[None])
        self.agents, self._info = [] if terminated or truncated else [None], info
        self._reward = float(np.asarray(reward).item())
        outcome = (observation, self._reward, bool(terminated), bool(truncated), info)
        return tuple({None: value} for value in outcome)

    def mask_of(self, agent: Agent) -> Any:
        return mask_in(self._info)

    def score(self) -> float:
        return self._reward


def as_multi_agent(env: Any) -> MultiAgentEnv | _TeamOfOne:
    return env if isinstance(env, MultiAgentEnv) else _TeamOfOne(env)


def team_of(agent: Agent) -> str:
    """`tiger` for `tiger_3`."""
    return re.sub(r"[_\- ]?\d+$", "", str(agent)) or str(agent)


def _team_members(agents: Sequence[Agent], team: Sequence[str] | None) -> list[Agent]:
    teams = {team_of(agent) for agent in agents}
    for name in set(team or ()) - teams - set(map(str, agents)):
        raise SettingError(("team",), f"there is no team or agent '{name}'. {suggest(name, teams)}")
    return [agent for agent in agents if not team or team_of(agent) in team or str(agent) in team]


def shared_spaces(base_env: Any, agents: Sequence[Agent]) -> tuple[gym.Space[Any], gym.Space[Any]]:
    """The observation space and action space, which must be the same for all `agents`."""
    first, *rest = ((base_env.observation_space(a), base_env.action_space(a)) for a in agents)
    if any(spaces != first for spaces in rest):
        teams = ", ".join(dict.fromkeys(map(team_of, base_env.possible_agents)))
        raise SettingError(
            ("team",),
            "agents that share a policy need the same observations and actions, and these differ. "
            f"Name the team that learns ({teams}), or some agents.",
        )
    return first


def succeeded(infos: ByAgent) -> bool | None:
    """Whether all agents that report `is_success` succeeded, or None if none reports it."""
    reported = [info["is_success"] for info in infos.values() if "is_success" in info]
    return all(reported) if reported else None
