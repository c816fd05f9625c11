"""Plays one policy against another in a PettingZoo environment."""

from typing import Any

from trainables.common.data import IncompatibleWeights
from trainables.config import TrainingConfig
from trainables.envs.backends.multi_agent import Agent, MultiAgentEnv, shared_spaces, team_of
from trainables.envs.spaces.allowed import forbids
from trainables.envs.wrappers.preprocessing import AgentPreprocessor
from trainables.evaluation.playing import act_beside
from trainables.policy import Policy


def with_one_team(config: TrainingConfig, team: MultiAgentEnv) -> TrainingConfig:
    """`config`, with a team that leaves some agents for an opponent.

    A policy that played every agent takes the first team, or else the first half of the agents.
    """
    agents, env = team.base_env.possible_agents, config.evaluated_env
    if len(team.possible_agents) < len(agents):
        return config
    own = [agent for agent in agents if team_of(agent) == team_of(agents[0])]
    side = [str(agent) for agent in (own if len(own) < len(agents) else own[: len(own) // 2])]
    return config.model_copy(update={"eval_env": env.model_copy(update={"team": side})})


class Opponent:
    """Plays every agent outside the team, with its own policy's preprocessing."""

    def __init__(self, policy: Policy, team: MultiAgentEnv) -> None:
        self._policy, self._team = policy, team
        self._agents = [
            one for one in team.base_env.possible_agents if one not in team.possible_agents
        ]
        seen, taken = shared_spaces(team.base_env, self._agents)
        self._preprocessors = {
            agent: AgentPreprocessor(seen, policy.config.first_env) for agent in self._agents
        }
        shown = self._preprocessors[self._agents[0]].space
        if (shown.shape, taken) != (policy.spaces[0].shape, policy.spaces[1]):
            raise IncompatibleWeights(
                f"it cannot play {self._agents[0]}, who has other observations or actions"
            )
        self._repeats = policy.config.first_env.frame_skip or 1
        self._repeating: dict[Agent, list[Any]] = {}
        team.others = self._act

    def end_episode(self) -> float:
        """Returns the mean of its agents' returns."""
        self._policy.reset()
        self._repeating.clear()
        for preprocessor in self._preprocessors.values():
            preprocessor.in_episode = False
        return sum(self._team.returns[agent] for agent in self._agents) / len(self._agents)

    def _act(self, agent: Agent, observation: Any) -> Any:
        mask, left = self._team.mask_of(agent), self._repeating.get(agent)
        if not left or forbids(self._policy.spaces[1], mask, left[-1]):
            action = act_beside(self._policy, self._preprocessors[agent](observation), agent, mask)
            self._repeating[agent] = [action] * self._repeats
        return self._repeating[agent].pop()
