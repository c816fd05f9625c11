"""Turns points of a study's search space into training configurations, and back."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from pydantic import ValidationError

from trainables.algorithms import ALGORITHMS
from trainables.common import seeding
from trainables.common.settings import SettingError
from trainables.config import TrainingConfig
from trainables.training.probe import Probed
from tuner.core.key_paths import value_at
from tuner.space import space
from tuner.study.configs import algorithm_choice, untrainable
from tuner.study.configs.baseline import SWITCHES, baseline_values
from tuner.study.configs.probing import Prober

MAX_DRAWS = 1000
SHOWN_WITHOUT_DEFAULTS = ("network", "optimizer")  # sections with many options
TASK_KEYS = ("id", "kwargs", "wrappers", "schedules", "team", "others")
"""The keys of `env` that may change its rewards or difficulty."""


@dataclass(frozen=True)
class Template:
    """The training keys of a study file: fixed ones, and the space of the searchable ones."""

    fixed: dict[str, Any]
    tree: dict[str, Any]

    @cached_property
    def prober(self) -> Prober:
        return Prober(self._corners)

    def configure(self, values: dict[str, Any]) -> Probed:
        """Raises `ValidationError` or `SettingError` for values that cannot be trained."""
        return self.prober(self._validated(values))

    def _validated(self, values: dict[str, Any]) -> TrainingConfig:
        return TrainingConfig.model_validate(self.fixed | algorithm_choice.merged(values))

    def _corners(self) -> Iterator[TrainingConfig]:
        for point in space.corners(self.tree) if space.is_searched(self.tree.get("env")) else ():
            with suppress(ValidationError):
                yield self._validated(space.realise(self.tree, point))

    def baseline(self, given: dict[str, Any]) -> Probed:
        is_option = isinstance(given.get("algorithm"), str) and "algorithm" in self.tree
        if "algorithm" in given and not is_option:
            raise SettingError(("algorithm",), "must name one option of a searched algorithm.")
        tree = algorithm_choice.narrowed(self.tree, given.get("algorithm"))
        given = {key: value for key, value in given.items() if key != "algorithm"}
        searched = list(space.searched_keys(tree))
        with suppress(ValidationError, SettingError):
            return self.configure(baseline_values(tree, given, searched))
        # Some key has no default, such as an argument of the environment. The rest keep theirs.
        left_out: list[tuple[str, ...]] = []
        probed = self.configure(baseline_values(tree, given, left_out))
        for path in searched:
            with suppress(ValidationError, SettingError):
                probed = self.configure(baseline_values(tree, given, [*left_out, path]))
                left_out.append(path)
        return probed

    def at(self, point: space.Point) -> Probed | None:
        """None if the values at `point` are invalid together, or not worth a trial."""
        try:
            probed = self.configure(space.realise(self.tree, point))
        except (ValidationError, SettingError):
            return None
        return None if untrainable.is_never_drawn(self.tree, probed.config) else probed

    def sample(self, count: int, seed: int) -> list[Probed]:
        generator = seeding.generator(seed, "sample")

        def draw() -> Probed | None:
            tries = (self.at(space.draw(self.tree, generator)) for _ in range(MAX_DRAWS))
            return next(filter(None, tries), None)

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
        data = data | {"algorithm": {"name": data["algorithm"], "params": data["params"]}}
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
