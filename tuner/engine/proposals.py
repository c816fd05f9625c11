"""Turns a searcher's points into configurations that are legal, new and affordable."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from trainables.common import seeding
from trainables.training.probe import Probed
from tuner.results.trial_record import TrialRecord
from tuner.search.base import Searcher
from tuner.search.history import ranked
from tuner.space import space
from tuner.study.configs.template import MAX_DRAWS
from tuner.study.study import Study

MAX_MODELLED_DRAWS, MAX_NEIGHBOURS = 10, 40
MAX_TOO_SLOW = 60  # pricing a point may build an environment, while the study waits


class Proposal(NamedTuple):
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
        """Sets how many trials there will be, which decides how many are random."""
        search, tree = self._study.settings.search, self._study.template.tree
        self._searcher = search.build(tree, trials) if space.is_searched(tree) else Searcher()

    def suggest(
        self, trials: Sequence[TrialRecord], affordable: Callable[[Probed], bool]
    ) -> Proposal | None:
        """The configuration to follow `trials`, or None when the space holds no such one."""
        study, skipped, too_slow = self._study, 0, list[space.Point]()
        for origin, point in self._candidates(trials, too_slow):
            probed = study.baseline if point is None else study.template.at(point)
            if probed is None or (key := _digest(probed.config.as_study())) in self._tried:
                continue
            if origin == "baseline" or affordable(probed):
                self._tried.add(key)
                located = point or study.template.locate(probed.config.as_study())
                return Proposal(probed, origin, located)
            if origin == "modelled" and point:
                too_slow.append(point)
            elif (skipped := skipped + 1) == MAX_TOO_SLOW:
                break
        return None

    def _candidates(
        self, trials: Sequence[TrialRecord], too_slow: Sequence[space.Point]
    ) -> Iterator[tuple[str, space.Point | None]]:
        """The caller adds to `too_slow` each modelled point that it cannot afford."""
        study, search = self._study, self._study.settings.search
        if study.baseline is not None and not trials:
            yield "baseline", None
        generator = seeding.generator(study.common.seed, "search", len(trials))
        if search.exhaustive and space.is_searched(study.template.tree):
            while (point := self._searcher.suggest([], generator)) is not None:
                yield search.name, point
            return
        yield from (("warm", point) for point in study.earlier.winners)
        tried = ranked(trials, study.objective, self._rungs, study.earlier.points)
        for _ in range(MAX_MODELLED_DRAWS):
            if (point := self._searcher.suggest(tried, generator)) is not None:
                yield "modelled", point
        yield from (("modelled", point) for point in self._neighbours(list(too_slow), generator))
        for _ in range(MAX_DRAWS):
            yield "random", space.draw(study.template.tree, generator)

    def _neighbours(
        self, too_slow: Sequence[space.Point], generator: np.random.Generator
    ) -> Iterator[space.Point]:
        """Redraws one key of each point, then ever more, to keep most of what the model knows.

        Otherwise a search whose best trials are slow would be a random one from there on.
        """
        template = self._study.template
        for turn, point in zip(range(MAX_NEIGHBOURS), cycle(too_slow), strict=False):
            other = space.draw(template.tree, generator)
            changed = generator.permutation(list(point))[: 1 + turn // MAX_MODELLED_DRAWS]
            mixed = other | {label: at for label, at in point.items() if label not in changed}
            probed = template.at(mixed)
            if probed and (near := template.locate(probed.config.as_study())):
                yield near


def _digest(config: dict[str, Any]) -> bytes:
    """Rounds to twelve digits, as a round trip through the unit interval may change the last."""
    text = json.dumps([config[key] for key in ("algorithm", "env", "params")], sort_keys=True)
    rounded = json.loads(text, parse_float=lambda number: f"{float(number):.12g}")
    return hashlib.sha256(repr(rounded).encode()).digest()
