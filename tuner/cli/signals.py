"""Turns signals into stop requests, so that a command can save before it ends."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator

from tuner.engine.stop_requests import StopRequests

MAX_SECONDS_STUCK = 10


class Signals(StopRequests):
    def listen(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.on_signal)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, self.on_signal)

    @contextlib.contextmanager
    def enforced(self) -> Iterator[None]:
        """Ends the process if, after a request, the executor no longer polls.

        A call into a Ray that had the same signal blocks for a minute, and cannot be interrupted.
        """
        over = threading.Event()

        def watch() -> None:
            stuck, looked = 0, self._looked
            while stuck < MAX_SECONDS_STUCK:
                if over.wait(1):
                    return
                stuck = stuck + 1 if self._request and looked == self._looked else 0
                looked = self._looked
            print("Workers do not answer. Trials keep their last checkpoints.", file=sys.__stderr__)
            os._exit(self._request.exit_status if self._request else 1)

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            over.set()
