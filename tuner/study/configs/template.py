"""Turns points of a study's search space into training configurations, and back."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from pydantic import ValidationError

from trainables.algorithms import ALGORITHMS
from trainables.common import seeding
from trainables.common.settings import SettingError
from trainables.config import TrainingConfig
from trainables.script.config import ScriptConfig, config_of, is_script
from trainables.training.probe import Probed
from tuner.core.key_paths import value_at
from tuner.space import space
from tuner.space.comparisons import Broken
from tuner.study.configs import algorithm_choice, untrainable
from tuner.study.configs.baseline import SWITCHES, baseline_values
from tuner.study.configs.probing import Prober
from tuner.study.configs.required import Required

MAX_DRAWS = 1000
SHOWN_WITHOUT_DEFAULTS = ("network", "optimizer")  # sections with many options
TASK_KEYS = ("id", "kwargs", "wrappers", "schedules", "team", "others")
"""The keys of `env` that may change its rewards or difficulty."""


@dataclass(frozen=True)
class Template:
    """The training keys of a study file: fixed ones, and the space of the searchable ones."""

    fixed: dict[str, Any]
    tree: dict[str, Any]
    required: Required = field(default_factory=Required)

    @cached_property
    def prober(self) -> Prober:
        return Prober(self._corners)

    def configure(self, values: dict[str, Any]) -> Probed:
        """Raises `ValidationError` or `SettingError` for values that cannot be trained."""
        return self.prober(self._validated(values))

    def _validated(self, values: dict[str, Any]) -> TrainingConfig:
        """`require` comes first, as it may be there to keep out what validation would refuse."""
        self.required.check(data := self.fixed | algorithm_choice.merged(values))
        config = config_of(data)
        if isinstance(config, ScriptConfig):
            followed = (".".join(tie.key[1:]) for tie in space.ties(self.tree))
            if key := next(iter(config.unused_params(followed)), None):
                fix = f"Put {{{key}}} in command, or remove it."
                raise SettingError(("params", key), f"never reaches the script. {fix}")
        if self.required:
            self.required.check(config.as_study())
        return config

    def _require(self, values: dict[str, Any]) -> None:
        """Raises `Broken`, and leaves any other fault of `values` to `configure`."""
        try:
            self._validated(values)
        except Broken:
            raise
        except (ValidationError, SettingError):
            return

    def allows(self, point: space.Point) -> bool:
        """Whether `point` satisfies `require`. It builds no environment."""
        try:
            if self.required:
                self._require(space.realise(self.tree, point))
        except Broken:
            return False
        return True

    def allowed(
        self,
        point: space.Point,
        generator: np.random.Generator | None = None,
        values_at: Callable[[space.Point], dict[str, Any]] | None = None,
    ) -> space.Point:
        """`point`, with the keys drawn again that break `require`. Raises `Broken` if none helps.

        Without a `generator`, only keys that `point` leaves out are drawn. `values_at` is for a
        configuration in which some keys have given values.
        """
        if not self.required:
            return point
        return self.required.redrawn(
            self.tree,
            point,
            lambda at: self._require(values_at(at) if values_at else space.realise(self.tree, at)),
            generator or seeding.generator(0, "require"),
            kept=() if generator else list(point),
        )

    def corners(self, part: Any) -> Iterator[space.Point]:
        """Those corners of a `part` of the tree that `require` allows with some other values."""
        for point in space.corners(part):
            with suppress(Broken):
                yield self.allowed(point)

    def _corners(self) -> Iterator[TrainingConfig]:
        for point in self.corners(self.tree) if space.is_searched(self.tree.get("env")) else ():
            with suppress(ValidationError):
                yield self._validated(space.realise(self.tree, point))

    def baseline(self, given: dict[str, Any]) -> Probed:
        """Where the defaults break `require`, as few keys as will do take values of the space."""
        is_option = isinstance(given.get("algorithm"), str) and "algorithm" in self.tree
        if "algorithm" in given and not is_option:
            raise SettingError(("algorithm",), "must name one option of a searched algorithm.")
        tree = algorithm_choice.narrowed(self.tree, given.get("algorithm"))
        given = {key: value for key, value in given.items() if key != "algorithm"}
        # A script has defaults too, but only it knows them.
        searched = [] if is_script(self.fixed) else list(space.searched_keys(tree))
        with suppress(ValidationError, SettingError):
            return self.configure(baseline_values(tree, given, searched, {}))
        point = self.allowed({}, values_at=lambda at: baseline_values(tree, given, (), at))
        # Some key has no default, such as an argument of the environment. The rest keep theirs.
        left_out: list[tuple[str, ...]] = []
        probed = self.configure(baseline_values(tree, given, left_out, point))
        for path in searched:
            with suppress(ValidationError, SettingError):
                probed = self.configure(baseline_values(tree, given, [*left_out, path], point))
                left_out.append(path)
        return probed

    def broken_by_defaults(self, given: dict[str, Any]) -> Broken | None:
        """Why the baseline cannot keep its defaults. `given` is as for `baseline`."""
        tree = algorithm_choice.narrowed(self.tree, given.get("algorithm"))
        given = {key: value for key, value in given.items() if key != "algorithm"}
        try:
            self._require(baseline_values(tree, given, list(space.searched_keys(tree)), {}))
        except Broken as broken:
            return broken
        return None

    def at(self, point: space.Point) -> Probed | None:
        """None if the values at `point` are invalid together, or not worth a trial."""
        try:
            probed = self.configure(space.realise(self.tree, point))
            if self.required:  # again, as some defaults depend on the environment
                self.required.check(probed.config.as_study())
        except (ValidationError, SettingError):
            return None
        return None if untrainable.is_never_drawn(self.tree, probed.config) else probed

    def all_allowed(
        self, points: Iterable[space.Point], generator: np.random.Generator
    ) -> Iterator[space.Point]:
        """`allowed` for each point, without those for which it fails."""
        for point in points:
            with suppress(Broken):
                yield self.allowed(point, generator)

    def sample(self, count: int, seed: int) -> list[Probed]:
        generator = seeding.generator(seed, "sample")

        def draw() -> Probed | None:
            points = (space.draw(self.tree, generator) for _ in range(MAX_DRAWS))
            return next(filter(None, map(self.at, self.all_allowed(points, generator))), None)

        return list(islice(iter(draw, None), count))

    def searched_values(self, config: TrainingConfig) -> dict[str, Any]:
        """What `config` has for the searched keys, named as in a `baseline` section."""
        data, tree = config.as_study(), algorithm_choice.narrowed(self.tree, config.algorithm)
        paths: list[tuple[str, ...]] = [("algorithm",)] if "algorithm" in self.tree else []
        paths += space.searched_keys(tree)
        built_in = config.algorithm in ALGORITHMS
        for key in (key for key in SHOWN_WITHOUT_DEFAULTS if built_in and ("params", key) in paths):
            options = getattr(config.params, key).model_dump(mode="json", exclude_defaults=True)
            data["params"][key] = options["name"] if options.keys() == {"name"} else options
        data["params"] |= {key: False for key in SWITCHES if data["params"].get(key) is None}
        return {".".join(path).removeprefix("params."): value_at(data, path) for path in paths}

    def locate(self, data: dict[str, Any]) -> space.Point | None:
        """The point at which the searched keys are as in this configuration, if there is one."""
        data = data | {"algorithm": {"name": data.get("algorithm"), "params": data["params"]}}
        paths = list(space.searched_keys(self.tree))
        searched, values = ([value_at(root, path) for path in paths] for root in (self.tree, data))
        return space.locate(searched, values)


def changes_the_task(tree: dict[str, Any]) -> bool:
    """Whether something is searched that may change the environment's rewards or difficulty."""

    def varies(env: Any) -> bool:
        if isinstance(env, dict):
            return any(space.varies(env.get(key)) for key in TASK_KEYS)
        return any(map(varies, env)) if isinstance(env, list) else space.is_searched(env)

    return varies(tree.get("env"))
