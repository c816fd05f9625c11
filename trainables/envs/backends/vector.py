"""A user's own vector environment, such as one base_env with many robots in it."""

from collections.abc import Callable, Hashable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, iterate

from trainables.common import seeding
from trainables.common.data import Array, Games, Step, with_agent_slots
from trainables.common.settings import SettingError
from trainables.envs.building.factory import EnvFactory
from trainables.envs.building.wrapping import make_wrapped
from trainables.envs.schedules import apply_schedules
from trainables.envs.spaces.interface import interface_of
from trainables.envs.wrappers import normalizers
from trainables.envs.wrappers.agent_preprocessor import AgentPreprocessor
from trainables.envs.wrappers.normalizers import Moments, Statistics
from trainables.envs.wrappers.rewards import OWN_REWARD, tap_vector, with_tapped_copies

NOT_FOR_VECTORS = ("from_pixels", "frame_skip", "processes")
SAME_STEP = AutoresetMode.SAME_STEP
LAST_OBSERVATIONS = ("final_obs", "final_observation", "terminal_observation")


class SubEnvStep(NamedTuple):
    """One copy's step. One that only restarts it is not `live`."""

    observation: Any
    successor: Any
    reward: float
    learning_reward: float
    terminal: bool
    ended: bool
    success: float
    live: bool


class VectorAdapter:
    """Makes Gymnasium's three ways of restarting a copy look alike."""

    def __init__(self, make: EnvFactory) -> None:
        for key in (key for key in NOT_FOR_VECTORS if getattr(make.config, key)):
            raise SettingError(
                (key,), "a vector environment must do this for its own copies. Remove it."
            )
        self.env = env = with_tapped_copies(make_wrapped(make))
        self._own_rewards = tap_vector(env)
        self._tells_last, self._declared = False, "autoreset_mode" in env.metadata
        self._first_limits, self._later_limits = set[int](), set[int]()
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.seats = [
            AgentPreprocessor(env.single_observation_space, make.config)
            for _ in range(env.num_envs)
        ]
        self._batch = batch_space(env.single_observation_space, env.num_envs)
        apply_schedules(env, make.config.schedules, 1.0)

    def reset(self, seed: int | None) -> list[Any]:
        for seat in self.seats:
            seat.taken = False
        self._steps, self._last_ends = 0, np.zeros(len(self.seats), int)
        seen = iterate(self._batch, self.env.reset(seed=seed)[0])
        if self._own_rewards:
            self._own_rewards()
        return [seat.show(one) for seat, one in zip(self.seats, seen, strict=True)]

    def step(self, actions: list[Any]) -> list[SubEnvStep]:
        """Copies that are given no action take the first one's."""
        space, count = self.env.single_action_space, len(self.seats)
        actions = actions + actions[:1] * (count - len(actions))
        # For want of a last observation, a time limit bootstraps from the one before it.
        lacking = not self._tells_last and (self._mode == SAME_STEP or not self._declared)
        before = [deepcopy(seat.seen) for seat in self.seats] if lacking else []
        seen, rewards, ends, cuts, info = self.env.step(np.array(actions, space.dtype))
        own = self._own_rewards() if self._own_rewards else rewards
        over = np.logical_or(ends, cuts)
        last = next((info[key] for key in LAST_OBSERVATIONS if key in info), None)
        if last is not None and over.any():
            self._tells_last = True
        if (
            not self._declared
            and self._mode != SAME_STEP
            and self._restarts_at_once(own, over, cuts)
        ):
            self._mode = SAME_STEP
            for seat, start in zip(self.seats, before, strict=False):
                if not seat.taken:
                    seat.show(start)
        if self._mode == AutoresetMode.DISABLED and over.any():
            last = deepcopy(list(iterate(self._batch, seen)))
            seen, _ = self.env.reset(options={"reset_mask": over})
        told = info.get("final_info", info)
        turns = []
        for at, (seat, one) in enumerate(zip(self.seats, iterate(self._batch, seen), strict=True)):
            live, restarts = seat.taken, over[at] and self._mode != AutoresetMode.NEXT_STEP
            final = one
            if restarts and last is not None and last[at] is not None:
                final = last[at]
            elif restarts and before and not ends[at]:
                final = before[at]
            successor = seat.show(final)
            seat.taken = not (live and over[at])
            shown = seat.show(one) if restarts else successor
            known = over[at] and "is_success" in told and told.get("_is_success", over)[at]
            success = float(told["is_success"][at]) if known else np.nan
            outcome = own[at], rewards[at], bool(ends[at]), over[at], success, live
            turns.append(SubEnvStep(shown, successor, *outcome))
        return turns

    def _restarts_at_once(self, rewards: Array, over: Array, cuts: Array) -> bool:
        """A step that only restarts a copy earns and ends nothing, and delays its time limit."""
        self._steps += 1
        for last_end in self._last_ends[np.asarray(cuts, bool)]:
            (self._later_limits if last_end else self._first_limits).add(self._steps - last_end)
        self._last_ends[np.asarray(over, bool)] = self._steps
        undelayed = len(self._first_limits) == 1 and self._later_limits == self._first_limits
        restarting = [not seat.taken for seat in self.seats]
        return self._tells_last or undelayed or bool(np.logical_or(rewards, over)[restarting].any())


