"""Scales observations and rewards for the networks. Replay and scores keep the raw values."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainables.accel.device import upload
from trainables.algorithms.optimiser import State
from trainables.algorithms.params import LearnerParams
from trainables.common.data import Array, Spaces, Step

CLIP = 10.0  # the bound on a normalised value, in standard deviations
LOADED_COUNT = 10_000.0  # statistics loaded with weights count as this many samples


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
    saved_with_weights = ("pixel_mean", "observation_mean", "observation_gain", "reward_gain")

    def __init__(self, rows: Sequence[LearnerParams], spaces: Spaces, device: torch.device) -> None:
        """`rows` has each seed's params."""
        params, n_seeds = rows[0], len(rows)
        self._gamma = np.array([[row.gamma] for row in rows])
        self._scale = np.array([[row.reward_scale] for row in rows])
        self._scale_on_device = torch.from_numpy(self._scale).float().to(device)
        self._is_scaled = any(row.reward_scale != 1 for row in rows)
        self._params, self._spaces, self._n_seeds = params, spaces, n_seeds
        wanted = {
            "observation": (params.normalize_observations, spaces.observation_shape),
            "reward": (params.normalize_rewards, ()),
        }
        self._moments = {k: Moments(n_seeds, shape) for k, (on, shape) in wanted.items() if on}
        self._returns: Array = np.zeros(())
        self._centred = False
        gain = torch.tensor(1 / params.pixel_scale)
        if spaces.inset:
            gain = torch.ones(spaces.observation_shape)
            gain[: math.prod(spaces.inset)] = 1 / params.pixel_scale
        self._pixel_gain = gain.to(device)

    def initial_state(self) -> State:
        state = {name: torch.from_numpy(values) for name, values in self._statistics().items()}
        if self._spaces.image:
            mean = torch.zeros(self._n_seeds, 1, *self._spaces.observation_shape)
            state["pixel_mean"] = mean.movedim(2, -1)  # channels last, like the network's images
        return state

    def observe(self, state: State, observation: Array, step: Step | None) -> None:
        if not self._moments:
            return
        with np.errstate(invalid="ignore", over="ignore"):  # the trial ends as diverged
            if "observation" in self._moments:
                self._moments["observation"].add(self._with_achieved_goals(observation))
            if step and "reward" in self._moments:
                returns = self._returns * self._gamma + step.learning_reward
                self._moments["reward"].add(returns)
                self._returns = returns * ~(step.episode_over | step.terminal)
            for name, values in self._statistics().items():
                state[name].copy_(upload(values, state[name].device))

    def load_statistics(self, state: State, weights: dict[str, Array]) -> None:
        """Takes the statistics of matching shape from one seed's saved weights."""
        saved = {k: weights[k] for k in self.saved_with_weights if k in weights and k in state}
        matching = {k: v for k, v in saved.items() if v.shape[1:] == state[k].shape[1:]}
        for name, values in matching.items():
            state[name].copy_(torch.tensor(values))
        self._centred = bool(np.any(matching.get("pixel_mean", 0)))
        for name, moments in self._moments.items():
            if (gain := matching.get(f"{name}_gain")) is not None:
                moments.mean[:], moments.variance[:] = matching.get(f"{name}_mean", 0), gain**-2
                moments.count = LOADED_COUNT

    def center_pixels(self, state: State, observations: Array | Tensor) -> None:
        """Centres images on the mean of these `[seed, sample, ...]` observations."""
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
        """Scales observations, puts channels last, and flattens sequences into the batch axis."""
        x = observation.flatten(1, 2) if self._params.sequence_length else observation
        if "observation" in self._moments:
            x = (x.float() - state["observation_mean"]) * state["observation_gain"]
            x = x.clamp(-CLIP, CLIP)
        return self.arranged(state, x)

    def normalized(self, observation: Array) -> Array:
        """The first half of `inputs`, for a rollout, which keeps what the policy saw."""
        if (moments := self._moments.get("observation")) is None:
            return observation
        with np.errstate(invalid="ignore", over="ignore"):
            centred = observation - moments.mean.astype(np.float32)
            scaled: Array = centred * moments.gain.astype(np.float32)
        return np.minimum(np.maximum(scaled, -CLIP), CLIP)

    def arranged(self, state: State, x: Tensor) -> Tensor:
        """The second half of `inputs`."""
        normalised = "observation" in self._moments
        if self._spaces.inset and not normalised:
            return (x - state["pixel_mean"]) * self._pixel_gain
        if not self._spaces.pixels:
            return x
        if normalised:
            return x.movedim(2, -1)
        return x.movedim(2, -1).float().sub_(state["pixel_mean"]).mul_(self._pixel_gain)

    def rewards(self, state: State, reward: Tensor, n_steps: int) -> Tensor:
        """Scales rewards that are each a sum over up to `n_steps` steps."""
        if self._params.normalize_rewards:
            limit = CLIP * n_steps
            reward = (reward * state["reward_gain"]).clamp(-limit, limit)
        return reward * self._scale_on_device if self._is_scaled else reward

    def step_rewards(self, reward: Array) -> Array:
        """Like `rewards`, for one step's, with the statistics as they are now."""
        if moments := self._moments.get("reward"):
            with np.errstate(invalid="ignore"):
                reward = np.minimum(np.maximum(reward * moments.gain, -CLIP), CLIP)
        return reward * self._scale if self._is_scaled else reward

    def state_dict(self) -> dict[str, Any]:
        moments = {name: vars(one) for name, one in self._moments.items()}
        return {"moments": moments, "returns": self._returns}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._returns = saved["returns"]
        for name, moments in self._moments.items():
            vars(moments).update(saved["moments"][name])

    def _with_achieved_goals(self, observation: Array) -> Array:
        """Adds copies with the achieved goal as the desired one, as hindsight replay will."""
        if not (self._params.relabels_goals and (places := self._spaces.goal)):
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
