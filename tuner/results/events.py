"""The events of a journal, one class for each kind of line.

To add one, write its class here and its `case` in `StudyRecord.apply` or `TrialRecord.apply`. The
class gives it its encoding and validation. A field that is added later needs a default.
"""

from typing import Annotated, Any, Literal, NamedTuple, TypedDict

from msgspec import Meta, Struct, field

from trainables.common.messages import Metrics
from tuner.results.version import File

FORMAT = 4
Key = int | str
"""Identifies a run: a trial's number, `c3` for confirmation run 3, or `a3` for ablation run 3."""
EndState = Literal["completed", "pruned", "paused", "failed", "diverged"]
StopState = Literal["finished", "interrupted", "failed"]
Command = Literal["stop", "enqueue", "edit"]


class End(NamedTuple):
    state: EndState
    reason: str
    rung: int | None = None


class Redo(NamedTuple):
    """How far a run must be retrained after damage to the journal, and its end there, if known."""

    steps: int = 0
    end: End | None = None


class Estimate(NamedTuple):
    """A trial's final score over seeds, as an `Objective.key`, and how far that may be off."""

    mean: float
    deviation: float


class Request(TypedDict):
    """What a user asked of the study. The event that does it carries it."""

    number: int
    command: Command
    settings: list[str]
    trial: int | None
    sent: float


class Change(TypedDict):
    """A key in which the winner differs from the baseline."""

    key: str
    winner: Any
    baseline: Any
    config: dict[str, Any] | None
    """The winner's, with this key put back. None if there is a `problem` with that."""
    problem: str | None


class Event(Struct, tag_field="event", kw_only=True):
    time: float = 0.0
    seq: int | None = None
    """The line's number. `Journal.append` sets both fields."""


class RunEvent(Event):
    run: Key = field(name="trial")


class Created(Event, tag="created"):
    """The first line: the study with its defaults, and the versions of the libraries."""

    format: int
    id: Annotated[str, Meta(pattern=r"^[0-9a-f]+\Z")]  # strict, as it is part of folder names
    study: dict[str, Any]
    versions: dict[str, str]
    ways: dict[str, str] | None = None
    """Relative paths: `out` from the folder to the working directory, and `back`."""
    inode: int | None = None
    earlier: dict[str, Any] | None = None
    """The points that `warm_start` took from earlier studies."""
    caveats: list[str] = []
    """Warnings about the environment, which are shown with the confirmed score."""
    repeatable: bool = True
    """Whether the environment gives the same episodes for the same seed."""
    ranks_by: Literal["smoothed_score", "score"] = "smoothed_score"


class Reopened(Event, tag="reopened"):
    """A command continued the study, with these versions of the libraries."""

    format: int = FORMAT
    versions: dict[str, str] = {}
    inode: int | None = None


class Changed(Event, tag="changed"):
    """`resume` or `edit` changed these study keys, or a copied folder got its own checkpoints."""

    study: dict[str, Any]
    place: str | None = None
    inode: int | None = None
    request: Request | None = None


class Steered(Event, tag="steered"):
    """The next event is a request's, which came while no driver was running."""

    format: int
    inode: int


class CodeRecorded(Event, tag="code"):
    """Digests of the user's code and data. With `roots` it starts a new version."""

    roots: dict[str, str] | None = None
    files: dict[str, File] = {}
    outputs: list[str] = []
    main: str | None = None
    """The digest of the code that the study takes from a script or a notebook."""


class CheckpointsDiscarded(Event, tag="discarded"):
    """`clean` removed all checkpoints."""

    format: int
    inode: int


class Recovered(Event, tag="recovered"):
    """The journal was damaged. Says what was rebuilt, and which runs must be retrained."""

    format: int
    notice: str
    in_doubt: bool
    redo: list[tuple[Key, Redo]]


class Stopped(Event, tag="stopped"):
    """The study finished, failed or was interrupted."""

    state: StopState
    reason: str | None


class TrialAdded(RunEvent, tag="trial"):
    """The searcher suggested a configuration, or a user enqueued it."""

    run: int = field(name="trial")
    config: dict[str, Any]
    searched: dict[str, Any]
    origin: str
    point: dict[str, int | float] | None  # a choice's index must stay an int
    built: bool = True
    request: Request | None = None