class VectorEnvs:
    """Each seed gets as many scenes as its copies fill."""

    def __init__(self, make: EnvFactory, seeds: Array, progress_per_step: float | None) -> None:
        first = VectorAdapter(make)
        self._seeds, self.size = seeds, len(first.seats)
        cells = [(s, at) for s in range(len(seeds)) for at in range(0, seeds.shape[1], self.size)]
        self._scenes = {cell: first if cell == (0, 0) else VectorAdapter(make) for cell in cells}
        self.action_space: gym.Space[Any] = first.env.single_action_space
        self.horizon: int | None = None
        spaces, sight, actions = interface_of(first.seats[0].space, self.action_space, make.config)
        self.spaces, self._encode, self._decode = (
            with_agent_slots(spaces, 1),
            sight.encode,
            actions.decode,
        )
        self._schedules, self._pace, self._time = (
            progress_per_step and make.config.schedules,
            progress_per_step or 0.0,
            0,
        )

    def first(self) -> gym.Env[Any, Any]:
        return SubEnv(self._scenes[0, 0])

    def reset(self) -> Array:
        self._follow()
        seen: list[Any] = []
        for cell, base_env in self._scenes.items():
            seed = int(self._seeds[cell])
            seed = seeding.derive(seed, "restart", self._time) if self._time else seed
            seen += base_env.reset(seed)[: self._seeds.shape[1] - cell[1]]
        return self._encoded(seen)

    def step(self, actions: Array) -> Step:
        turns: list[SubEnvStep] = []
        for (seed, at), base_env in self._scenes.items():
            own = [self._decode(action) for action in actions[seed, at : at + self.size]]
            turns += base_env.step(own)[: len(own)]
        self._time += 1
        self._follow()
        shown, successors, *rest = zip(*turns, strict=True)
        grids = (np.reshape(values, self._seeds.shape) for values in rest)
        reward, learned, terminal, ended, success, live = grids
        games = Games(reward := reward * live, ended & live, success)
        seen = self._encoded(shown), self._encoded(successors)
        return Step(
            *seen, reward, learned * live, terminal | ~live, ended | ~live, success, live, games
        )

    def keep_history(self) -> None:
        """Its copies have no common start from which they could be played again."""

    def state_dict(self) -> dict[str, Any]:
        return {"time": self._time, "moments": self.moments()}

    def load_state_dict(self, saved: dict[str, Any], last: Array) -> tuple[Array, Array]:
        self._time = saved["time"]
        for base_env, moments in zip(self._scenes.values(), saved.get("moments", ()), strict=False):
            if self._time:  # or the first observations would count twice
                normalizers.load_moments(base_env.env, moments)
        return self.reset(), np.full(self._seeds.shape, self._time > 0)

    def moments(self) -> Sequence[list[Moments]]:
        return [normalizers.moments_of(SubEnv(base_env)) for base_env in self._scenes.values()]

    def load_statistics(self, statistics: Sequence[Statistics], frozen: bool) -> None:
        for (seed, at), base_env in self._scenes.items():
            normalizers.load_statistics(
                SubEnv(base_env), statistics[seed * self._seeds.shape[1] + at], frozen
            )

    def close(self) -> None:
        for base_env in self._scenes.values():
            base_env.env.close()

    def _follow(self) -> None:
        for base_env in self._scenes.values():
            apply_schedules(base_env.env, self._schedules or None, self._time * self._pace)

    def _encoded(self, seen: Any) -> Array:
        flat = np.array([self._encode(one) for one in seen], self.spaces.dtype)
        return flat.reshape(*self._seeds.shape, *self.spaces.observation_shape)


class SubEnv(gym.Env[Any, Any]):
    """A vector environment as a single one: its first copy, unless `take_seat` names another."""

    def __init__(self, base_env: VectorAdapter, learning: bool = False) -> None:
        self._learning, self.size = learning, len(base_env.seats)
        self._seat, self._count = 0, 1
        self._scene, self.base_env, self.metadata = base_env, base_env.env, base_env.env.metadata
        self.observation_space = base_env.seats[0].space
        self.action_space = base_env.env.single_action_space
        base = base_env.env.unwrapped
        for name in ("compute_reward", "compute_terminated"):
            for owner in (base, *(one.unwrapped for one in getattr(base, "envs", ())[:1])):
                if hasattr(owner, name):
                    setattr(self, name, getattr(owner, name))

    def take_seat(self, seat: int, count: int, others: Callable[[Any, Hashable], Any]) -> None:
        """`others` acts for the rest of the first `count` copies, with a key for each episode."""
        self._seat, self._count, self._others = seat, count, others

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._views = [(seen, 0) for seen in self._scene.reset(seed)]
        return self._views[self._seat][0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = [
            action if at == self._seat else self._others(seen, (at, ends))
            for at, (seen, ends) in enumerate(self._views[: self._count])
        ]
        turns = self._scene.step(actions)
        self._views = [
            (turn.observation, ends + bool(turn.ended or not turn.live))
            for turn, (_, ends) in zip(turns, self._views, strict=True)
        ]
        turn = turns[self._seat]
        info: dict[str, Any] = {} if np.isnan(turn.success) else {"is_success": bool(turn.success)}
        cut = bool(turn.ended and not turn.terminal)
        if self._learning:
            info[OWN_REWARD] = float(turn.reward)
        reward = turn.learning_reward if self._learning else turn.reward
        return turn.successor, float(reward), turn.terminal, cut, info

    def render(self) -> Any:
        frames = self._scene.env.render()
        return frames[self._seat] if isinstance(frames, tuple | list) else frames

    def close(self) -> None:
        self._scene.env.close()
