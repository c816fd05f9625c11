"""What `NormalizeObservation` has gathered in the environments that a user's trainer makes."""

from collections.abc import Sequence
from typing import Any

from trainables.envs.single import PlayableEnv, call_on_env
from trainables.envs.wrappers import normalizers
from trainables.envs.wrappers.normalizers import Moments, Statistics


class ObservationStatistics:
    """A trainer may make a copy at any time, so what is restored waits for copies to come."""

    def __init__(self) -> None:
        self._open: dict[int, PlayableEnv] = {}
        self._moments: dict[int, list[Moments]] = {}
        self._copies = 0
        self.start: Statistics = {}
        """Those that came with `start_from`."""

    def add(self, env: PlayableEnv) -> None:
        if not call_on_env(env, normalizers.moments_of):
            return
        call_on_env(env, normalizers.load_statistics, self.start, False)
        call_on_env(env, normalizers.load_moments, self._moments.get(self._copies, []))
        self._open[self._copies] = env
        self._copies += 1

    def remove(self, env: PlayableEnv) -> None:
        """Before it is closed. What it gathered still counts."""
        self.moments()
        self._open = {number: own for number, own in self._open.items() if own is not env}

    def moments(self) -> list[list[Moments]]:
        self._moments |= {
            n: call_on_env(env, normalizers.moments_of) for n, env in self._open.items()
        }
        return list(self._moments.values())

    def freeze_in(self, env: PlayableEnv) -> None:
        if moments := self.moments():
            call_on_env(
                env,
                normalizers.load_statistics,
                normalizers.statistics_of(moments, 1, last=False),
                True,
            )

    def state_dict(self) -> list[list[list[Any]]]:
        return [[list(layer) for layer in copy] for copy in self.moments()]

    def load_state_dict(self, saved: Sequence[Sequence[Sequence[Any]]]) -> None:
        self._moments = {n: [Moments(*layer) for layer in copy] for n, copy in enumerate(saved)}
        for number, env in self._open.items():
            call_on_env(env, normalizers.load_moments, self._moments.get(number, []))
