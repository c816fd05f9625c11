"""The off-policy loop that every learner shares: act, store, update."""

from typing import Any

import numpy as np

from trainables.algorithms.base import Learner
from trainables.envs.base import Envs
from trainables.episodes import Episodes
from trainables.replay import Replay

CALIBRATION_SAMPLES = 1024
MOST_BYTES_DRAWN = 2**18  # of one seed's observations, for several updates at once


class Loop:
    """Counts as Stable-Baselines3 does: `train_freq` in vector steps, the rest in transitions."""

    def __init__(self, envs: Envs, replay: Replay, learner: Learner[Any]) -> None:
        self.envs, self.replay, self.learner = envs, replay, learner
        self._observation = envs.reset()
        envs.keep_history()
        n_seeds, self._n_envs = self._observation.shape[:2]
        self.episodes = Episodes((n_seeds, self._n_envs))
        self.steps = 0
        params = learner.params
        updates = params.updates_per_round(self._n_envs)
        # With priorities, each batch depends on the update before it.
        fitting = MOST_BYTES_DRAWN // (params.batch_size * self._observation[0, 0].nbytes)
        most = 1 if params.replay.prioritised else max(1, min(fitting, updates))
        together = next(count for count in range(most, 0, -1) if updates % count == 0)
        self._draws_per_round = updates // together
        self._samples_per_draw = together * params.batch_size

    def step(self) -> None:
        learner, params, n_envs = self.learner, self.learner.params, self._n_envs
        if self.steps < params.learning_starts:
            action = learner.random_actions(n_envs)
        else:
            action = learner.explore(self._observation, self.steps)
        step = self.envs.step(action)
        self.replay.storage.add(self._observation, action, step)
        self._observation = step.observation
        self.steps += n_envs
        self.episodes.add(step, self.steps)

        vector_steps = self.steps // n_envs
        learner.stepped(vector_steps, n_envs)
        if self.steps > params.learning_starts and vector_steps % params.train_freq == 0:
            progress = self.steps / learner.task.steps
            if learner.updates == 0 and params.center_pixels and self.envs.spaces.pixels:
                learner.calibrate(self.replay.sample(CALIBRATION_SAMPLES, progress)[1].observation)
            for _ in range(self._draws_per_round):
                positions, batches = self.replay.sample(self._samples_per_draw, progress)
                learner.learn(batches, self.steps)
                if params.replay.prioritised:  # on a GPU, reading the errors means waiting
                    self.replay.sampler.rate(positions, learner.errors())

    def is_finite(self) -> bool:
        seen = bool(np.isfinite(self._observation).all())
        return seen and self.episodes.is_finite() and self.learner.is_finite()

    def snapshot(self) -> dict[str, Any]:
        """All but the replay's transitions, of which a checkpoint writes only the new ones."""
        return {
            "steps": self.steps,
            "observation": self._observation,
            "envs": self.envs.snapshot(),
            "episodes": self.episodes.snapshot(),
            "learner": self.learner.snapshot(),
            "sampler": self.replay.sampler.snapshot(),
            "storage": self.replay.storage.snapshot(),
        }

    def restore(self, saved: dict[str, Any]) -> int:
        """Returns how many environments had to restart their episode."""
        self.steps, last = saved["steps"], saved["observation"]
        self.learner.restore(saved["learner"])
        self.replay.sampler.restore(saved["sampler"])
        self.replay.storage.restore(saved["storage"])
        self.episodes.restore(saved["episodes"])
        self._observation, restarted = self.envs.restore(saved["envs"], last)
        if restarted.any() and self.steps:
            self.episodes.abandon(restarted)
            self.replay.storage.cut_short(restarted, last, self._observation)
        return int(restarted.sum())
