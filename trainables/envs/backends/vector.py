"""Adapts a user's own Gymnasium `VectorEnv`, such as one simulation with many robots in it."""

from collections.abc import Callable, Hashable, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, iterate

from trainables.common import seeding
from trainables.common.cleanup import on_error
from trainables.common.data import Array, Games, Step
from trainables.common.info import read, unbatched
from trainables.common.masks import KEY, mask_in
from trainables.common.settings import SettingError
from trainables.envs.base import Envs
from trainables.envs.building.factory import EnvFactory
from trainables.envs.building.wrapping import make_wrapped
from trainables.envs.schedules import ScheduleClock, apply_schedules
from trainables.envs.spaces.allowed import allowed_action
from trainables.envs.spaces.interface import interface_of
from trainables.envs.wrappers import normalizers
from trainables.envs.wrappers.preprocessing import AgentPreprocessor
from trainables.envs.wrappers.rewards import OWN_REWARD, tap_sub_envs, tap_vector

UNSUPPORTED_OPTIONS = ("from_pixels", "frame_skip", "processes")
FINAL_OBSERVATION_KEYS = ("final_obs", "final_observation", "terminal_observation")
NOT_OF_A_STEP = (*FINAL_OBSERVATION_KEYS, "final_info")
SAME_STEP, NEXT_STEP = AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP


class VectorAdapter:
    """Hides the differences between Gymnasium's three autoreset modes."""

    def __init__(self, factory: EnvFactory) -> None:
        for key in (key for key in UNSUPPORTED_OPTIONS if getattr(factory.config, key)):
            message = "a vector environment must do this for its own copies. Remove it."
            raise SettingError((key,), message)
        self.env = env = tap_sub_envs(make_wrapped(factory))
        self._take_unclipped = tap_vector(env)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", NEXT_STEP))
        self._mode_declared, self._gives_final = "autoreset_mode" in env.metadata, False
        self._first_limits, self._later_limits = set[int](), set[int]()
        space, self.size = env.single_observation_space, int(env.num_envs)
        self._preprocessors = [AgentPreprocessor(space, factory.config) for _ in range(self.size)]
        self.observation_space = self._preprocessors[0].space
        self._batch_space = batch_space(space, self.size)
        apply_schedules(env, factory.config.schedules, 1.0)

    def reset(self, seed: int | None) -> list[Any]:
        for preprocessor in self._preprocessors:
            preprocessor.in_episode = False
        self._steps, self._last_ends = 0, np.zeros(self.size, int)
        batch, self._info = self.env.reset(seed=seed)
        self._over, self._reset_info = np.zeros(self.size, bool), None
        observations = iterate(self._batch_space, batch)
        if self._take_unclipped:
            self._take_unclipped()
        return [p(raw) for p, raw in zip(self._preprocessors, observations, strict=True)]

    def step(self, actions: list[Any]) -> list[Step]:
        """Returns a `Step` for each sub-environment.

        Those without an action take the first that their mask allows, or else repeat the first's.
        """
        space = self.env.single_action_space
        spare = (allowed_action(space, self.mask_of(i)) for i in range(len(actions), self.size))
        padded = actions + [actions[0] if one is None else one for one in spare]
        joint = np.array(padded, space.dtype)
        # Without a final observation, a time limit bootstraps from the one before it.
        needed = not self._gives_final and (self._mode == SAME_STEP or not self._mode_declared)
        previous = [deepcopy(p.source.observation) for p in self._preprocessors] if needed else []
        batch, rewards, terminated, truncated, info = self.env.step(joint)
        unclipped = self._take_unclipped() if self._take_unclipped else rewards
        over = np.logical_or(terminated, truncated)
        finals = next((info[key] for key in FINAL_OBSERVATION_KEYS if key in info), None)
        self._gives_final |= finals is not None and bool(over.any())
        undecided = not self._mode_declared and self._mode != SAME_STEP
        if undecided and self._detect_same_step(unclipped, over, truncated):
            self._mode = SAME_STEP
            for process, first in zip(self._preprocessors, previous, strict=False):
                if not process.in_episode:
                    process(first)
        if self._mode == AutoresetMode.DISABLED and over.any():
            finals = deepcopy(list(iterate(self._batch_space, batch)))
            if KEY in info:
                info = deepcopy(info)  # the reset may write into it
            batch, self._reset_info = self.env.reset(options={"reset_mask": over})
        self._info, self._over = info, over
        info, steps = info.get("final_info", info), []
        pairs = zip(self._preprocessors, iterate(self._batch_space, batch), strict=True)
        for i, (process, raw) in enumerate(pairs):
            live, was_reset, final = process.in_episode, over[i] and self._mode != NEXT_STEP, raw
            if was_reset and finals is not None and finals[i] is not None:
                final = finals[i]
            elif was_reset and previous and not terminated[i]:
                final = previous[i]
            successor = process(final)
            process.in_episode = not (live and over[i])
            observation = process(raw) if was_reset else successor
            reported = over[i] and "is_success" in info and info.get("_is_success", over)[i]
            success = float(info["is_success"][i]) if reported else np.nan
            outcome: Any = unclipped[i], rewards[i], bool(terminated[i]), over[i], success, live
            steps.append(Step(observation, successor, *outcome))
        return steps

    def mask_of(self, index: int) -> Any:
        """The action mask that came with one sub-environment's latest observation, or None."""
        info = self._reset_info if self._reset_info and self._over[index] else self._info
        if mask_in(info) is None:
            return None
        masks = {key: info[key] for key in (KEY, f"_{KEY}") if key in info}
        return mask_in(unbatched(masks, index, self.size))

    def final_mask_of(self, index: int) -> Any:
        """That of the final observation, if its episode has just ended and one was given."""
        is_next_episodes = self._mode == SAME_STEP and "final_info" not in self._info
        return mask_in(self.info_of(index)) if self._over[index] and not is_next_episodes else None

    def info_of(self, index: int) -> dict[str, Any]:
        """One sub-environment's `info` of the last step, not that of a reset which followed it."""
        final = self._info.get("final_info") if self._over[index] else None
        if final is not None and not isinstance(final, dict):  # as before Gymnasium 1.0
            return dict(final[index] or {})
        info = unbatched(self._info if final is None else final, index, self.size)
        return {key: info[key] for key in info if key not in NOT_OF_A_STEP}

    def _detect_same_step(self, rewards: Array, over: Array, truncated: Array) -> bool:
        """In next-step mode, a resetting step earns and ends nothing, and delays the time limit."""
        self._steps += 1
        for last_end in self._last_ends[np.asarray(truncated, bool)]:
            (self._later_limits if last_end else self._first_limits).add(self._steps - last_end)
        self._last_ends[np.asarray(over, bool)] = self._steps
        undelayed = len(self._first_limits) == 1 and self._later_limits == self._first_limits
        resetting = [not preprocessor.in_episode for preprocessor in self._preprocessors]
        return self._gives_final or undelayed or bool(np.logical_or(rewards, over)[resetting].any())


