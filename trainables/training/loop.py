"""The off-policy loop: act, store, update."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from trainables.algorithms.off_policy import OffPolicyLearner
from trainables.common.data import Array, Step
from trainables.common.window import Window
from trainables.envs.base import Envs
from trainables.replay import Replay
from trainables.training.base_loop import BaseLoop

CENTERING_SAMPLES = 1024
# Limits for one seed, when the samples of several updates are drawn together:
MAX_BYTES_DRAWN = 2**18  # of observations
MAX_NOISE_DRAWN = 2**22


class Loop(BaseLoop[OffPolicyLearner[Any]]):
    """Counts as Stable-Baselines3 does: `train_freq` in vector steps, the rest in transitions."""

    def __init__(self, envs: Envs, replay: Replay, learner: OffPolicyLearner[Any]) -> None:
        super().__init__(envs, learner)
        self.replay, params = replay, learner.params
        if self.masks.current is not None:
            replay.storage.keep_masks()
        self._window = Window(params.sequence_length, self.observation)
        self._round_episodes: int = params.episodes_per_round
        self._round_steps: int = params.steps_per_round(self._n_envs)
        self._learning_starts: int = params.learning_starts
        self._last_round = self._episodes_since_round = 0
        self._updates_per_draw = self._choose_updates_per_draw()
        self._samples_per_draw = self._updates_per_draw * params.batch_size
        is_native = learner.accelerator.compiling and learner.accelerator.device.type == "cpu"
        self._lookups = replay.lookups() if is_native and learner.takes_lookups else None

    def step(self) -> None:
        learner, masks, observation = self.learner, self.masks, self.observation
        warm_up, n_envs = self._learning_starts, self._n_envs
        if self.steps < warm_up:
            action = learner.random_actions(self._slots, None, masks.current)
        else:
            action = learner.explore(self._window.inputs, self.steps, masks.current)
        step = self.envs.step(action)
        masks.follow(step)
        self.replay.storage.add(observation, action, step, masks.successor)
        learner.observe(observation, step)
        self.observation = step.observation
        self._window.push(step.observation, step.episode_over, step.terminal)
        steps = self.steps = self.steps + n_envs
        self.episodes.add(step.games or step, steps)

        learner.after_step(steps // n_envs, n_envs)
        if self._round_is_due(step):
            collected, self._last_round = steps - self._last_round, steps
            if steps > warm_up:
                self._learn(learner.params.updates_after(collected))

    def prefill(self, steps: Iterable[tuple[Array, Array, Step, Array | None]]) -> None:
        """Stores observations, actions, outcomes and successors' masks, before the first step."""
        storage, last = self.replay.storage, self.observation
        for observation, action, step, mask in steps:
            storage.add(observation, action, step, mask)
            self.learner.scaling.observe(self.learner.state, observation, step)
            last = step.observation
        if storage.head:
            storage.truncate(np.ones(last.shape[:2], bool), last, self.observation)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | self._own_state()

    def load_state_dict(self, saved: dict[str, Any]) -> int:
        self._load_own_state(saved)
        return super().load_state_dict(saved)

    def rows(self) -> dict[str, Any]:
        return super().rows() | self._own_state()

    def load_rows(self, rows: dict[str, Any]) -> None:
        super().load_rows(rows)
        self._load_own_state(rows)
        if rows["window"] is None:
            self._window.inputs = self.observation

    def _own_state(self) -> dict[str, Any]:
        return self.replay.state_dict() | {
            "round": (self._last_round, self._episodes_since_round),
            "window": self._window.inputs if self.learner.params.sequence_length else None,
        }

    def _load_own_state(self, saved: dict[str, Any]) -> None:
        self._last_round, self._episodes_since_round = saved["round"]
        self._window.inputs = saved["window"]
        self.replay.load_state_dict(saved)

    def _after_restoring(self, restarted: Array, last: Array) -> None:
        self._window.restore(self._window.inputs, self.observation, restarted)
        if restarted.any() and self.steps:
            self.replay.storage.truncate(restarted, last, self.observation)

    def _round_is_due(self, step: Step) -> bool:
        """If rounds are counted in episodes, there is only one seed: see `SequentialSeeds`."""
        if not self._round_episodes:
            return self.steps % self._round_steps == 0
        self._episodes_since_round += int(np.count_nonzero(step.scored.episode_over))
        if due := self._episodes_since_round >= self._round_episodes:
            self._episodes_since_round = 0
        return due

    def _learn(self, updates: int) -> None:
        learner = self.learner
        if self._lookups:
            for _ in range(updates // self._updates_per_draw):
                learner.learn(self._lookups(self._samples_per_draw), self.steps)
            return
        params, progress = learner.params, self.steps / learner.task.steps
        if learner.updates == 0 and params.center_pixels and self.envs.spaces.image:
            _, batch = self.replay.sample(CENTERING_SAMPLES, progress)
            learner.scaling.center_pixels(learner.state, batch.observation)
        for _ in range(updates // self._updates_per_draw):
            positions, batches = self.replay.sample(self._samples_per_draw, progress)
            learner.learn(batches, self.steps)
            if params.replay.prioritised:  # on a GPU, reading the errors means waiting
                self.replay.sampler.update_priorities(positions, learner.errors())

    def _choose_updates_per_draw(self) -> int:
        """A divisor of every round's updates. With priorities each batch needs the last update."""
        learner, params = self.learner, self.learner.params
        if params.replay.prioritised or (self._round_episodes and params.gradient_steps < 0):
            return 1
        updates = params.updates_after(self._round_steps)
        noise = sum(learner.state[name][0].numel() for name in learner.noise.names)
        fitting = MAX_BYTES_DRAWN // (params.batch_size * self._window.inputs[0, 0].nbytes)
        limit = max(1, min(updates, fitting, MAX_NOISE_DRAWN // max(noise, 1)))
        return next(count for count in range(limit, 0, -1) if updates % count == 0)
