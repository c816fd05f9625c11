"""The types that environments, replay and learners exchange, so that none imports another."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
T = TypeVar("T")


class GoalPlaces(NamedTuple):
    """The offsets of the two goals in a goal environment's observation, and their size."""

    achieved: int
    desired: int
    size: int


class Grid(NamedTuple):
    """An array with rows and columns within an observation vector: its offset and its axes."""

    start: int
    frames: int
    height: int
    width: int
    channels: int

    @property
    def image(self) -> tuple[int, ...]:
        return self.frames * self.channels, self.height, self.width

    @property
    def is_large(self) -> bool:
        """Whether it is too large to be a table of features, or a stack of vectors."""
        return min(self.height, self.width) >= (16 if self.image[0] > 1 else 36)


@dataclass(frozen=True)
class ObservationPart:
    """One array of a nested observation, among the encoded observation's values."""

    place: tuple[str | int, ...]
    start: int
    shape: tuple[int, ...]
    space: Any = field(default=None, hash=False)
    """Its Gymnasium space, or None for an image."""


class MaskLayout(NamedTuple):
    """How an environment's `info["action_mask"]` would be read."""

    size: int
    columns: tuple[int, ...]
    """With an `action_table`, the entry for each of its rows."""
    wanted: bool | None
    """`env.action_mask`. With None, masks are used if `reset` gives one."""


@dataclass(frozen=True)
class Spaces:
    """An environment as a learner sees it.

    Observations are float32 vectors, or uint8 images of `[channels, height, width]`. Discrete
    actions count from 0 and continuous ones lie in [-1, 1], whatever the environment's own range.
    """

    observation_shape: tuple[int, ...]
    discrete: bool
    n_actions: int
    """The number of discrete actions, or the length of a continuous one."""
    frame_stack: int = 1
    """An image's channels hold this many frames, oldest first, and zeros before an episode."""
    branches: tuple[int, ...] = ()
    """For an action of several discrete dimensions, the size of each. They sum to n_actions."""
    goal: GoalPlaces | None = field(default=None, compare=False)
    inset: tuple[int, ...] = ()
    """The shape of an image whose values make up the start of a vector."""
    agents: int = field(default=1, compare=False)
    """The agent slots in each environment: one for every agent that shares the policy."""
    idles: bool = field(default=False, compare=False)
    """Whether an agent slot may have steps that are not `live`."""
    grid: Grid | None = field(default=None, compare=False)
    """The input of `conv_layers` if there is no image."""
    structure: str = field(default="", compare=False)
    """The environment's observation is one array (""), a flat "dict", or otherwise "nested"."""
    first_action: int = field(default=0, compare=False)
    """The `start` of the environment's own `Discrete` actions."""
    bounds: tuple[tuple[float, float], ...] = field(default=(), compare=False)
    """The environment's own range of each continuous action."""
    masks: MaskLayout | None = field(default=None, compare=False)
    """None if these actions cannot be masked."""
    parts: tuple[ObservationPart, ...] = field(default=(), compare=False, repr=False)

    def stored(self) -> dict[str, Any]:
        """The fields that describe a file of weights."""
        unstored = ("bounds", "masks", "parts")
        return {key: one for key, one in asdict(self).items() if key not in unstored}

    @property
    def action_shape(self) -> tuple[int, ...]:
        if not self.discrete:
            return (self.n_actions,)
        return (len(self.branches),) if self.branches else ()

    @property
    def pixels(self) -> bool:
        return len(self.observation_shape) == 3

    @property
    def dtype(self) -> type[np.generic]:
        return np.uint8 if self.pixels else np.float32

    @property
    def image(self) -> tuple[int, ...]:
        """The shape of the image that an observation is or holds, if any."""
        return self.observation_shape if self.pixels else self.inset


class IncompatibleWeights(ValueError):
    """Saved weights do not fit this configuration on this environment."""


