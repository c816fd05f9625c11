"""Moves a known entry into a study's space, keeping what made it work rather than its numbers.

Two things are kept: the updates for each step, and the steps by which the target network lags.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import ValidationError

from trainables.algorithms import ALGORITHMS
from trainables.algorithms.params import LearnerParams, OffPolicyParams
from trainables.common.settings import SettingError
from trainables.training.probe import Probed
from tuner.core.key_paths import value_at
from tuner.space import space, ties
from tuner.space.nearest import UNKNOWN, near_each, nearest
from tuner.study.configs.portfolio import Entry

INTERVAL = "target_update_interval"
TIMING_KEYS = ("train_freq", "gradient_steps", INTERVAL, "policy_delay", "tau")
IMAGE_KEYS = ("net_arch", "conv_layers", "features_dim", "pixel_scale", "center_pixels")
INHERITED = {
    "actor_learning_rate": "learning_rate",
    "critic_learning_rate": "learning_rate",
    "ent_coef_learning_rate": "learning_rate",
    "critic_weight_decay": "weight_decay",
}
"""Keys that take another's value when they are not given."""
N_ENVS, TRAIN_FREQS = (1, 2, 4, 8, 16), (*range(1, 11), 16, 32, 64)  # tried in a range
ROUND_WEIGHT = 0.02  # a round's length and n_envs only decide between nearly equal update rates
# In a study that is shorter than the entry's, these shares of its steps are short enough.
WARM_UP_SHARE, LAG_SHARE = 0.05, 0.01
MAX_WARM_UP_SHARE = 0.1  # on another task than the entry's own
MAX_BUFFER = 1_000_000


class Timing(NamedTuple):
    params: OffPolicyParams
    n_envs: int

    @property
    def round_steps(self) -> int:
        return self.params.steps_per_round(self.n_envs)

    @property
    def update_rate(self) -> float:
        return self.params.updates_after(self.round_steps) / self.round_steps

    def target_period(self, algorithm: str) -> float:
        """The steps between moves of the target. Only DQN's key counts steps, and not updates."""
        every: int = getattr(self.params, INTERVAL, None) or getattr(self.params, "policy_delay", 1)
        return every if algorithm == "dqn" else every / self.update_rate

    def target_lag(self, algorithm: str) -> float:
        """A target that is copied more often than the network is trained still lags by a round."""
        return max(self.target_period(algorithm) / self.params.tau, self.round_steps)


@dataclass(frozen=True)
class BaseMove:
    entry: Entry
    algorithm: str
    tree: dict[str, Any]
    """The space of `algorithm` alone."""
    common: Probed
    """Gives the study's steps, and the values of keys that the entry knows nothing of."""

    @cached_property
    def _usual(self) -> dict[str, Any]:
        return self.common.config.as_study()

    @cached_property
    def _own_steps(self) -> int | None:
        return self.entry.steps_on(env.id for env in self.common.config.envs)

    @cached_property
    def _entry_steps(self) -> int:
        return self._own_steps or self.entry.steps_nearest(self.common.config.steps)

    def _shortened(self, count: float, enough: float) -> float:
        """A count of steps shrinks with the study, but not below the share that is `enough`."""
        steps = self.common.config.steps
        return min(count, max(count * steps / self._entry_steps, enough * steps))

    def _node(self, key: str) -> Any:
        return value_at(self.tree, ("params", key))

    def _realised(self, point: space.Point) -> dict[str, Any]:
        with suppress(SettingError):
            return ties.resolve(space.realise(self.tree, point))
        return {}

    def _n_envs(self, values: dict[str, Any]) -> int:
        return int(value_at(values, ("env", "n_envs")) or self.common.config.first_env.n_envs)

    def _known_values(self, params: LearnerParams) -> dict[str, Any]:
        """Every key that had an effect in the entry."""
        values = params.model_dump(mode="json")
        values |= {key: values[of] for key, of in INHERITED.items() if values.get(key, 0) is None}
        values["max_grad_norm"] = params.max_grad_norm or math.inf
        unknown = [key for key, _ in params.unused_keys() if key not in self.entry.params]
        if bool(self.common.convolved) != ("image" in self.entry.traits):
            unknown += IMAGE_KEYS
        for *section, key in (name.split(".") for name in unknown):
            if isinstance(owner := value_at(values, section), dict):
                owner[key] = UNKNOWN
        return values


