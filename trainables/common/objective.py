"""The metric that a study optimises, and its direction."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Objective:
    metric: str
    maximize: bool = True

    def key(self, score: float | None) -> float:
        """The sort key of a score: higher is better in either direction, and no score is worst.

        Compare scores only through this, and show users the scores themselves.
        """
        if score is None:
            return -math.inf
        return score if self.maximize else -score
