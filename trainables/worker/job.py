"""What a controller gives a worker to run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from trainables.common.messages import RunId


class View(NamedTuple):
    """A mirror of the file system, in which the code and data are as the study stored them."""

    path: Path
    roots: Sequence[Path]
    """The original folders of `modules`."""
    modules: Sequence[str]

    def of(self, original: Path) -> Path:
        return self.path / original.relative_to("/")


class Workplace(NamedTuple):
    """Where the user's code and data are, as paths on the driver's machine."""

    working_dir: Path
    import_paths: Sequence[Path]
    """A script starts in the first of them."""
    view: View | None = None


@dataclass(frozen=True)
class CheckpointConfig:
    """Where and when a run saves its checkpoints."""

    address: str
    folder: str
    names: Sequence[str] = ()
    """The checkpoints that the journal has, oldest first."""
    every: float | None = None
    at_steps: Sequence[int] = ()
    """The reports at which the scheduler may pause the run."""


@dataclass(frozen=True)
class Job:
    config: dict[str, Any]
    """The keys of a `TrainingConfig`. The worker validates them, as that imports a user's code."""
    run: RunId = 0
    study: str = ""
    resolved: bool = True
    """False if the worker must first fill in the defaults that depend on the environment."""
    reported_steps: int = 0
    """The steps between the checkpoint and these are trained again without reports."""
    checkpoints: CheckpointConfig | None = None
    deadline: float | None = None
    """In seconds since the epoch, which every node of a cluster agrees on."""
    workplace: Workplace | None = None
    gpu: float | None = None
    """The share of a GPU that the executor gives it, in place of `resources.gpu`."""
    folder: Path | None = None
    """The run's folder on the driver's machine. A health check has none."""
    step_timeout: float | None = None
    members: Sequence["Job"] = ()
    """If it is a pack, the jobs that share its model. `run` then names the pack."""