class Move(BaseMove):
    """For an off-policy learner."""

    def point(self) -> space.Point:
        point = nearest(self.tree, [{"params": self._values}, self._usual])
        timed = [(one, timing) for one in self._rounds(point) if (timing := self._timing_at(one))]
        if not timed:
            return point
        point, timing = min(timed, key=lambda pair: self._misfit(pair[1]))
        return self._with_target_lag(point, timing)

    @cached_property
    def _known(self) -> Timing:
        return Timing(self._validated(self.entry.params), self.entry.n_envs)

    def _validated(self, values: dict[str, Any]) -> OffPolicyParams:
        params = ALGORITHMS[self.algorithm].params_type.model_validate(values)
        assert isinstance(params, OffPolicyParams)
        return params

    @cached_property
    def _values(self) -> dict[str, Any]:
        """The entry's values, with step counts that suit the study."""
        params, steps = self._known.params, self.common.config.steps
        values = self._known_values(params)
        warm_up = self._shortened(params.learning_starts, WARM_UP_SHARE)
        share = 1 if self._own_steps else MAX_WARM_UP_SHARE
        values["learning_starts"] = round(min(warm_up, share * steps))
        if params.buffer_size >= self._entry_steps:  # it forgot nothing
            values["buffer_size"] = max(params.buffer_size, min(steps, MAX_BUFFER))
        return values

    def _rounds(self, point: space.Point) -> Iterator[space.Point]:
        """`point` with various values of the keys that decide how often updates are made."""
        known = self._known
        for envs in near_each(value_at(self.tree, ("env", "n_envs")), (known.n_envs, *N_ENVS)):
            n_envs = self._n_envs(self._realised(point | envs))
            lengths = (known.round_steps / n_envs, *TRAIN_FREQS)
            for every in near_each(self._node("train_freq"), lengths):
                timing = self._timing_at(point | envs | every) or known
                updates = known.update_rate * timing.round_steps
                for made in near_each(self._node("gradient_steps"), [updates]):
                    yield point | envs | every | made

    def _misfit(self, timing: Timing) -> float:
        known = self._known
        ratios = (timing.round_steps / known.round_steps, timing.n_envs / known.n_envs)
        rest = ROUND_WEIGHT * sum(abs(math.log(ratio)) for ratio in ratios)
        return abs(math.log(timing.update_rate / known.update_rate)) + rest

    def _with_target_lag(self, point: space.Point, timing: Timing) -> space.Point:
        known = self._known
        lag = known.target_lag(self.algorithm)
        # At another update rate, the lag cannot be kept both in steps and in updates.
        lag = self._shortened(lag * math.sqrt(known.update_rate / timing.update_rate), LAG_SHARE)
        if math.isclose(lag, timing.target_lag(self.algorithm)):
            return point
        if self.algorithm == "dqn":
            point = point | nearest(self._node(INTERVAL), [lag * timing.params.tau])
        period = (self._timing_at(point) or timing).target_period(self.algorithm)
        return point | nearest(self._node("tau"), [period / lag])

    def _timing_at(self, point: space.Point) -> Timing | None:
        """None if it is invalid, as when a tie rounds to no updates."""
        values = self._realised(point)
        given = {key: one for key, one in values.get("params", {}).items() if key in TIMING_KEYS}
        with suppress(ValidationError):
            return Timing(self._validated(given), self._n_envs(values))
        return None
