"""Turns a searcher's points into configurations that are legal and new."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from trainables import seeding
from trainables.config import TrainingConfig
from tuner.results.record import TrialRecord
from tuner.search.base import Tried
from tuner.study import space
from tuner.study.study import MOST_DRAWS, Study

MOST_MODELLED_DRAWS = 5


@dataclass(frozen=True)
class Proposal:
    config: TrainingConfig
    origin: str
    point: space.Point | None
    """None for a baseline that lies outside the space."""


class Proposer:
    def __init__(self, study: Study, rungs: Sequence[int]) -> None:
        self._study, self._rungs = study, rungs
        self._searcher = study.settings.search.build(study.template.tree, study.trials)
        self._tried: set[bytes] = set()

    def propose(self, trials: Sequence[TrialRecord]) -> Proposal | None:
        """The configuration to follow `trials`, or None when the space holds no new one."""
        study = self._study
        for origin, point in self._candidates(trials):
            probed = study.baseline if point is None else study.template.at(point)
            if probed is not None and (key := _digest(probed.config)) not in self._tried:
                self._tried.add(key)
                if point is None:
                    point = study.template.locate(probed.config)
                return Proposal(probed.config, origin, point)
        return None

    def _candidates(
        self, trials: Sequence[TrialRecord]
    ) -> Iterator[tuple[str, space.Point | None]]:
        if self._study.baseline is not None and not trials:
            yield "baseline", None
        generator = seeding.generator(self._study.common.seed, "search", len(trials))
        ranks = {t.id: rank for rank, t in enumerate(sorted(trials, key=self._merit, reverse=True))}
        tried = [Tried(trial.point, ranks[trial.id]) for trial in trials if trial.point]
        for _ in range(MOST_MODELLED_DRAWS):
            if (point := self._searcher.propose(tried, generator)) is not None:
                yield "modelled", point
        for _ in range(MOST_DRAWS):
            yield "random", space.draw(self._study.template.tree, generator)

    def _merit(self, trial: TrialRecord) -> tuple[Any, ...]:
        """By the rungs that a trial survived, then by score: scores at different steps differ.

        A trial that has only just begun ranks low, which steers proposals away from it.
        """
        if trial.score is None or trial.state in ("failed", "diverged"):
            return -1, 0.0
        if trial.state == "completed":
            return math.inf, trial.score
        reached = sum(rung <= trial.steps for rung in self._rungs)
        return max(0, reached - (trial.state == "pruned")), trial.score


def _digest(config: TrainingConfig) -> bytes:
    return hashlib.sha256(config.model_dump_json().encode()).digest()
