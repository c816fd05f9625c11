"""Puts together the replay that a configuration asks for."""

from contextlib import suppress

import torch

from trainables.accel.device import has_room_for_replay
from trainables.common.data import Spaces
from trainables.config import TrainingConfig
from trainables.envs import goal_rules
from trainables.envs.base import Envs
from trainables.replay import PRIORITISED, Reader, Replay, Sampler
from trainables.replay.hindsight import Hindsight
from trainables.replay.living import LivingSampler
from trainables.replay.n_step import NStep
from trainables.replay.storage import Storage
from trainables.replay.uniform import UniformSampler
from trainables.replay.windows import Windows


def build_replay(
    config: TrainingConfig, envs: Envs, device: torch.device, prefilled: int
) -> Replay:
    chosen, seeds = config.params.replay, config.seed_list
    storage = _storage(config, envs.spaces, device, _capacity(config, envs.spaces, prefilled))
    sampler: Sampler = LivingSampler(seeds) if envs.spaces.idles else UniformSampler(seeds)
    if chosen.prioritised:
        sampler = PRIORITISED[chosen.name](seeds, storage.capacity, chosen.alpha, chosen.beta)
    return Replay(storage, sampler, _reader(config, envs))


def replay_bytes(config: TrainingConfig, spaces: Spaces, prefilled: int) -> int:
    """For one seed."""
    sampler = PRIORITISED.get(config.params.replay.name)
    each = Storage.bytes_per_step(spaces) + (sampler.BYTES_A_STEP if sampler else 0)
    return _capacity(config, spaces, prefilled) * each


def _capacity(config: TrainingConfig, spaces: Spaces, prefilled: int) -> int:
    """No more than can be filled. Where lanes idle, two steps, of which one has a transition."""
    filled = config.steps * spaces.agents + prefilled
    least = 2 * config.first_env.n_envs * spaces.agents * spaces.idles
    return max(least, min(config.params.buffer_size, filled))


def _storage(
    config: TrainingConfig, spaces: Spaces, device: torch.device, capacity: int
) -> Storage:
    grid = (config.seeds, config.first_env.n_envs * spaces.agents)
    size = config.seeds * capacity * Storage.bytes_per_step(spaces)
    reworked_by_the_host = config.params.hindsight or config.params.sequence_length
    if not reworked_by_the_host and has_room_for_replay(device, size, config.resources.gpu):
        with suppress(torch.OutOfMemoryError):  # another trial on the card was quicker
            return Storage(spaces, grid, capacity, device)
    return Storage(spaces, grid, capacity)


def _reader(config: TrainingConfig, envs: Envs) -> Reader:
    params = config.params
    returns = NStep(params.n_steps, params.gamma)
    if (chosen := params.hindsight) and (places := envs.spaces.goal):
        return Hindsight(returns, config.seed_list, places, goal_rules(envs), chosen.name, chosen.k)
    return Windows(returns, params.sequence_length) if params.sequence_length else returns
