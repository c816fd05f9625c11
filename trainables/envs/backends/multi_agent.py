"""A PettingZoo environment as the agents who learn have it. The others act within its steps."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import gymnasium as gym

from trainables.common.settings import SettingError, suggest
from trainables.envs.building.lookup import find_code
from trainables.envs.config import EnvConfig
from trainables.envs.schedules import apply_schedules
from trainables.envs.wrappers.agent_preprocessor import AgentPreprocessor

Agent = Any
ByAgent = dict[Agent, Any]
MAX_STEPS_WITHOUT_THE_TEAM = 10_000


def team_of(agent: Agent) -> str:
    """`tiger` for `tiger_3`."""
    return re.sub(r"[_\- ]?\d+$", "", str(agent)) or str(agent)


def members(agents: Sequence[Agent], team: Sequence[str] | None) -> list[Agent]:
    teams = {team_of(agent) for agent in agents}
    for name in set(team or ()) - teams - set(map(str, agents)):
        raise SettingError(("team",), f"there is no team or agent '{name}'. {suggest(name, teams)}")
    return [one for one in agents if not team or team_of(one) in team or str(one) in team]


class MultiAgentEnv:
    """Has PettingZoo's parallel API. Its episode is over once none of its agents is left."""

    def __init__(self, base_env: Any, config: EnvConfig) -> None:
        if config.from_pixels:
            message = "would show every agent the same picture. Let the environment give each one."
            raise SettingError(("from_pixels",), message)
        self.base_env, self._repeats = base_env, config.frame_skip or 1
        self.possible_agents = members(base_env.possible_agents, config.team)
        seen, self.single_action_space = shared_spaces(base_env, self.possible_agents)
        self._seats = {agent: AgentPreprocessor(seen, config) for agent in self.possible_agents}
        self.single_observation_space = self._seats[self.possible_agents[0]].space
        self.metadata = getattr(base_env, "metadata", {})
        cycles = getattr(getattr(base_env, "unwrapped", base_env), "max_cycles", None)
        self.horizon = -(-cycles // self._repeats) if isinstance(cycles, int) else None
        self.others: Callable[[Agent, Any], Any] = (
            find_code(config.others, ("others",)) if config.others else self._at_random
        )
        self.agents: list[Agent] = []
        self.returns: dict[Agent, float] = defaultdict(float)
        """Of this episode so far, for the other agents too."""
        copies: dict[int, Any] = {}  # agents that share a space share its copy
        self._dice = {
            a: deepcopy(base_env.action_space(a), copies) for a in base_env.possible_agents
        }
        self._seen: ByAgent = {}
        self._earned: dict[Agent, float] = defaultdict(float)
        apply_schedules(base_env, config.schedules, 1.0)

    def observation_space(self, agent: Agent) -> gym.Space[Any]:
        return self.single_observation_space

    def action_space(self, agent: Agent) -> gym.Space[Any]:
        return self.single_action_space

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        if seed is not None:
            for number, dice in enumerate({id(one): one for one in self._dice.values()}.values()):
                dice.seed(seed + number)
        self._seen, infos = self.base_env.reset(seed=seed, options=options)
        self.returns.clear()
        for seat in self._seats.values():
            seat.taken = False
        for _ in range(MAX_STEPS_WITHOUT_THE_TEAM):
            if self._present() or not self.base_env.agents:
                break
            self._advance({})
        self.agents = self._present()
        if not self.agents:
            raise RuntimeError("an episode had none of the team's agents in it")
        return {agent: self._seats[agent].show(self._seen[agent]) for agent in self.agents}, infos

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Each has the agents who acted. The observations have those who have just come too."""
        playing = acted = self.agents
        terminated, truncated, infos = {}, {}, {}
        self._earned.clear()
        for _ in range(self._repeats):
            ends, cuts, told = self._advance(actions)
            left = set(self.base_env.agents)
            for agent in playing:
                cut = truncated[agent] = bool(cuts.get(agent))
                terminated[agent] = bool(ends.get(agent)) or not (cut or agent in left)
                infos[agent] = told.get(agent, {})
            playing = [agent for agent in playing if not (terminated[agent] or truncated[agent])]
            if not playing or any(agent not in actions for agent in self._present()):
                break
        self.agents = playing + [agent for agent in self._present() if agent not in terminated]
        shown = {a: self._seats[a].show(self._seen[a]) for a in dict.fromkeys(acted + self.agents)}
        for agent in set(acted) - set(playing):
            self._seats[agent].taken = False
        rewards = {agent: self._earned[agent] for agent in acted}
        return shown, rewards, terminated, truncated, infos

    def score(self) -> float:
        """The last step's part of the episode's return, which is the mean of the agents' own."""
        return sum(self._earned[one] for one in self.possible_agents) / len(self.possible_agents)

    def render(self) -> Any:
        return self.base_env.render()

    def close(self) -> None:
        self.base_env.close()

    def _present(self) -> list[Agent]:
        return [agent for agent in self.base_env.agents if agent in self._seats]

    def _advance(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent]:
        joint = {}
        for agent in self.base_env.agents:
            # One of the team that died and came back within a step has not been asked yet.
            act = self._at_random if agent in self._seats else self.others
            joint[agent] = actions[agent] if agent in actions else act(agent, self._seen[agent])
        seen, rewards, ends, cuts, infos = self.base_env.step(joint)
        self._seen = self._seen | seen  # one who has died may be shown nothing
        for agent, reward in rewards.items():
            self.returns[agent] += float(reward)
            self._earned[agent] += float(reward)
        return ends, cuts, infos

    def _at_random(self, agent: Agent, observation: Any) -> Any:
        return self._dice[agent].sample()


def shared_spaces(base_env: Any, agents: Sequence[Agent]) -> tuple[gym.Space[Any], gym.Space[Any]]:
    first, *rest = ((base_env.observation_space(one), base_env.action_space(one)) for one in agents)
    if any(
        one is not own and one != own for pair in rest for one, own in zip(pair, first, strict=True)
    ):
        teams = ", ".join(dict.fromkeys(map(team_of, base_env.possible_agents)))
        raise SettingError(
            ("team",),
            "agents that share a policy need the same observations and actions, and these differ. "
            f"Name the team that learns ({teams}), or some agents.",
        )
    return first


def succeeded(infos: ByAgent) -> bool | None:
    """By the infos of an episode's last step, if any tells."""
    told = [info["is_success"] for info in infos.values() if "is_success" in info]
    return all(told) if told else None
