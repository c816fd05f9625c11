"""Builds the replay buffer or rollout buffer that a configuration asks for."""

import math
from contextlib import suppress
from typing import Any

import torch

from trainables.accel.device import has_room_for_replay
from trainables.algorithms.off_policy import OffPolicyLearner
from trainables.algorithms.params import OffPolicyParams
from trainables.algorithms.ppo import PPO
from trainables.algorithms.ppo_params import PPOParams
from trainables.common.data import Spaces
from trainables.config import TrainingConfig
from trainables.envs import goal_rules
from trainables.envs.base import Envs
from trainables.replay import PRIORITISED, Reader, Replay, Sampler
from trainables.replay.hindsight import Hindsight
from trainables.replay.live import LiveSampler
from trainables.replay.n_step import NStep
from trainables.replay.rollout import RolloutBuffer
from trainables.replay.storage import Storage
from trainables.replay.uniform import UniformSampler
from trainables.replay.windows import Windows


def build_storage(
    config: TrainingConfig, spaces: Spaces, device: torch.device, prefilled: int
) -> Storage:
    params = config.params
    assert isinstance(params, OffPolicyParams)
    grid = (config.seeds, config.first_env.n_envs * spaces.agents)
    capacity = _capacity(config, params.buffer_size, spaces, prefilled)
    size = config.seeds * capacity * Storage.bytes_per_step(spaces)
    needs_host = params.hindsight or params.sequence_length
    if not needs_host and has_room_for_replay(device, size, config.resources.gpu):
        with suppress(torch.OutOfMemoryError):  # another trial took the card's memory first
            return Storage(spaces, grid, capacity, device)
    return Storage(spaces, grid, capacity)


def build_replay(storage: Storage, learner: OffPolicyLearner[Any], envs: Envs) -> Replay:
    seeds = learner.task.seeds
    sampler: Sampler = LiveSampler(seeds) if envs.spaces.idles else UniformSampler(seeds)
    if (replay := learner.params.replay).prioritised:
        sampler = PRIORITISED[replay.name](seeds, storage.capacity, replay.alpha, replay.beta)
    return Replay(storage, sampler, _reader(learner, envs))


def build_rollout_buffer(config: TrainingConfig, learner: PPO) -> RolloutBuffer:
    spaces, params = learner.task.spaces, learner.params
    gamma, gae_lambda = (learner.column(key).numpy() for key in ("gamma", "gae_lambda"))
    length, slots = _rollout_size(config, params, spaces)
    shape = (length, len(learner.rows), slots)
    return RolloutBuffer(spaces, shape, params.normalize_observations, gamma, gae_lambda)


def _rollout_size(config: TrainingConfig, params: PPOParams, spaces: Spaces) -> tuple[int, int]:
    """Its steps, which are no more than can be filled, and its slots."""
    n_envs = config.first_env.n_envs
    return min(params.n_steps, -(-config.steps // n_envs)), n_envs * spaces.agents


def replay_bytes(config: TrainingConfig, spaces: Spaces, prefilled: int) -> int:
    """The memory that one seed's replay buffer or rollout takes."""
    if isinstance(params := config.params, PPOParams):
        per_step = RolloutBuffer.bytes_per_step(spaces, params.normalize_observations)
        return math.prod(_rollout_size(config, params, spaces)) * per_step
    if not isinstance(params, OffPolicyParams):
        return 0
    sampler = PRIORITISED.get(params.replay.name)
    per_step = Storage.bytes_per_step(spaces) + (sampler.BYTES_PER_STEP if sampler else 0)
    return _capacity(config, params.buffer_size, spaces, prefilled) * per_step


def _capacity(config: TrainingConfig, buffer_size: int, spaces: Spaces, prefilled: int) -> int:
    """No more than can be filled. If slots idle, at least two steps, so that one is live."""
    filled = config.steps * spaces.agents + prefilled
    minimum = 2 * config.first_env.n_envs * spaces.agents * spaces.idles
    return max(minimum, min(buffer_size, filled))


def _reader(learner: OffPolicyLearner[Any], envs: Envs) -> Reader:
    params, seeds = learner.params, learner.task.seeds
    returns = NStep(params.n_steps, [row.gamma for row in learner.rows])
    if (hindsight := params.hindsight) and (places := envs.spaces.goal):
        return Hindsight(returns, seeds, places, goal_rules(envs), hindsight.name, hindsight.k)
    return Windows(returns, params.sequence_length) if params.sequence_length else returns
