"""The two sides of a running study: a controller decides, and an executor runs its jobs."""

import enum
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from trainables.common.messages import Message, RunId
from trainables.worker.job import Job


class Action(enum.Enum):
    CONTINUE = enum.auto()
    STOP = enum.auto()
    """The run needs its worker no longer."""
    SUSPEND = enum.auto()
    """The run is to save a checkpoint and then stop."""
    KILL = enum.auto()
    """The run hangs. The executor ends it and calls `on_killed`."""


class Shrink(NamedTuple):
    """A pack is to continue without these runs."""

    runs: list[RunId]


class Controller(Protocol):
    @property
    def num_running(self) -> int: ...

    @property
    def num_wanted(self) -> float:
        """How many jobs could run now, with those that do, if there were workers for all."""

    @property
    def wants_more(self) -> bool:
        """Whether `next_job` may give another job, now or later."""

    @property
    def must_leave(self) -> bool:
        """Whether the executor is to return without waiting for the running jobs."""

    def next_job(self) -> Job | None: ...

    def on_started(self, run: RunId) -> None: ...

    def on_messages(self, run: RunId, messages: Sequence[Message]) -> Action | Shrink:
        """Takes all the messages of one call, as a report is judged with its checkpoint."""

    def on_lost(self, run: RunId, cause: str, blameless: bool = False, quiet: bool = False) -> None:
        """The run's worker died. The run is `blameless` if, for example, the whole node went."""

    def on_killed(self, run: RunId) -> None: ...

    def poll(self, last_step: Callable[[RunId], float]) -> dict[RunId, Action]:
        """Looks for hangs and stop requests. Call it several times a second.

        `last_step` gives the time at which a user's trainer last stepped its environment.
        """

    def interrupt(self, reason: str) -> None:
        """Stops the study so that it can be resumed."""


class Executor(Protocol):
    max_concurrent: int
    placement: str
    """Where each job runs, in words, such as "with 1 CPU each"."""
    gpu_memory_per_job: float
    """0 if jobs train on the CPU."""
    seconds_to_stop: float

    def memory_per_job(self) -> float:
        """The bytes that each job could have, with as many running as fit now."""

    def run(self, controller: Controller, on_tick: Callable[[], None]) -> None:
        """Returns when the controller has no more jobs. Calls `on_tick` often meanwhile."""
