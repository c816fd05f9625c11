"""Notes that the user wants a running study to stop."""

import contextlib
import signal
import time
from pathlib import Path

from tuner.results import stopping

SECONDS_TO_SAVE = 25  # SLURM and Kubernetes kill 30 s after their SIGTERM
SECONDS_BETWEEN_LOOKS = 0.25
SECONDS_OF_ONE_REQUEST = 1.0  # `timeout` and `make` pass on a signal that the group gets too


class Stopped(BaseException):
    def __init__(self, number: int, by: str | None = None) -> None:
        super().__init__(f"stopped by {by or signal.Signals(number).name}")
        self.number, self.exit_status = number, 128 + number


class StopRequests:
    """Sees `tuner stop`. A subclass adds signals, by making `on_signal` their handler."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._request: Stopped | None = None
        self._requested_at = self._looked = 0.0
        self._repeated = False

    def watch(self, folder: Path) -> None:
        self._folder = folder.resolve()
        stopping.forget_request(folder)
        self.listen()

    def listen(self) -> None:
        """Called again once Ray has started, as Ray installs signal handlers of its own."""

    def enforced(self) -> contextlib.AbstractContextManager[None]:
        """Surrounds an executor's run, which may block and so miss a request."""
        return contextlib.nullcontext()

    @property
    def request(self) -> Stopped | None:
        due = time.monotonic() - self._looked > SECONDS_BETWEEN_LOOKS
        if due and self._folder:
            self._looked = time.monotonic()
            if self._request is None and stopping.is_requested(self._folder):
                self._note(Stopped(signal.SIGTERM, "request"))
        return self._request

    @property
    def urgent(self) -> bool:
        """Saving has taken too long, or a second request says to leave without it."""
        if self.request is None:
            return False
        return self._repeated or time.monotonic() - self._requested_at > SECONDS_TO_SAVE

    def raise_if_requested(self) -> None:
        if request := self.request:
            raise request

    def on_signal(self, number: int, _frame: object) -> None:
        if self._request is None:
            self._note(Stopped(number))
        elif number != signal.SIGHUP:
            self._repeated |= time.monotonic() - self._requested_at > SECONDS_OF_ONE_REQUEST

    def _note(self, request: Stopped) -> None:
        self._request, self._requested_at = request, time.monotonic()
