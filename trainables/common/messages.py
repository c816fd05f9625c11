"""The messages that a worker sends to the controller about a run."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from trainables.common.file_use import FileUse

Metrics = dict[str, float | None]
RunId = int | str
"""A trial's number, or `c3` for a confirmation run."""
OUT_OF_TIME = "the study's time limit was reached"
NOTHING_READ = "nothing in the script's output matched"


@dataclass(frozen=True)
class Heartbeat:
    """Announces a silence. Any answer, even an empty one, shows that the worker is alive."""

    slow: bool = False
    """The next call builds, loads or saves, so it may take long."""
    own_trainer: bool = False
    """Every call may take long, as a user's trainer cannot be paused between reports."""


@dataclass(frozen=True)
class Resolved:
    """The configuration with its defaults, where the driver could not build the environment."""

    config: dict[str, Any]


@dataclass(frozen=True)
class Restored:
    steps: int
    restarted: int
    """How many episodes began again, because their environment's state could not be saved."""
    problem: str | None
    """Why the newest checkpoint was not used."""


@dataclass(frozen=True)
class Report:
    steps: int
    seconds: float
    metrics: Metrics
    """Means over the seeds."""
    per_seed: list[Metrics]
    episodes: list[list[tuple[Any, ...]]]
    """For each seed, the step, return and any task of each episode since the last report."""
    compiled: bool = False
    compile_seconds: float = 0.0
    device: str | None = None
    """`cpu`, or the model of the GPU."""
    packable: bool = False
    """Whether a pack could have trained it so far. On a CPU, that means to the same bits."""
    packed: int = 1
    """How many runs share its worker. `seconds` has only its part of their time."""
    share: float = 1.0
    """The part of the time since its last report that it would have taken alone."""


@dataclass(frozen=True)
class Weights:
    content: bytes
    milestone: str | None = None
    """Such as `score-18`. The final weights have none."""


@dataclass(frozen=True)
class Checkpointed:
    """The controller must journal it before the next call, which deletes older checkpoints."""

    name: str
    steps: int
    seconds: float


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Printed:
    """The lines that a script has printed since the last call."""

    seed: int
    text: str


@dataclass(frozen=True)
class Suspended:
    """The run has saved and stopped, as it was asked to."""


@dataclass(frozen=True)
class Blocked:
    """The run cannot start for now, as when its checkpoint is unreachable. It may be retried."""

    reason: str
    traceback: str | None = None
    by_gpu: bool = False
    """Its GPU is broken, or others have filled it."""


@dataclass(frozen=True)
class Ended:
    state: Literal["completed", "pruned", "failed", "diverged"]
    reason: str
    traceback: str | None = None
    final: bool = False
    """For a failure that is worth another try only if it proves to be part of an outage."""


@dataclass(frozen=True)
class Packed:
    """What the runs of a pack have to say in one call."""

    by_run: dict[RunId, list["Message"]]


@dataclass(frozen=True)
class Unpacked:
    """A pack has failed as a whole. Each of its runs may still train alone."""

    reason: str
    for_good: bool = False
    """Any pack of such runs would fail."""


Message = (
    Heartbeat
    | FileUse
    | Resolved
    | Restored
    | Report
    | Weights
    | Checkpointed
    | Notice
    | Printed
    | Suspended
    | Blocked
    | Ended
    | Packed
    | Unpacked
)
M = TypeVar("M")


def find(kind: type[M], messages: Iterable[Message]) -> M | None:
    return next((message for message in messages if isinstance(message, kind)), None)
