"""A validated study, and the configurations that it can give."""

from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from trainables import seeding
from trainables.config import TrainingConfig
from trainables.probe import Probed, probe
from trainables.settings import SettingError
from tuner.study import space
from tuner.study.baseline import baseline_values
from tuner.study.schema import SearchSettings

MOST_DRAWS = 1000


@dataclass(frozen=True)
class Template:
    """The training keys of a study file: fixed ones, and the space of `env` and `params`."""

    fixed: dict[str, Any]
    tree: dict[str, Any]

    def configure(self, values: dict[str, Any]) -> Probed:
        """Raises `ValidationError` or `SettingError` for values that cannot be trained."""
        return probe(TrainingConfig.model_validate(self.fixed | values))

    def baseline(self, given: dict[str, Any]) -> Probed:
        try:
            return self.configure(baseline_values(self.tree, given, defaults=True))
        except SettingError:  # as when a searched argument of the environment has no default
            return self.configure(baseline_values(self.tree, given, defaults=False))

    def at(self, point: space.Point) -> Probed | None:
        """None where legal values make an illegal whole, or a `normal` strays too far."""
        try:
            return self.configure(space.realise(self.tree, point))
        except (ValidationError, SettingError):
            return None

    def sample(self, count: int, seed: int) -> list[Probed]:
        generator = seeding.generator(seed, "sample")
        drawn: list[Probed] = []
        failures = 0
        while len(drawn) < count and failures < MOST_DRAWS:
            if probed := self.at(space.draw(self.tree, generator)):
                drawn.append(probed)
                failures = 0
            else:
                failures += 1
        return drawn

    def searched_values(self, config: TrainingConfig) -> dict[str, Any]:
        """What `config` has for the searched keys, named as in a `baseline` section."""
        data = config.as_study()
        return {
            ".".join(path).removeprefix("params."): reduce(_child, path, data)
            for path in space.searched_keys(self.tree)
        }

    def locate(self, config: TrainingConfig) -> space.Point | None:
        data = config.as_study()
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
    """`env` and `params` as the file spells them."""
    import_paths: list[Path]
    code_folders: list[Path]
    """Those of `import_paths` in which the modules that the study names were found."""

    @property
    def common(self) -> TrainingConfig:
        """For the keys that every trial shares."""
        return self.extremes[0].config

    @property
    def trials(self) -> int:
        return self.settings.trials if space.is_searched(self.template.tree) else 1

    def trial_seed(self, trial: int) -> int:
        """Trial 0 has the study's own seed, so `train` repeats a baseline."""
        return seeding.derive(self.common.seed, "trial", trial) if trial else self.common.seed

    def resolved(self) -> dict[str, Any]:
        """The study file with every default written out."""
        configs = [probed.config.as_study() for probed in self.extremes]
        settings = self.settings.model_dump(mode="json", exclude={"import_path"})
        data = {"name": settings["name"]} | configs[0] | settings | {"trials": self.trials}
        data["baseline"] = False if settings["baseline"] is None else settings["baseline"]
        for section, tree in self.template.tree.items():
            if not isinstance(tree, dict):
                data[section] = self.written[section] if space.is_searched(tree) else data[section]
                continue
            defaults = {
                key: space.escape(value)
                for key, value in configs[0][section].items()
                if all(config[section].get(key) == value for config in configs)
            }
            searched = {key for key, child in tree.items() if space.is_searched(child)}
            data[section] = defaults | {key: self.written[section][key] for key in sorted(searched)}
        return data


def as_written(config: TrainingConfig) -> dict[str, Any]:
    """The study file that trains exactly `config`."""
    return {key: space.escape(value) for key, value in config.as_study().items()}
