"""Moves a known entry for PPO into a study's space, keeping the size of its rollouts."""

from trainables.algorithms.ppo_params import PPOParams
from tuner.space import space
from tuner.space.nearest import nearest
from tuner.study.configs.moved_entry import BaseMove

ROLLOUT_SHARE = 0.02  # of a study that is shorter than the entry's, this is short enough


class RolloutMove(BaseMove):
    def point(self) -> space.Point:
        params = PPOParams.model_validate(self.entry.params)
        known = {"params": self._known_values(params), "env": {"n_envs": self.entry.n_envs}}
        point = nearest(self.tree, [known, self._usual])
        size = self._shortened(params.steps_per_round(self.entry.n_envs), ROLLOUT_SHARE)
        return point | nearest(self._node("n_steps"), [size / self._n_envs(self._realised(point))])
