"""A validated study, and the configurations that it can give."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from trainables.algorithms import ALGORITHMS
from trainables.common import seeding
from trainables.common.settings import SettingError
from trainables.config import TrainingConfig
from trainables.training.probe import Probed
from tuner.search import grid
from tuner.space import space
from tuner.study.configs import algorithm_choice, untrainable
from tuner.study.configs.baseline import SWITCHES, baseline_values
from tuner.study.configs.probing import Prober
from tuner.study.configs.warm_start import Earlier
from tuner.study.file.document import Document
from tuner.study.schema.settings import SearchSettings

MAX_DRAWS = 1000
TOLD_BRIEFLY = ("network", "optimizer")  # sections with many options, mostly at their defaults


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
        if "algorithm" in given and not (
            isinstance(given["algorithm"], str) and "algorithm" in self.tree
        ):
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
        """None where legal values make an illegal or useless whole, or a `normal` strays far."""
        try:
            probed = self.configure(space.realise(self.tree, point))
        except (ValidationError, SettingError):
            return None
        return None if untrainable.is_never_drawn(self.tree, probed.config) else probed

    def sample(self, count: int, seed: int) -> list[Probed]:
        generator = seeding.generator(seed, "sample")
        drawn: list[Probed] = []
        failures = 0
        while len(drawn) < count and failures < MAX_DRAWS:
            if probed := self.at(space.draw(self.tree, generator)):
                drawn.append(probed)
                failures = 0
            else:
                failures += 1
        return drawn

    def searched_values(self, config: TrainingConfig) -> dict[str, Any]:
        """What `config` has for the searched keys, named as in a `baseline` section."""
        data, tree = config.as_study(), algorithm_choice.narrowed(self.tree, config.algorithm)
        paths: list[tuple[str, ...]] = [("algorithm",)] if "algorithm" in self.tree else []
        paths += space.searched_keys(tree)
        ours = config.algorithm in ALGORITHMS
        for key in (key for key in TOLD_BRIEFLY if ours and ("params", key) in paths):
            own = getattr(config.params, key).model_dump(mode="json", exclude_defaults=True)
            data["params"][key] = own["name"] if own.keys() == {"name"} else own
        data["params"] |= {key: False for key in SWITCHES if data["params"].get(key) is None}
        return {
            ".".join(path).removeprefix("params."): reduce(_child, path, data) for path in paths
        }

    def locate(self, data: dict[str, Any]) -> space.Point | None:
        """The point at which the searched keys are as in this configuration, if there is one."""
        data = data | {"algorithm": {"name": data["algorithm"], "params": data["params"]}}
        point: space.Point = {}
        for path in space.searched_keys(self.tree):
            part = space.locate(reduce(_child, path, self.tree), reduce(_child, path, data))
            if part is None:
                return None
            point |= part
        return point


def _child(owner: Any, key: str) -> Any:
    return owner.get(key) if isinstance(owner, dict) else None


@dataclass(frozen=True)
class Study:
    settings: SearchSettings
    template: Template
    baseline: Probed | None
    extremes: list[Probed]
    """Configurations at the ends of the space, the baseline among them."""
    written: dict[str, Any]
    """The keys that can be searched, as the file spells them."""
    import_paths: list[Path]
    code_folders: list[Path]
    """Those of `import_paths` in which the modules that the study names were found."""
    earlier: Earlier
    document: Document

    @property
    def common(self) -> TrainingConfig:
        """For the keys that every trial shares."""
        return self.extremes[0].config

    @cached_property
    def trials(self) -> int:
        if not space.is_searched(self.template.tree):
            return 1
        if not self.settings.search.exhaustive:
            return self.settings.trials
        given = "trials" in self.settings.model_fields_set
        return min(self.settings.trials, self.grid_size) if given else self.grid_size

    @property
    def grid_size(self) -> int:
        """With the baseline, where that is not one of the grid's own points."""
        if self.baseline is None:
            return grid.size(self.template.tree)
        point = self.template.locate(self.baseline.config.as_study())
        nearest = None if point is None else self.template.at(point)
        return grid.size(self.template.tree) + (
            nearest is None or nearest.config != self.baseline.config
        )

    def trial_seed(self, trial: int) -> int:
        """Trial 0 has the study's own seed, so `train` repeats a baseline."""
        return seeding.derive(self.common.seed, "trial", trial) if trial else self.common.seed

    def resolved(self) -> dict[str, Any]:
        """The study file with every default written out."""
        configs = [probed.config.as_study() for probed in self.extremes]
        settings = self.settings.model_dump(mode="json", exclude={"import_path", "evidence"})
        data = {"name": settings["name"]} | configs[0] | settings | {"trials": self.trials}
        data |= {key: False for key in ("baseline", "confirm") if settings[key] is None}
        for section, tree in self.template.tree.items():
            if not isinstance(tree, dict):
                data[section] = self.written[section] if space.varies(tree) else data[section]
                continue
            defaults = {
                key: space.escape(value)
                for key, value in configs[0][section].items()
                if all(key in c[section] and c[section][key] == value for c in configs)
            }
            # An algorithm's own value would otherwise hide a shared one from the others.
            shared = section == "params" and "algorithm" in self.template.tree
            searched = {key for key, child in tree.items() if shared or space.varies(child)}
            data[section] = defaults | {key: self.written[section][key] for key in sorted(searched)}
        return data


def as_written(config: TrainingConfig) -> dict[str, Any]:
    """The study file that trains exactly `config`."""
    return {key: space.escape(value) for key, value in config.as_study().items()}


def changes_the_task(tree: dict[str, Any]) -> bool:
    """Whether something is searched that may change the environment's rewards or difficulty."""

    def bears_on_it(env: Any) -> bool:
        if isinstance(env, dict):
            keys = ("id", "kwargs", "wrappers", "schedules", "team", "others")
            return any(space.varies(env.get(key)) for key in keys)
        return any(map(bears_on_it, env)) if isinstance(env, list) else space.is_searched(env)

    return bears_on_it(tree.get("env"))
