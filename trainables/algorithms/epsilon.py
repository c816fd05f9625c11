"""Epsilon-greedy exploration: how often an action is random, and which one it is then."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator

from trainables.algorithms.params import OffPolicyParams, PositiveFraction
from trainables.common.data import Array, Spaces
from trainables.common.masks import draw_allowed
from trainables.common.settings import AnyCase, NonNegative, SettingError, Share

E_FOLDINGS = 5  # within `exploration_fraction`, so over 99% of the decay is done by then


def as_rows(value: Any) -> Any:
    flat = isinstance(value, list) and not any(isinstance(item, list) for item in value)
    return [value] if flat else value


Schedule = Annotated[Literal["linear", "exponential", "multiplicative"], AnyCase]
Rows = Annotated[list[list[NonNegative]] | None, BeforeValidator(as_rows)]


class EpsilonParams(OffPolicyParams):
    per_row = OffPolicyParams.per_row | {"exploration_initial_eps", "exploration_final_eps"}
    per_row |= {"exploration_schedule", "exploration_fraction", "exploration_decay"}

    exploration_schedule: Schedule = "linear"
    exploration_fraction: Share = 0.1
    exploration_decay: PositiveFraction = 0.995
    exploration_initial_eps: Share = 1.0
    exploration_final_eps: Share = 0.05
    random_action_weights: Rows = None

    def resolve(self, spaces: Spaces) -> Self:
        sizes, rows = list(spaces.branches or [spaces.n_actions]), self.weights_by_head(spaces)
        if rows is not None and ([len(row) for row in rows] != sizes or not all(map(any, rows))):
            wanted = f"lists of {sizes} numbers" if spaces.branches else f"{sizes[0]} numbers"
            raise SettingError(
                ("random_action_weights",), f"must be {wanted}, one for each action and not all 0."
            )
        return super().resolve(spaces)

    def unused_keys(self) -> Iterator[tuple[str, str]]:
        yield from super().unused_keys()
        if self.exploration_initial_eps == self.exploration_final_eps:
            for key in ("exploration_schedule", "exploration_fraction", "exploration_decay"):
                yield key, "an exploration_final_eps other than exploration_initial_eps"
        elif self.exploration_schedule == "multiplicative":
            yield "exploration_fraction", "exploration_schedule: linear or exponential"
        else:
            yield "exploration_decay", "exploration_schedule: multiplicative"

    def weights_by_head(self, spaces: Spaces) -> list[list[float]] | None:
        rows = self.random_action_weights
        return rows * max(1, len(spaces.branches)) if rows and len(rows) == 1 else rows

    def epsilon_at(self, progress: float, episodes: float) -> float:
        first, last = self.exploration_initial_eps, self.exploration_final_eps
        if self.exploration_schedule == "multiplicative":
            return max(first * math.pow(self.exploration_decay, episodes), last)
        if self.exploration_schedule == "exponential" and self.exploration_fraction:
            left = math.exp(-E_FOLDINGS * progress / self.exploration_fraction)
            return last + (first - last) * left
        if progress >= self.exploration_fraction:
            return last
        return first - (first - last) * progress / self.exploration_fraction


class RandomActions:
    def __init__(self, params: EpsilonParams, spaces: Spaces) -> None:
        self._sizes = np.array(spaces.branches or spaces.n_actions)
        self._spaces, self._edges, self._weights = spaces, None, np.ones(1)
        if rows := params.weights_by_head(spaces):
            self._weights = np.concatenate(rows)
            edges = np.ones((len(rows), self._sizes.max()))
            for head_edges, row in zip(edges, rows, strict=True):
                head_edges[: len(row)] = np.cumsum(row) / sum(row)
            self._edges = edges if spaces.branches else edges[0]

    def __call__(self, uniforms: Array, mask: Array | None = None) -> Array:
        """Maps numbers that are uniform in [0, 1] to actions."""
        if mask is not None:
            return draw_allowed(self._spaces, mask, uniforms, self._weights)
        uniforms = np.minimum(uniforms, 1 - 1e-9)
        if self._edges is None:
            return np.asarray(uniforms * self._sizes).astype(int)
        return np.asarray((self._edges <= uniforms[..., None]).sum(-1))