class Resolved(RunEvent, tag="resolved"):
    """A worker filled in the defaults that depend on the trial's environment."""

    config: dict[str, Any]


class Started(RunEvent, tag="started"):
    """A worker began the run."""


class Reported(RunEvent, tag="report"):
    """The run's metrics after `steps`: their mean over the seeds, and each seed's own."""

    steps: int
    seconds: float
    metrics: Metrics
    compiled: bool
    compile_seconds: float = 0.0
    per_seed: dict[str, list[float | None]] | None = None
    """A column for each metric, so that names are not repeated. None for a search's single seed."""
    episodes_bytes: int | None = None
    """The length of the run's `episodes.csv` at this report."""
    device: str | None = None
    """`cpu`, or the model of the GPU."""
    packed: int = 1
    """How many runs shared its worker."""
    share: float = 1.0
    """The part of the time since its last report that it would have taken alone."""

    def seed_metrics(self) -> list[Metrics] | None:
        if not (columns := self.per_seed):
            return None
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


class Checkpointed(RunEvent, tag="checkpoint"):
    """The run saved a checkpoint."""

    name: str
    steps: int
    seconds: float = 0.0


class Restored(RunEvent, tag="restored"):
    """The run continued from `steps`, with this many episodes `restarted`."""

    steps: int
    restarted: int
    problem: str | None


class Lost(RunEvent, tag="lost"):
    """The run failed or lost its worker, and waits for another try."""

    cause: str = ""
    counts: bool = False
    """Whether this uses up one of the run's retries."""


class Requeued(RunEvent, tag="requeued"):
    """An interrupted or failed run was queued again."""


class Promoted(RunEvent, tag="promoted"):
    """The scheduler let a paused trial continue."""


class Ended(RunEvent, tag="ended"):
    """The run ended or was paused. `rung` is set where the scheduler decided that."""

    state: EndState
    reason: str
    rung: int | None = None
    traceback: str | None = None
    out_of_time: str | None = None
    """If the time limit ended the run, its state before that."""
    runs: list[Metrics] | None = None
    """Each seed's final metrics, where the last report lacks them."""
    request: Request | None = None


class SearchEnded(Event, tag="searched"):
    """The search is over. Has its warnings, and by trial those about the bounds of ranges."""

    cut_short: bool
    warnings: list[str]
    bounds: dict[str, list[str]]
    edits: dict[str, list[list[str]]] = {}
    """For each of `bounds`, the settings of an `edit` that acts on it."""


class SearchResumed(Event, tag="searching"):
    """The search continues. Its warnings no longer hold, nor its confirmation unless extended."""


class ConfirmationPlanned(Event, tag="confirming"):
    """The candidate trials, the seeds that choose the winner, and those that give its score."""

    candidates: list[int]
    baseline: int | None
    choosing: list[int]
    publishing: list[int]
    places: list[int] = []
    """How many candidates get each of the choosing seeds, at the most. Empty for all."""
    estimates: list[Estimate] = []
    """Of each candidate, from the search. Empty where the search's own score must serve."""


class ConfirmationRunAdded(Event, tag="confirmation_run"):
    """Trial `of` is to be retrained on a fresh seed."""

    of: int
    seed: int
    purpose: str


class ConfirmationExtended(Event, tag="extended"):
    """The last confirmation continues, with more time or as the search has no new candidate."""


class Confirmed(Event, tag="confirmed"):
    """The confirmation's result, as `best.confirmed` in `status --json`."""

    evidence: dict[str, Any]


class AblationPlanned(Event, tag="ablating"):
    """`ablate` trains the winner on these seeds, as it is and with each change put back."""

    format: int
    inode: int
    trial: int
    changes: list[Change]
    seeds: list[int]


class AblationEnded(Event, tag="ablated"):
    """Has the result, as `ablation` in `status --json`, unless `ablate` was stopped."""

    evidence: dict[str, Any] | None


KINDS = [one for one in Event.__subclasses__() + RunEvent.__subclasses__() if one is not RunEvent]


def name_of(kind: type[Event]) -> str:
    """The value of `event` in this kind's lines."""
    return str(kind.__struct_config__.tag)