def random_actions(spaces: Spaces, generator: np.random.Generator, count: int) -> Array:
    shape = (count, *spaces.action_shape)
    if spaces.discrete:
        return generator.integers(spaces.branches or spaces.n_actions, size=shape)
    return generator.uniform(-1, 1, shape).astype(np.float32)


def by_dimension(values: Array, spaces: Spaces) -> list[Array]:
    """Splits values for every discrete action into a view for each dimension."""
    if not spaces.branches:
        return [values]
    return np.split(values, np.cumsum(spaces.branches[:-1], dtype=int), -1)


def best_actions(scores: Array, spaces: Spaces, mask: Array | None = None) -> Array:
    """The allowed action with the highest score, for each dimension if there are several."""
    if mask is not None:
        scores = np.where(mask, scores, -np.inf)
    if not spaces.branches:
        best: Array = scores.argmax(-1)
        return best
    return np.stack([head.argmax(-1) for head in by_dimension(scores, spaces)], -1)


class Games(NamedTuple):
    """A step's outcome for each whole environment, as `[seed, environment]`. Scores use this."""

    reward: Array
    episode_over: Array
    success: Array
    readings: Array | None = None
    """Each environment's `Readings` as an object, once `Envs.read_info` has named some keys."""

    @property
    def may_end(self) -> bool:
        return True


class Step(NamedTuple):
    """The outcome of one action in every agent slot. Each field is `[seed, slot, ...]`."""

    observation: Array
    """What to act on next: after an episode's end, the first observation of the next episode."""
    successor: Array
    """What the action led to: after an episode's end, its true last observation."""
    reward: Array
    """The environment's raw reward, which returns are summed from."""
    learning_reward: Array
    """The reward after clipping and scaling wrappers."""
    terminal: Array
    """Do not bootstrap from this step: a true end, or a lost life, but not a time limit."""
    episode_over: Array
    """The episode is over, for whatever reason, and the environment has been reset."""
    success: Array
    """`info["is_success"]` where an episode ended and reported it, otherwise NaN."""
    live: Array | None = None
    """False where there was no transition, as for a dead agent. Both end flags are then set."""
    games: Games | None = None
    """Given only with `readings`, or where the environments' outcomes differ from the slots'."""
    may_end: bool = True
    """False if it is known that no end flag is set, and so that `successor` is `observation`."""

    @property
    def scored(self) -> "Games | Step":
        return self.games or self


class GoalRules(Protocol):
    """Computes a goal environment's rewards and terminations for any `[row, goal]` goals."""

    def rewards(self, achieved: Array, desired: Array) -> Array: ...

    def terminals(self, achieved: Array, desired: Array) -> Array: ...


class Batch(NamedTuple, Generic[T]):
    """Transitions, as `[seed, batch, ...]`. The target is `reward + discount * V(successor)`."""

    observation: T
    action: T
    reward: T
    discount: T
    successor: T
    weight: T
    """Each sample's weight in the Q loss."""


class MaskedBatch(NamedTuple, Generic[T]):
    """A `Batch` with the actions that each successor allows."""

    observation: T
    action: T
    reward: T
    discount: T
    successor: T
    weight: T
    successor_mask: T


AnyBatch = Batch[T] | MaskedBatch[T]


class Lookup(NamedTuple):
    """Batches that are still in the replay, for a compiled update to read as its first step."""

    rows: Array
    """`[seed, batch]` places in the replay."""
    read: Callable[[Any], Batch[Any]]
    """From a tensor of such rows to their transitions, in tensor operations."""


class Sampled(NamedTuple):
    """A stochastic policy's `[seed, slot, dimension]` actions, as it drew them."""

    action: Array
    log_prob: Array
    value: Array
    """The value of the state that it was drawn in."""


class Rollout(NamedTuple, Generic[T]):
    """On-policy samples: `[step, seed, slot, ...]` in a buffer, `[seed, batch, ...]` in a batch."""

    observation: T
    action: T
    log_prob: T
    value: T
    advantage: T
    live: T
    """Whether there is a sample in this place."""
    mask: T | None = None
