"""The settings that are known to work, and how well each fits a study's task."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from trainables.common.data import Spaces
from tuner.study.file.document import read_document

WIDE = 10  # observations of this size, such as Hopper's, need larger networks and more steps
# Misfits are in the unit of the steps' misfit, in which 1 is a factor of ten.
ONLY_IN_ENTRY = {"image": 1.5, "grid": 0.5, "wide": 0.5, "goal": 1, "branches": 3, "agents": 1}
ONLY_IN_STUDY = {"image": 2, "grid": 0.25, "wide": 0.5, "goal": 2, "branches": 0, "agents": 0.5}
PARTIAL_MISFIT, OTHER_ACTIONS_MISFIT = 0.5, 1.0
ANY_GAME = "atari"
FIRST_FEW = 3  # among which both a dense and a sparse reward are covered


@dataclass(frozen=True)
class Entry:
    """`portfolio.yaml` describes the fields."""

    algorithms: list[str]
    tasks: dict[str, int]
    params: dict[str, Any]
    traits: list[str] = field(default_factory=list)
    sparse: bool = False
    partial: bool = False
    n_envs: int = 1
    discrete: bool | None = None

    def steps_on(self, env_ids: Iterable[str]) -> int | None:
        """The steps that it ran for on one of these environments, or None if it is for others."""
        names = {name for env_id in env_ids for name in _task_names(env_id)}
        return next((steps for task, steps in self.tasks.items() if task.lower() in names), None)

    def is_tuned_for(self, env_ids: Iterable[str]) -> bool:
        """Whether it names one of these environments, and not only their family."""
        return self.steps_on(env_ids) is not None and ANY_GAME not in self.tasks

    def steps_nearest(self, steps: int) -> int:
        return min(self.tasks.values(), key=lambda own: abs(math.log(own / steps)))


@cache
def entries() -> Sequence[Entry]:
    listed = read_document(Path(__file__).with_suffix(".yaml")).data["entries"]
    return [Entry(**entry) for entry in listed]


def best_first(algorithm: str, env_ids: Sequence[str], spaces: Spaces, steps: int) -> list[Entry]:
    """The algorithm's entries: those for these environments, and then the others by their fit."""
    traits = traits_of(spaces)

    def misfit(entry: Entry) -> tuple[bool, float]:
        own_steps = entry.steps_on(env_ids)
        total = abs(math.log10((own_steps or entry.steps_nearest(steps)) / steps))
        total += sum(ONLY_IN_ENTRY[trait] for trait in set(entry.traits) - traits)
        total += sum(ONLY_IN_STUDY[trait] for trait in traits - set(entry.traits))
        total += OTHER_ACTIONS_MISFIT * (entry.discrete not in (None, spaces.discrete))
        return not entry.is_tuned_for(env_ids), total + PARTIAL_MISFIT * entry.partial

    ranked = sorted((entry for entry in entries() if algorithm in entry.algorithms), key=misfit)
    # Nothing tells beforehand whether the reward is sparse.
    other = next((at for at, one in enumerate(ranked) if one.sparse != ranked[0].sparse), 0)
    if other >= FIRST_FEW:
        ranked.insert(FIRST_FEW - 1, ranked.pop(other))
    return ranked


def traits_of(spaces: Spaces) -> set[str]:
    found = {
        "image": spaces.image,
        "grid": spaces.grid,
        "wide": spaces.observation_shape[0] >= WIDE and not (spaces.discrete or spaces.image),
        "goal": spaces.goal,
        "branches": spaces.branches,
        "agents": spaces.agents > 1,
    }
    return {trait for trait, present in found.items() if present}


def _task_names(env_id: str) -> set[str]:
    """What entries may call an environment: its id without module, namespace or version."""
    if family := re.search(r"(\w+)_v\d+:", env_id):  # PettingZoo's are named by their modules
        return {family[1].lower()}
    if ":" in env_id and not re.search(r"-v\d+$", env_id):  # a user's class, whatever its name
        return set()
    name = re.sub(r"(NoFrameskip|Deterministic)?-v\d+$", "", re.split("[:/]", env_id)[-1])
    is_atari = re.search("ALE/|NoFrameskip-v|Deterministic-v", env_id)
    return {name.lower(), ANY_GAME} if is_atari else {name.lower()}