class VectorEnvs(Envs):
    """Gives each seed as many vector environments as its copies need.

    A resume restarts their episodes, since sub-environments have no common start to replay from.
    """

    def __init__(self, factory: EnvFactory, seeds: Array, clock: ScheduleClock) -> None:
        first = VectorAdapter(factory)
        self._seeds, self._clock, self._time, self.copies_per_instance = seeds, clock, 0, first.size
        cells = [(s, i) for s in range(len(seeds)) for i in range(0, seeds.shape[1], first.size)]
        self._vectors = {cells[0]: first}
        with on_error(self.close):
            for cell in cells[1:]:
                self._vectors[cell] = VectorAdapter(factory)
        self.action_space = first.env.single_action_space
        spaces, observations, actions = interface_of(
            first.observation_space, self.action_space, factory.config
        )
        self.spaces = replace(spaces, idles=True)
        self._encode, self._decode = observations.encode, actions.decode

    def first(self) -> gym.Env[Any, Any]:
        return SubEnv(self._vectors[0, 0])

    def reset(self) -> Array:
        observations: list[Any] = []
        for cell, vector in self._vectors.items():
            self._clock.apply(vector.env, self._time)
            seed = int(self._seeds[cell])
            seed = seeding.derive(seed, "restart", self._time) if self._time else seed
            observations += vector.reset(seed)[: self._seeds.shape[1] - cell[1]]
        return self._encode_all(observations)

    def step(self, actions: Array) -> Step:
        steps: list[Step] = []
        readings = np.empty(self._seeds.shape, object) if self.info_keys else None
        self._time += 1
        for (seed, start), vector in self._vectors.items():
            decoded = list(map(self._decode, actions[seed, start : start + vector.size]))
            steps += (own := vector.step(decoded)[: len(decoded)])
            if readings is not None:
                for i, step in enumerate(own):
                    found = read(vector.info_of(i), self.info_keys) if step.live else []
                    readings[seed, start + i] = found
            self._clock.apply(vector.env, self._time)
        observations, successors, *rest, _, _ = zip(*steps, strict=True)
        grids = (np.reshape(values, self._seeds.shape) for values in rest)
        reward, learning_reward, terminal, over, success, live = grids
        games = Games(reward * live, over & live, success, readings)
        encoded = self._encode_all(observations), self._encode_all(successors)
        masked = games.reward, learning_reward * live, terminal | ~live, over | ~live
        return Step(*encoded, *masked, success, live, games)

    def given_masks(self) -> Array:
        given = np.empty((*self._seeds.shape, 2), object)
        for (seed, start), vector in self._vectors.items():
            for i, pair in enumerate(given[seed, start : start + vector.size]):
                pair[0], pair[1] = vector.mask_of(i), vector.final_mask_of(i)
        return given

    def state_dict(self) -> dict[str, Any]:
        return {"time": self._time, "moments": self.moments()}

    def load_state_dict(self, saved: dict[str, Any], last: Array) -> tuple[Array, Array]:
        self._time = saved["time"]
        if self._time:  # or the first observations would count twice
            for vector, moments in zip(self._vectors.values(), saved["moments"], strict=False):
                normalizers.load_moments(vector.env, moments)
        return self.reset(), np.full(self._seeds.shape, self._time > 0)

    def moments(self) -> Sequence[list[normalizers.Moments]]:
        return [normalizers.moments_of(SubEnv(vector)) for vector in self._vectors.values()]

    def load_statistics(self, statistics: Sequence[normalizers.Statistics], frozen: bool) -> None:
        for (seed, start), vector in self._vectors.items():
            entry = statistics[seed * self._seeds.shape[1] + start]
            normalizers.load_statistics(SubEnv(vector), entry, frozen)

    def close(self) -> None:
        for vector in self._vectors.values():
            vector.env.close()

    def _encode_all(self, observations: Sequence[Any]) -> Array:
        flat = np.array(list(map(self._encode, observations)), self.spaces.dtype)
        return flat.reshape(*self._seeds.shape, *self.spaces.observation_shape)


