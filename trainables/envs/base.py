"""The interface through which training and evaluation step every kind of environment."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import gymnasium as gym

from trainables.common.data import Array, Spaces, Step
from trainables.envs.wrappers.normalizers import Moments, Statistics

Cell = tuple[int, ...]
"""The index of one copy: `(seed, environment)`."""


class Envs(Protocol):
    """A `[seed, environment]` grid of copies that step together and reset themselves."""

    spaces: Spaces
    action_space: gym.Space[Any]
    """One agent's action space, as the environment declares it."""
    horizon: int | None = None
    """The time limit of an episode in steps, if it is known."""
    copies_per_instance: int = 1
    """More than 1 for a user's vector environment."""
    info_keys: Sequence[str] = ()
    seeds_its_class: bool = False
    """Whether `reset` has seeded a space that every copy in the process shares."""

    def reset(self) -> Array:
        """Seeds every copy and returns the first observations."""

    def step(self, actions: Array) -> Step: ...

    def given_masks(self) -> Array | None:
        """Each slot's `info["action_mask"]` or None, as `[seed, slot, 2]` objects.

        The first is for its latest observation, and the second for its last episode's final one.
        """
        return None

    def read_info(self, keys: Sequence[str]) -> None:
        """From now on, each step's `games.readings` has the values of these keys of `info`."""
        self.info_keys = keys

    def keep_history(self) -> None:
        """Starts recording what `state_dict` needs. Call it right after `reset`."""
        return

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, saved: dict[str, Any], last: Array) -> tuple[Array, Array]:
        """Moves freshly reset copies to the saved state, whose observations were `last`.

        Returns the observations, and a mask of the copies that had to start a new episode instead.
        """

    def moments(self) -> Sequence[list[Moments]]:
        """For each copy, seed by seed, the statistics of its `NormalizeObservation` wrappers."""
        return []

    def load_statistics(self, statistics: Sequence[Statistics], frozen: bool) -> None:
        """Sets each copy's `NormalizeObservation` statistics. Call it before `reset`."""
        return

    def call_on_first(self, function: Callable[[Any], Any]) -> Any:
        """Calls `function` with the backend that holds the first copy, in that one's process."""
        return function(self)

    def close(self) -> None: ...
