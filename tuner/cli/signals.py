"""Notes signals and `tuner stop`, so that a command can save before it ends."""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from tuner.results import stopping

SECONDS_TO_SAVE = 25  # SLURM and Kubernetes kill 30 s after their SIGTERM
SECONDS_STUCK = 10
SECONDS_BETWEEN_LOOKS = 0.25
SECONDS_OF_ONE_REQUEST = 1.0  # `timeout` and `make` pass on a signal that the group gets too


class Stopped(BaseException):
    def __init__(self, number: int, by: str | None = None) -> None:
        super().__init__(f"stopped by {by or signal.Signals(number).name}")
        self.exit_status = 128 + number


class Signals:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._caught: Stopped | None = None
        self._caught_at = self._looked = 0.0
        self._insisted = self._interruptible = False
        stopping.forget_request(folder)
        self.install()

    def install(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._catch)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, self._catch)

    @property
    def caught(self) -> Stopped | None:
        if self._caught is None and time.monotonic() - self._looked > SECONDS_BETWEEN_LOOKS:
            self._looked = time.monotonic()
            if stopping.is_requested(self._folder):
                self._caught, self._caught_at = Stopped(signal.SIGTERM, "request"), self._looked
        return self._caught

    @property
    def out_of_patience(self) -> bool:
        """Saving has taken too long, or a second signal says to leave without it."""
        waited = time.monotonic() - self._caught_at
        return self._caught is not None and (self._insisted or waited > SECONDS_TO_SAVE)

    def check(self) -> None:
        if caught := self.caught:
            raise caught

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        """For work that may hang, and from which `Stopped` is raised once patience is out."""
        self._interruptible = True
        try:
            yield
        finally:
            self._interruptible = False
            signal.alarm(0)

    @contextlib.contextmanager
    def never_stuck(self) -> Iterator[Callable[[], None]]:
        """Gives what to call often. Once stopped, the process ends if those calls cease.

        A call into a Ray that had the same signal blocks for a minute, and cannot be broken off.
        """
        alive, over = threading.Event(), threading.Event()

        def watch() -> None:
            silent = 0
            while silent < SECONDS_STUCK:
                if over.wait(1):
                    return
                silent = 0 if alive.is_set() or not self._caught else silent + 1
                alive.clear()
            print("Ray does not answer. Trials keep their last checkpoints.", file=sys.__stderr__)
            os._exit(self._caught.exit_status if self._caught else 1)

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield alive.set
        finally:
            over.set()

    def _catch(self, number: int, _frame: object) -> None:
        if self._caught is None:
            self._caught, self._caught_at = Stopped(number), time.monotonic()
            if self._interruptible:
                signal.signal(signal.SIGALRM, self._catch)
                signal.alarm(SECONDS_TO_SAVE)
        elif number != signal.SIGHUP and (
            time.monotonic() - self._caught_at > SECONDS_OF_ONE_REQUEST
        ):
            self._insisted = True
            if self._interruptible:
                raise self._caught
