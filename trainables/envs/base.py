"""The one interface behind which every kind of environment stands."""

from typing import Protocol

from trainables.data import Array, Spaces, Step


class Envs(Protocol):
    """A grid of `[seed, environment]` copies that step together and reset themselves."""

    spaces: Spaces
    horizon: int | None
    """The most steps an episode can have, where that is known."""

    def reset(self) -> Array:
        """Seed every copy and return the first observations."""

    def step(self, actions: Array) -> Step: ...

    def close(self) -> None: ...
