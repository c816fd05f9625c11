"""Chooses the next configuration: legal, new, and the most promising for the time that it takes."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from trainables.common import seeding
from trainables.common.data import Array
from trainables.training.probe import Probed
from tuner.results.events import TrialAdded
from tuner.results.record import StudyRecord
from tuner.results.trial_record import ACTIVE_STATES
from tuner.search.base import ModelConfig, Searcher, Tried
from tuner.search.history import ranked
from tuner.search.model.estimates import Posterior, ScoreModel
from tuner.search.model.feasibility import FeasibilityModel
from tuner.space import placing, space
from tuner.space.plain import unescape
from tuner.study.configs.known_settings import differ, known_points
from tuner.study.configs.template import MAX_DRAWS
from tuner.study.plan import Plan
from tuner.study.study import Study, as_written

MAX_KNOWN, MAX_MODELLED_BATCHES, RANDOM_BATCH = 3, 4, 8
MAX_PRICED_ENVS = 4  # in a batch, as pricing a point may build an environment while the study waits
STALE_SHARE = 0.02  # of the running trials: so many suggestions may come from one fit
MAX_TOO_SLOW = 60
MAX_SUGGESTIONS = 8  # that all break `require`, before the keys at fault are drawn at random
MIDDLE_GAIN = 1.0  # the middle of the ranges is worth e times the time of the luckiest other draw
LOG_GAIN = 2.0  # a promise that is better by the scores' deviation is worth e^2 times the time


class Proposal(NamedTuple):
    probed: Probed
    origin: str
    point: space.Point | None
    """None for a baseline that lies outside the space."""


class Prices(NamedTuple):
    seconds: Callable[[Probed, space.Point | None], float]
    """Of a full trial."""
    least: float
    """The seconds of the fastest trials in the space."""
    most: float
    """The seconds of a trial that the time left still holds."""
    weight: float
    """1 to maximise the gain for each second, and 0 to maximise the gain."""


FREE = Prices(lambda *_: 1, 1, math.inf, 0)
Batch = Sequence[tuple[float, space.Point | None]]
"""Candidates for one trial, each after the logarithm of its gain, the highest first."""
Fit = tuple[Posterior | None, list[Tried], Callable[[Sequence[space.Point]], Array]]


class Proposer:
    def __init__(self, study: Study, rungs: Sequence[int], record: StudyRecord) -> None:
        self._study, self._rungs, self._trials = study, rungs, record.trials
        self._search, self._tree = study.settings.search, study.template.tree
        self._searcher = (
            self._search.build(self._tree) if space.is_searched(self._tree) else Searcher()
        )
        self._tried = {_digest(unescape(trial.config)) for trial in record.trials}
        self._thread_pools = ThreadpoolController()
        self._feasibility = FeasibilityModel(record)
        self._fitted: tuple[int, Fit] | None = None
        """The first trial that needs a new fit, and the last fit."""
        self._model, self._builds_envs = (
            ScoreModel(record, study.earlier.points),
            space.varies(self._tree.get("env")),
        )

    def suggest(self, expected: int, prices: Prices | None = None) -> Proposal | None:
        """The next of about `expected` trials, or None when the space holds no other.

        If every candidate is too slow for the time left, it is the fastest.
        """
        too_slow: list[tuple[float, Proposal]] = []
        # The models are small, and idle BLAS threads would spin on the trials' cores.
        with self._thread_pools.limit(limits=1, user_api="blas"):
            for origin, batch in self._batches(expected, bool(prices and prices.weight)):
                is_exempt = origin == "baseline" or self._search.exhaustive
                best = self._best(origin, batch, FREE if is_exempt else prices or FREE, too_slow)
                if best or len(too_slow) >= MAX_TOO_SLOW:
                    break
        if best := best or min(too_slow, key=lambda pair: pair[0], default=(0, None))[1]:
            self._tried.add(_digest(best.probed.config.as_study()))
        return best

    def draws(self, expected: int) -> Iterator[space.Point]:
        """For the keys that an enqueued trial leaves out: the searcher's, then random ones."""
        batches = () if self._search.exhaustive else self._batches(expected, weighs_time=False)
        for origin, batch in batches:
            if origin in ("modelled", "random"):
                yield from (point for _, point in batch[:RANDOM_BATCH] if point is not None)
        generator = seeding.generator(self._study.common.seed, "search", len(self._trials))
        yield from iter(lambda: space.draw(self._tree, generator), None)

    def untried_on_the_grid(self) -> int:
        template, tried = self._study.template, (unescape(t.config) for t in self._trials)
        places = (point for config in tried if (point := template.locate(config)) is not None)
        digests = {_digest(one.config.as_study()) for one in map(template.at, places) if one}
        size = self._study.allowed_grid_size if self._trials else self._study.grid_size
        return size - len(digests & self._tried)

    def _best(
        self, origin: str, batch: Batch, prices: Prices, too_slow: list[tuple[float, Proposal]]
    ) -> Proposal | None:
        """Adds those that the time left does not hold to `too_slow`."""
        best, highest = None, -math.inf
        for gain, point in batch[:MAX_PRICED_ENVS] if self._builds_envs else batch:
            if gain - prices.weight * math.log(prices.least) <= highest:
                break
            if proposal := self._proposal(origin, point):
                if (seconds := prices.seconds(proposal.probed, proposal.point)) > prices.most:
                    too_slow.append((seconds, proposal))
                elif (value := gain - prices.weight * math.log(seconds)) > highest:
                    best, highest = proposal, value
        return best

    def _proposal(self, origin: str, point: space.Point | None) -> Proposal | None:
        """None for a configuration that is illegal or has been tried."""
        probed = self._study.baseline if point is None else self._study.template.at(point)
        if probed is None or _digest(config := probed.config.as_study()) in self._tried:
            return None
        return Proposal(probed, origin, point or self._study.template.locate(config))

    def _batches(self, expected: int, weighs_time: bool) -> Iterator[tuple[str, Batch]]:
        study, search, trials = self._study, self._search, self._trials
        if study.baseline is not None and not trials:
            yield "baseline", [(0, None)]
        generator = seeding.generator(study.common.seed, "search", len(trials))
        if search.exhaustive and space.is_searched(self._tree):
            while points := self._searcher.suggest([], generator):
                yield search.name, [(0, points[0])]
            return
        winners = map(placing.within(self._tree), study.earlier.winners)
        yield from (("warm", [(0, point)]) for point in winners)
        models = isinstance(search, ModelConfig) and space.is_searched(self._tree)
        seen = len(study.earlier.points) + sum(not trial.set_aside for trial in trials)
        has_begun = any(trial.origin == "modelled" for trial in trials)
        if models and (has_begun or seen >= search.random_trials(expected)):
            yield from (("modelled", batch) for batch in self._modelled(generator))
        elif models:
            yield from (("known", [(0, point)]) for point in self._known)
            if not any(trial.origin == "random" for trial in trials):
                middle = space.draw(self._tree, generator, lambda: 0.5)
                rivals = self._drawn(generator, models, weighs_time) if weighs_time else []
                yield "random", [(MIDDLE_GAIN + (rivals[0][0] if rivals else 0), middle), *rivals]
        for _ in range(MAX_DRAWS // (RANDOM_BATCH if weighs_time else 1)):
            yield "random", self._drawn(generator, models, weighs_time)

    def _drawn(self, generator: np.random.Generator, central: bool, weighs_time: bool) -> Batch:
        # A range is usually written around the value that is thought best.
        within = (lambda: generator.beta(3, 3)) if central else generator.random
        size = RANDOM_BATCH if weighs_time else 1
        points = [space.draw(self._tree, generator, within) for _ in range(size)]
        points = list(self._study.template.all_allowed(points, generator))
        # With these gains, a point that takes twice as long is chosen half as often.
        gains = -np.sort(-generator.gumbel(size=size)) if weighs_time else [0]
        return list(zip(gains, points, strict=False))

    def _fit(self) -> Fit:
        """A fit takes time with every trial so far. Among many running ones, several share it."""
        if self._fitted and len(self._trials) < self._fitted[0]:
            return self._fitted[1]
        study, posterior = self._study, self._model.posterior()
        tried = ranked(self._trials, study.objective, self._rungs, study.earlier.points, posterior)
        inside = placing.within(self._tree)  # a range may have been narrowed since
        tried = [Tried(inside(point), rank) for point, rank in tried]
        running = sum(trial.state in ACTIVE_STATES for trial in self._trials)
        fit = posterior, tried, self._feasibility.log_weight()
        self._fitted = len(self._trials) + int(running * STALE_SHARE), fit
        return fit

    def _modelled(self, generator: np.random.Generator) -> Iterator[Batch]:
        posterior, tried, log_weight = self._fit()
        for _ in range(MAX_MODELLED_BATCHES):
            if points := self._candidates(tried, generator):
                promise = posterior.promise(points) if posterior else [0.0] * len(points)
                gains = LOG_GAIN * np.array(promise) + log_weight(points)
                yield sorted(zip(gains.tolist(), points, strict=True), key=lambda pair: -pair[0])

    def _candidates(self, tried: list[Tried], generator: np.random.Generator) -> list[space.Point]:
        """The searcher's suggestions that satisfy `require`."""
        template = self._study.template
        for _ in range(MAX_SUGGESTIONS):
            points = self._searcher.suggest(tried, generator)
            if allowed := list(filter(template.allows, points)):
                return allowed
        return list(template.all_allowed(points, generator))

    @cached_property
    def _known(self) -> list[space.Point]:
        """Without those that the baseline, which `init` rounds from the first, all but repeats."""
        study = self._study
        points = known_points(study.template, study.baseline or study.extremes[0])[:MAX_KNOWN]
        baseline = study.baseline and study.template.locate(study.baseline.config.as_study())
        return [point for point in points if not baseline or differ(point, baseline)]


def trial_added(study: Study, plan: Plan, number: int, proposal: Proposal) -> TrialAdded:
    probed, origin, point = proposal
    choices = {"seed": study.trial_seed(number), "compile": plan.compile}
    config = probed.config.model_copy(update=choices)
    searched = study.template.searched_values(config)
    return TrialAdded(number, as_written(config), searched, origin, point, probed.built)


def _digest(config: dict[str, Any]) -> bytes:
    """Rounds to twelve digits, as a round trip through the unit interval may change the last."""
    text = json.dumps([config.get(key) for key in ("algorithm", "env", "params")], sort_keys=True)
    rounded = json.loads(text, parse_float=lambda number: f"{float(number):.12g}")
    return hashlib.sha256(repr(rounded).encode()).digest()
