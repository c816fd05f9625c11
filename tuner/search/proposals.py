"""Turns a searcher's points into configurations that are legal, new and affordable."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from trainables import seeding
from trainables.probe import Probed
from tuner.results.trial_record import TrialRecord
from tuner.search.history import ranked
from tuner.search.random import Random
from tuner.study import space
from tuner.study.study import MOST_DRAWS, Study

MOST_MODELLED_DRAWS = 10
MOST_TOO_DEAR = 60  # to ask after each may mean building an environment, while the study waits


@dataclass(frozen=True)
class Proposal:
    probed: Probed
    origin: str
    point: space.Point | None
    """None for a baseline that lies outside the space."""


class Proposer:
    def __init__(self, study: Study, rungs: Sequence[int], trials: Sequence[TrialRecord]) -> None:
        self._study, self._rungs = study, rungs
        self._tried = {_digest(space.unescape(trial.config)) for trial in trials}
        self.expect(study.trials)

    def expect(self, trials: int) -> None:
        """How many trials there will be, which decides how many are random."""
        search, tree = self._study.settings.search, self._study.template.tree
        self._searcher = search.build(tree, trials) if space.is_searched(tree) else Random()

    def propose(
        self, trials: Sequence[TrialRecord], affordable: Callable[[Probed], bool]
    ) -> Proposal | None:
        """The configuration to follow `trials`, or None when the space holds no such one."""
        study, too_dear = self._study, 0
        for origin, point in self._candidates(trials):
            probed = study.baseline if point is None else study.template.at(point)
            if probed is None or (key := _digest(probed.config.as_study())) in self._tried:
                continue
            if origin == "baseline" or affordable(probed):
                self._tried.add(key)
                return Proposal(
                    probed, origin, point or study.template.locate(probed.config.as_study())
                )
            if (too_dear := too_dear + 1) == MOST_TOO_DEAR:
                break
        return None

    def _candidates(
        self, trials: Sequence[TrialRecord]
    ) -> Iterator[tuple[str, space.Point | None]]:
        study, search = self._study, self._study.settings.search
        if study.baseline is not None and not trials:
            yield "baseline", None
        generator = seeding.generator(study.common.seed, "search", len(trials))
        if search.exhaustive and space.is_searched(study.template.tree):
            while (point := self._searcher.propose([], generator)) is not None:
                yield search.name, point
            return
        yield from (("warm", point) for point in study.earlier.winners)
        tried = ranked(trials, self._rungs, study.earlier.points)
        for _ in range(MOST_MODELLED_DRAWS):
            if (point := self._searcher.propose(tried, generator)) is not None:
                yield "modelled", point
        for _ in range(MOST_DRAWS):
            yield "random", space.draw(study.template.tree, generator)


def _digest(config: dict[str, Any]) -> bytes:
    """To twelve digits, as a value may come back from the unit interval changed in its last."""
    text = json.dumps([config[key] for key in ("algorithm", "env", "params")], sort_keys=True)
    rounded = json.loads(text, parse_float=lambda number: f"{float(number):.12g}")
    return hashlib.sha256(repr(rounded).encode()).digest()
