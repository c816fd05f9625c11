"""A validated study."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from trainables.common import seeding
from trainables.common.objective import Objective
from trainables.config import TrainingConfig
from trainables.training.probe import Probed
from tuner.core import words
from tuner.search import grid
from tuner.space import space
from tuner.study.configs.template import Template
from tuner.study.configs.warm_start import WarmStart
from tuner.study.file.document import Document
from tuner.study.schema.settings import SearchSettings

DEFAULT_TRIALS = 20
MAX_COUNTED_POINTS = 10_000


@dataclass
class Findings:
    """What the checks before training found."""

    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Worth knowing, but possibly intended."""
    caveats: list[str] = field(default_factory=list)
    """Sentences on what the study's confidence intervals leave out."""
    repeatable: bool = True
    """False if the environment gave different episodes for the same seed."""
    checked: bool = False
    """False for a study that has already begun, which is not checked again."""


@dataclass(frozen=True)
class Study:
    settings: SearchSettings
    template: Template
    baseline: Probed | None
    extremes: list[Probed]
    """Configurations at the ends of the space, the baseline among them."""
    import_paths: list[Path]
    code_folders: list[Path]
    """Those of `import_paths` in which the modules that the study names were found.

    For a script, the one folder in which it starts.
    """
    earlier: WarmStart
    document: Document
    findings: Findings = field(default_factory=Findings)

    @property
    def common(self) -> TrainingConfig:
        """A configuration to read the keys from that every trial shares."""
        return self.extremes[0].config

    @property
    def objective(self) -> Objective:
        return self.common.scoring

    @cached_property
    def trials(self) -> int | None:
        """None where the time limit or the step budget alone ends the search."""
        settings = self.settings
        if not space.is_searched(self.template.tree):
            return 1
        if settings.search.exhaustive:
            return min(settings.trials or self.grid_size, self.grid_size)
        has_budget = settings.time_limit or settings.step_budget
        return settings.trials or (None if has_budget else DEFAULT_TRIALS)

    @property
    def extent(self) -> str:
        """Such as "20 trials of up to 50,000 steps"."""
        settings, each = self.settings, f"of up to {self.common.steps:,} steps"
        if self.trials:
            return f"{words.counted(self.trials, 'trial')} {each}"
        limits = [words.duration(settings.time_limit)] if settings.time_limit else []
        limits += [f"{settings.step_budget:,} steps"] if settings.step_budget else []
        return f"as many trials as fit in {' and '.join(limits)}, {each}"

    @property
    def steps_per_trial(self) -> int:
        """Of a full one, summed over its seeds and tasks."""
        return self.common.steps * self.common.seeds * (len(self.common.tasks) or 1)

    @property
    def search_steps(self) -> float:
        """The step budget, less what is kept for choosing the winner."""
        budget, confirm, seeds = self.settings.step_budget, self.settings.confirm, self.common.seeds
        if not (budget and confirm):
            return budget or math.inf
        run = self.steps_per_trial // seeds
        return budget - run * confirm.race_within(budget / run, seeds, self.baseline is not None)

    @cached_property
    def allowed_grid_size(self) -> int:
        """Without the points that break `require`, unless there are too many to go through."""
        tree, size = self.template.tree, grid.size(self.template.tree)
        if self.template.required and size <= MAX_COUNTED_POINTS:
            return sum(map(self.template.allows, grid.points(tree)))
        return size

    @property
    def grid_size(self) -> int:
        """Counts the baseline too, unless it is one of the grid's points."""
        size = self.allowed_grid_size
        if self.baseline is None:
            return size
        point = self.template.locate(self.baseline.config.as_study())
        nearest = None if point is None else self.template.at(point)
        return size + (nearest is None or nearest.config != self.baseline.config)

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
                data[section] = self.document.data[section] if space.varies(tree) else data[section]
                continue
            defaults = {
                key: space.escape(value)
                for key, value in configs[0][section].items()
                if all(key in c[section] and c[section][key] == value for c in configs)
            }
            # An algorithm's own value would otherwise hide a shared one from the others.
            shared = section == "params" and "algorithm" in self.template.tree
            searched = {key for key, child in tree.items() if shared or space.varies(child)}
            data[section] = defaults | {
                key: self.document.data[section][key] for key in sorted(searched)
            }
        return data


def as_written(config: TrainingConfig) -> dict[str, Any]:
    """The study file that trains exactly `config`."""
    return {key: space.escape(value) for key, value in config.as_study().items()}
