"""Builds a configuration's environments, replay buffer and learner, and runs their loop."""

import time
from contextlib import ExitStack, closing
from typing import Any

import torch

from trainables.algorithms.base import Task
from trainables.algorithms.off_policy import OffPolicyLearner
from trainables.algorithms.ppo import PPO
from trainables.common.episode_metrics import EpisodeMetrics
from trainables.common.messages import Metrics
from trainables.config import TrainingConfig
from trainables.envs import make_envs
from trainables.envs.base import Envs
from trainables.envs.building.one_per_machine import OnePerMachineEnvs
from trainables.envs.state.global_random import GlobalRandom
from trainables.envs.wrappers import normalizers
from trainables.evaluation.evaluate import Evaluation, statistics_to_keep
from trainables.own.learner import learner_type
from trainables.training import prefill, transfer
from trainables.training.base import BaseTraining, Diverged
from trainables.training.loop import Loop
from trainables.training.on_policy_loop import OnPolicyLoop
from trainables.training.replay_building import build_replay, build_rollout_buffer, build_storage
from trainables.training.weights import read_weights


class Training(BaseTraining):
    def __init__(self, config: TrainingConfig) -> None:
        super().__init__(config)
        seeds, resources, env = config.seed_list, config.resources, config.first_env
        self._evaluation: Evaluation | None = None
        self._global_random = GlobalRandom(config.seed, "training")
        with self.accelerator.active(), self._global_random.active(), ExitStack() as undo:
            envs = make_envs(env, seeds, env.n_envs, "training", resources.threads, config.steps)
            undo.enter_context(closing(envs))
            params = config.params.resolve(envs.spaces)
            task = Task(envs.spaces, seeds, config.steps)
            self.learner = learner_type(config.algorithm)(params, task, self.accelerator)
            if config.start_from:
                saved = read_weights(config.start_from, transfer.KEY)
                transfer.start_from(saved, self.learner)
                start = normalizers.from_weights(saved.row(0))
                envs.load_statistics([start] * (len(seeds) * env.n_envs), frozen=False)
            self.loop = self._build_loop(envs)
            self.episodes = self.loop.episodes
            self.episodes.own = EpisodeMetrics(config.metrics)
            envs.read_info(self.episodes.own.keys)
            undo.pop_all()

    def _build_loop(self, envs: Envs) -> Loop | OnPolicyLoop:
        config, learner, spaces = self.config, self.learner, envs.spaces
        if isinstance(learner, PPO):
            return OnPolicyLoop(envs, build_rollout_buffer(config, learner), learner)
        assert isinstance(learner, OffPolicyLearner)
        columns = prefill.transitions(config.prefill, config.first_env, spaces, envs.action_space)
        storage = build_storage(config, spaces, self.accelerator.device, prefill.count(columns))
        loop, self.storages = Loop(envs, build_replay(storage, learner, envs), learner), [storage]
        if columns:
            loop.prefill(prefill.steps(columns, config, spaces))
        return loop

    @property
    def steps(self) -> int:
        return self.loop.steps

    @property
    def can_be_packed(self) -> bool:
        """Whether it has nothing that only a model of its own can keep apart from other runs."""
        spaces = self.loop.envs.spaces
        is_plain = not (spaces.image or spaces.idles or spaces.agents > 1)
        return is_plain and not (self._global_random.was_used or self.loop.envs.seeds_its_class)

    @property
    def packs_faithfully(self) -> bool:
        """A GPU's kernels round by the number of rows, so only a CPU is held to the same bits."""
        on_gpu = self.accelerator.device.type == "cuda"
        return self.can_be_packed and (on_gpu or self.accelerator.rows_are_exact)

    def state_dict(self) -> dict[str, Any]:
        state = {"loop": self.loop.state_dict(), "global_random": self._global_random.states}
        return state | super().state_dict()

    def load_state_dict(self, saved: dict[str, Any]) -> int:
        with self.accelerator.active(), self._global_random.active():
            restarted = self.loop.load_state_dict(saved["loop"])
        self._global_random.states = saved["global_random"]
        super().load_state_dict(saved)
        return restarted

    def tensors(self) -> dict[str, torch.Tensor]:
        statistics = {name: torch.from_numpy(rows) for name, rows in self._statistics().items()}
        return self.learner.weights() | statistics

    def about(self) -> dict[str, Any]:
        params = self.learner.params.model_dump(mode="json")
        masked = {} if self.loop.masks.current is None else {"masked": True}
        spaces = self.learner.task.spaces.stored() | masked
        return super().about() | {"params": params, "spaces": spaces}

    def close(self) -> None:
        if self._evaluation:
            self._evaluation.close()
        self.learner.close()
        self.loop.envs.close()

    def _train(self, until: int, pause: float) -> None:
        loop = self.loop
        if isinstance(loop.envs, OnePerMachineEnvs) and not loop.envs.open:
            with GlobalRandom(self.config.seed, "training").active():
                loop.reopen()
        try:
            with self._global_random.active():
                while loop.steps < until and time.monotonic() < pause:
                    loop.step()
        except Exception as error:
            self.check(error)
        else:
            self.check()

    def check(self, error: Exception | SystemExit | None = None) -> None:
        """Raises `Diverged`, or else the `error` that the last steps met."""
        if not self.loop.is_finite():
            raise Diverged(self.steps) from error  # simulators tend to raise on a NaN action
        if error:
            raise error

    def _run_evaluation(self, pause: float) -> list[Metrics] | None:
        evaluation = self._evaluation or Evaluation(self.learner, self.config, self._statistics())
        self._evaluation = None  # one that raises or ends closes itself
        if (outcome := evaluation.work(pause)) is None:
            self._evaluation = evaluation
        return outcome

    def _statistics(self) -> normalizers.Statistics:
        return statistics_to_keep(self.config, self.loop.envs.moments())

    def _take_averages(self) -> Metrics:
        return self.learner.take_averages()
