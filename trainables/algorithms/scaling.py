"""Observations and rewards as the networks get them. Replay and scores keep the real ones."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainables.accel.device import upload
from trainables.algorithms.optimiser import State
from trainables.algorithms.params import OffPolicyParams
from trainables.common.data import Array, Spaces, Step

LIMIT = 10.0  # of a normalised value, in standard deviations
ADOPTED_COUNT = 10_000.0  # what statistics that came with weights count for, beside new values


class Moments:
    """The running mean and variance of each seed's values, as `[seed, 1, ...]`."""

    def __init__(self, n_seeds: int, shape: tuple[int, ...]) -> None:
        self.mean, self.variance = np.zeros((n_seeds, 1, *shape)), np.ones((n_seeds, 1, *shape))
        self.count = 1e-4

    def add(self, values: Array) -> None:
        gaps, count = values - self.mean, self.count + values.shape[1]
        shift = gaps.sum(1, keepdims=True) / count
        squares = self.variance * self.count + np.square(gaps).sum(1, keepdims=True)
        self.mean, self.count = self.mean + shift, count
        self.variance = np.maximum(squares / count - np.square(shift), 0)

    @property
    def gain(self) -> Array:
        return 1 / np.sqrt(self.variance + 1e-8)


class Scaling:
    kept = ("pixel_mean", "observation_mean", "observation_gain", "reward_gain")
    """The entries of the state that go with a policy's weights."""

    def __init__(self, params: OffPolicyParams, spaces: Spaces, n_seeds: int) -> None:
        self._params, self._spaces, self._n_seeds = params, spaces, n_seeds
        wanted = {
            "observation": (params.normalize_observations, spaces.observation_shape),
            "reward": (params.normalize_rewards, ()),
        }
        self._moments = {k: Moments(n_seeds, shape) for k, (on, shape) in wanted.items() if on}
        self._returns: Array = np.zeros(())
        self._centred = False

    def initial_state(self) -> State:
        state = {name: torch.from_numpy(values) for name, values in self._statistics().items()}
        if self._spaces.pixels:
            mean = torch.zeros(self._n_seeds, 1, *self._spaces.observation_shape)
            state["pixel_mean"] = mean.movedim(2, -1)  # laid out as the images are
            state["pixel_gain"] = torch.tensor(1 / self._params.pixel_scale)
        elif self._spaces.inset:
            state["pixel_mean"] = torch.zeros(self._n_seeds, 1, *self._spaces.observation_shape)
            state["pixel_gain"] = torch.ones(self._spaces.observation_shape)
            state["pixel_gain"][: math.prod(self._spaces.inset)] = 1 / self._params.pixel_scale
        return state

    def observe(self, state: State, observation: Array, step: Step) -> None:
        if not self._moments:
            return
        with np.errstate(invalid="ignore", over="ignore"):  # the trial ends as diverged
            if "observation" in self._moments:
                self._moments["observation"].add(self._as_learned_from(observation))
            if "reward" in self._moments:
                returns = self._returns * self._params.gamma + step.learning_reward
                self._moments["reward"].add(returns)
                self._returns = returns * ~(step.episode_over | step.terminal)
            for name, values in self._statistics().items():
                state[name].copy_(upload(values, state[name].device))

    def adopt(self, state: State, kept: dict[str, Array]) -> None:
        """Those of one seed's `kept` entries that have a place here."""
        fitting = {
            k: v for k, v in kept.items() if k in state and v.shape[1:] == state[k].shape[1:]
        }
        for name, values in fitting.items():
            state[name].copy_(torch.tensor(values))
        self._centred = bool(np.any(fitting.get("pixel_mean", 0)))
        for name, moments in self._moments.items():
            if (gain := fitting.get(f"{name}_gain")) is not None:
                moments.mean[:], moments.variance[:] = fitting.get(f"{name}_mean", 0), gain**-2
                moments.count = ADOPTED_COUNT

    def calibrate(self, state: State, observations: Array | Tensor) -> None:
        """Centre images on the mean of these `[seed, sample, ...]` observations."""
        if self._centred:
            return
        if isinstance(observations, Tensor):
            observations = observations.cpu().numpy()
        if self._params.sequence_length:
            observations = observations[:, :, -1]
        mean = torch.from_numpy(observations.mean(1, np.float64, keepdims=True))
        if self._spaces.inset:
            mean[..., math.prod(self._spaces.inset) :] = 0
        state["pixel_mean"].copy_(mean if self._spaces.inset else mean.movedim(2, -1))

    def inputs(self, state: State, observation: Tensor) -> Tensor:
        """Images get their channels last. The observations of a window follow each other."""
        x = observation.flatten(1, 2) if self._params.sequence_length else observation
        normalised = "observation" in self._moments
        if normalised:
            x = (x.float() - state["observation_mean"]) * state["observation_gain"]
            x = x.clamp(-LIMIT, LIMIT)
        if self._spaces.inset and not normalised:
            return (x - state["pixel_mean"]) * state["pixel_gain"]
        if not self._spaces.pixels:
            return x
        if normalised:
            return x.movedim(2, -1)
        return x.movedim(2, -1).float().sub_(state["pixel_mean"]).mul_(state["pixel_gain"])

    def rewards(self, state: State, reward: Tensor) -> Tensor:
        params = self._params
        if params.normalize_rewards:
            limit = LIMIT * params.n_steps
            reward = (reward * state["reward_gain"]).clamp(-limit, limit)
        return reward if params.reward_scale == 1 else reward * params.reward_scale

    def state_dict(self) -> dict[str, Any]:
        moments = {name: vars(one) for name, one in self._moments.items()}
        return {"moments": moments, "returns": self._returns}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._returns = saved["returns"]
        for name, one in self._moments.items():
            one.mean, one.variance, one.count = map(
                saved["moments"][name].get, ("mean", "variance", "count")
            )

    def _as_learned_from(self, observation: Array) -> Array:
        """Hindsight asks for goals that were achieved, however narrow the real ones are."""
        if not (self._params.hindsight and (places := self._spaces.goal)):
            return observation
        achieved, desired = (
            slice(at, at + places.size) for at in (places.achieved, places.desired)
        )
        relabelled = observation.copy()
        relabelled[..., desired] = observation[..., achieved]
        return np.concatenate([observation, relabelled], 1)

    def _statistics(self) -> dict[str, Array]:
        values = {f"{name}_gain": one.gain for name, one in self._moments.items()}
        if "observation" in self._moments:
            values["observation_mean"] = self._moments["observation"].mean
        return {name: array.astype(np.float32) for name, array in values.items()}
