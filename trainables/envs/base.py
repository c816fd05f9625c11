"""The one interface behind which every kind of environment stands."""

from collections.abc import Sequence
from typing import Any, Protocol

import gymnasium as gym

from trainables.common.data import Array, Spaces, Step
from trainables.envs.wrappers.normalizers import Moments, Statistics


class Envs(Protocol):
    """A grid of `[seed, environment]` copies that step together and reset themselves."""

    spaces: Spaces
    action_space: gym.Space[Any]
    """Of one agent, as the environment has it."""
    horizon: int | None
    """The most steps an episode can have, where that is known."""

    def reset(self) -> Array:
        """Seed every copy and return the first observations."""

    def step(self, actions: Array) -> Step: ...

    def keep_history(self) -> None:
        """From here on, keep what `state_dict` needs. For right after `reset`."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, saved: dict[str, Any], last: Array) -> tuple[Array, Array]:
        """Go from the first observations to where the saved copies stood, which showed `last`.

        Returns the observations, and which copies had to begin a new episode instead.
        """

    def moments(self) -> Sequence[list[Moments]]:
        """Of each `NormalizeObservation` in each copy, seed by seed."""

    def load_statistics(self, statistics: Sequence[Statistics], frozen: bool) -> None:
        """Gives each copy's `NormalizeObservation` its entry. For before `reset`."""

    def close(self) -> None: ...
