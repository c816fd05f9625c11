"""The on-policy loop: collect a rollout, update from it, and discard it."""

from typing import Any

import numpy as np

from trainables.algorithms.ppo import PPO
from trainables.common.data import Array
from trainables.envs.base import Envs
from trainables.replay.rollout import RolloutBuffer
from trainables.training.base_loop import BaseLoop


class OnPolicyLoop(BaseLoop[PPO]):
    """A round of updates may take minutes, so it is spread over several calls of `step`.

    A rollout's last step counts only once its round is over, so no report falls within a round.
    """

    def __init__(self, envs: Envs, buffer: RolloutBuffer, learner: PPO) -> None:
        super().__init__(envs, learner)
        self.buffer = buffer
        if self.masks.current is not None:
            buffer.keep_masks(envs.spaces.n_actions)
        learner.scaling.observe(learner.state, self.observation, None)

    def step(self) -> None:
        if not self.mid_round:
            self._collect()
        elif self.learner.learn():
            self.buffer.time, self.mid_round = 0, False
        if not self.mid_round:
            self.steps += self._n_envs

    def _collect(self) -> None:
        learner, buffer, scaling = self.learner, self.buffer, self.learner.scaling
        sampled = learner.sample(self.observation, buffer.time, self.masks.current)
        step = self.envs.step(learner.encoded(sampled.action))
        seen = scaling.normalized(self.observation)  # before the statistics move on
        learner.observe(step.observation, step)
        buffer.add(
            seen, sampled, scaling.step_rewards(step.learning_reward), step, self.masks.current
        )
        self.masks.follow(step)
        self.observation, steps = step.observation, self.steps + self._n_envs
        self.episodes.add(step.scored, steps)
        if step.may_end and np.count_nonzero(step.episode_over):
            self._bootstrap(step.episode_over & ~step.terminal, step.successor)
        if buffer.time == buffer.length or (steps >= learner.task.steps and self._fills_a_batch):
            self._bootstrap(buffer.ongoing, step.observation)
            self._start_learning()

    @property
    def _fills_a_batch(self) -> bool:
        return bool(self.buffer.time * self._slots >= self.learner.params.batch_size)

    def _bootstrap(self, where: Array, observation: Array) -> None:
        if where.any():
            self.buffer.truncate(where, self.learner.state_values(observation, self.masks.current))

    def _start_learning(self) -> None:
        self.learner.load_rollout(self.buffer.rollout(), self.steps + self._n_envs)
        self.mid_round = True

    def state_dict(self) -> dict[str, Any]:
        own = {"rollout": self.buffer.state_dict(), "learning": self.mid_round}
        return super().state_dict() | own

    def load_state_dict(self, saved: dict[str, Any]) -> int:
        self.buffer.load_state_dict(saved["rollout"])
        restarted = super().load_state_dict(saved)
        if saved["learning"]:
            self._start_learning()
        return restarted

    def rows(self) -> dict[str, Any]:
        fields = self.buffer.state_dict()["fields"]
        return super().rows() | {"rollout": tuple(field.swapaxes(0, 1) for field in fields)}

    def load_rows(self, rows: dict[str, Any]) -> None:
        super().load_rows(rows)
        fields = [field.swapaxes(0, 1) for field in rows["rollout"]]
        self.buffer.load_state_dict({"time": len(fields[0]), "fields": fields})

    def _after_restoring(self, restarted: Array, last: Array) -> None:
        if self.buffer.time:
            self._bootstrap(restarted & self.buffer.ongoing, last)
