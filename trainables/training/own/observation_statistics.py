"""Tracks the `NormalizeObservation` statistics of the environments that a user's trainer makes."""

from collections.abc import Sequence
from typing import Any

from trainables.envs.single import PlayableEnv, call_on_env
from trainables.envs.wrappers import normalizers
from trainables.envs.wrappers.normalizers import Moments, Statistics


class ObservationStatistics:
    """A trainer may make an environment at any time, so restored moments wait for theirs."""

    def __init__(self) -> None:
        self._open: dict[int, PlayableEnv] = {}
        self._moments: dict[int, list[Moments]] = {}
        self._copies = 0
        self.start: Statistics = {}
        """The statistics that came with `start_from`."""

    def add(self, env: PlayableEnv) -> None:
        if not call_on_env(env, normalizers.moments_of):
            return
        call_on_env(env, normalizers.load_statistics, self.start, False)
        call_on_env(env, normalizers.load_moments, self._moments.get(self._copies, []))
        self._open[self._copies] = env
        self._copies += 1

    def remove(self, env: PlayableEnv) -> None:
        """Call this before closing `env`. Its statistics still count."""
        self.moments()
        self._open = {number: other for number, other in self._open.items() if other is not env}

    def moments(self) -> list[list[Moments]]:
        for number, env in self._open.items():
            self._moments[number] = call_on_env(env, normalizers.moments_of)
        return list(self._moments.values())

    def freeze_in(self, env: PlayableEnv) -> None:
        if moments := self.moments():
            statistics = normalizers.statistics_of(moments, 1, last=False)
            call_on_env(env, normalizers.load_statistics, statistics, True)

    def state_dict(self) -> list[list[list[Any]]]:
        return [[list(layer) for layer in copy] for copy in self.moments()]

    def load_state_dict(self, saved: Sequence[Sequence[Sequence[Any]]]) -> None:
        self._moments = {n: [Moments(*layer) for layer in copy] for n, copy in enumerate(saved)}
        for number, env in self._open.items():
            call_on_env(env, normalizers.load_moments, self._moments.get(number, []))
