"""Policies, which turn one observation of an environment into an action."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from trainables.accel.accelerate import Accelerator
from trainables.algorithms.base import Task
from trainables.common.data import Array, random_actions
from trainables.common.masks import encode_mask, random_allowed
from trainables.common.window import Window
from trainables.config import TrainingConfig
from trainables.envs.single import PlayableEnv, make_env, spaces_of
from trainables.envs.spaces.interface import interface_of
from trainables.envs.wrappers import normalizers
from trainables.own.learner import learner_type
from trainables.policy import trainer

_FALSE = np.zeros((1, 1), bool)
GymSpaces = tuple[gym.Space[Any], gym.Space[Any]]


class Decision(NamedTuple):
    """An observation and the greedy action for it, both in a learner's encoding."""

    observation: Array
    inputs: Array
    """The network's `[1, 1, ...]` input: for a recurrent policy, the latest few observations."""
    greedy: Array


class Player:
    """Makes a policy of any function from an observation to an action."""

    def __init__(
        self,
        config: TrainingConfig,
        spaces: GymSpaces,
        act: Callable[[Any], Any],
        statistics: normalizers.Statistics | None = None,
    ) -> None:
        self.config, self.spaces, self._act = config, spaces, act
        self.statistics = statistics or {}
        self.interface = interface_of(*spaces, config.first_env, strict=False)
        self.user_code: Callable[[], AbstractContextManager[None]] = nullcontext
        """A context in which the user's modules are of the version that the policy trained with."""

    def __call__(self, observation: Any, agent: Hashable = None, action_mask: Any = None) -> Any:
        mask = None
        if action_mask is not None:
            if not self.takes_masks:
                raise ValueError(f"{self.config.algorithm} takes no action_mask. DQN and PPO do")
            mask = encode_mask(action_mask, self.interface.spaces)
        return self.interface.actions.decode(self.decide(observation, agent, mask).greedy)

    @property
    def takes_masks(self) -> bool:
        return learner_type(self.config.algorithm).takes_masks

    def uses_masks(self, first: Iterable[Any]) -> bool:
        """Whether it plays by the masks of an environment whose reset gave these."""
        if not (self.takes_masks and (layout := self.interface.spaces.masks)):
            return False
        return any(one is not None for one in first) if layout.wanted is None else layout.wanted

    def reset(self) -> None:
        """Forgets the observations so far. A recurrent policy needs this between episodes."""

    def make_env(self, render: bool = False) -> PlayableEnv:
        """The environment that it is evaluated on, with its wrappers and preprocessing."""
        with self.user_code():
            return make_env(self.config.evaluated_env, render, self.statistics)

    def decide(
        self, observation: Any, agent: Hashable = None, mask: Array | None = None
    ) -> Decision:
        encoded = self.encoded(observation)
        if f"{normalizers.LAST}.mean" in self.statistics:
            observation = encoded.reshape(np.shape(observation))
        greedy = self.interface.actions.encode(self._act(observation))
        return Decision(encoded, encoded[None, None], np.asarray(greedy))

    def random_action(self, generator: np.random.Generator, mask: Array | None = None) -> Array:
        if mask is not None:
            return random_allowed(self.interface.spaces, generator, mask)
        return np.asarray(random_actions(self.interface.spaces, generator, 1)[0])

    def values(self, inputs: Array, action: Array) -> Array | None:
        """The Q-values of `Learner.values`, or None if the policy has none."""
        return None

    def active(self) -> AbstractContextManager[None]:
        return nullcontext()

    def encoded(self, observation: Any) -> Array:
        spaces = self.interface.spaces
        try:
            encoded = np.array(self.interface.observations.encode(observation), spaces.dtype)
        except (TypeError, ValueError, KeyError, IndexError):
            encoded = None
        if encoded is None or encoded.shape != spaces.observation_shape:
            wanted = self.spaces[0]
            raise ValueError(f"a policy takes one observation of {wanted}, as its make_env() gives")
        if self.statistics:
            return np.asarray(normalizers.normalize(encoded[None, None], self.statistics)[0, 0])
        return encoded


class Policy(Player):
    """One seed's trained networks. `policy(observation)` is the greedy action.

    It runs on the CPU, and can be pickled. Its interface is that call, `reset` and `make_env`.
    """

    def __init__(
        self, config: TrainingConfig, weights: Mapping[str, Array], spaces: GymSpaces | None = None
    ) -> None:
        """Takes one task and one seed. Without `spaces`, the environment is built to find them."""
        if spaces is None:
            with closing(make_env(config.first_env)) as env:
                spaces = spaces_of(env)
        super().__init__(config, spaces, self, normalizers.from_weights(weights))
        self._weights, self._windows, self.learner = dict(weights), dict[Hashable, Window](), None
        if config.whole_trainer:
            self._act = trainer.load_act(config, weights)
            return
        task = Task(self.interface.spaces, [config.seed], config.steps)
        params = config.params.resolve(task.spaces)
        accelerator = Accelerator(compile=False, allow_gpu=False)
        self.learner = learner_type(config.algorithm)(params, task, accelerator)
        self.learner.load_weights(weights)

    def reset(self) -> None:
        self._windows.clear()

    def decide(
        self, observation: Any, agent: Hashable = None, mask: Array | None = None
    ) -> Decision:
        if self.learner is None:
            return super().decide(observation, agent)
        encoded = self.encoded(observation)
        if window := self._windows.get(agent):
            window.push(encoded[None, None], _FALSE, _FALSE)
        else:
            length = self.learner.params.sequence_length
            window = self._windows[agent] = Window(length, encoded[None, None])
        return Decision(encoded, window.inputs, self.learner.greedy(window.inputs, mask)[0, 0])

    def random_action(self, generator: np.random.Generator, mask: Array | None = None) -> Array:
        if self.learner is None:
            return super().random_action(generator)
        masks = None if mask is None else mask[None, None]
        return np.asarray(self.learner.random_actions(1, [generator], masks)[0, 0])

    def values(self, inputs: Array, action: Array) -> Array | None:
        values = self.learner.values(inputs, action[None, None]) if self.learner else None
        return None if values is None else values[0, 0]

    def active(self) -> AbstractContextManager[None]:
        return self.learner.accelerator.active() if self.learner else nullcontext()

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle_policy, (self.config.model_dump(mode="json"), self._weights, self.spaces)


def unpickle_policy(config: dict[str, Any], weights: dict[str, Array], spaces: GymSpaces) -> Policy:
    """The only name of this package in a pickled policy, so it must not move or change."""
    return Policy(TrainingConfig.model_validate(config), weights, spaces)