class SubEnv(gym.Env[Any, Any]):
    """One sub-environment of a vector as a plain `Env`: the first, until `select` picks another."""

    def __init__(self, vector: VectorAdapter, learning: bool = False) -> None:
        self._vector, self._learning, self._index, self._count = vector, learning, 0, 1
        self.base_env, self.metadata, self.size = vector.env, vector.env.metadata, vector.size
        self.observation_space = vector.observation_space
        self.action_space = vector.env.single_action_space
        base = vector.env.unwrapped
        for name in ("compute_reward", "compute_terminated"):
            for owner in (base, *(env.unwrapped for env in getattr(base, "envs", ())[:1])):
                if hasattr(owner, name):
                    setattr(self, name, getattr(owner, name))

    def select(self, index: int, count: int, others: Callable[[Any, Hashable, Any], Any]) -> None:
        """`others(observation, key, mask)` acts for the rest of the first `count` copies."""
        self._index, self._count, self._others = index, count, others

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._observations, self._episodes = self._vector.reset(seed), np.zeros(self.size, int)
        mask = self._vector.mask_of(self._index)
        return self._observations[self._index], {} if mask is None else {KEY: mask}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = [
            action
            if i == self._index
            else self._others(observation, (i, self._episodes[i]), self._vector.mask_of(i))
            for i, observation in enumerate(self._observations[: self._count])
        ]
        steps = self._vector.step(actions)
        self._observations = [step.observation for step in steps]
        self._episodes += [bool(step.episode_over or not step.live) for step in steps]
        step = steps[self._index]
        info = self._vector.info_of(self._index)
        if not np.isnan(step.success):
            info["is_success"] = bool(step.success)
        if self._learning:
            info[OWN_REWARD] = float(step.reward)
        reward = step.learning_reward if self._learning else step.reward
        truncated = bool(step.episode_over and not step.terminal)
        return step.successor, float(reward), bool(step.terminal), truncated, info

    def render(self) -> Any:
        frames = self.base_env.render()
        return frames[self._index] if isinstance(frames, tuple | list) else frames

    def close(self) -> None:
        self.base_env.close()
