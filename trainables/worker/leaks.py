"""Tells when a reused worker holds on to more memory, between trials, than is set aside for it."""

from contextlib import suppress

import psutil
import torch

from trainables.training.probe import PROCESS_BYTES

SLACK_BYTES = 100_000_000


class Leaks:
    def __init__(self) -> None:
        self._when_new, self._first_trial = _resident_bytes(), True

    def outgrown(self) -> bool:
        """Call it after each job. Memory that a new worker would hold too does not count."""
        held, first, self._first_trial = _resident_bytes(), self._first_trial, False
        if first and (torch.cuda.is_initialized() or held < self._when_new + PROCESS_BYTES):
            self._when_new = held  # with the libraries that its trials load
        return held > max(PROCESS_BYTES, self._when_new + SLACK_BYTES)


def _resident_bytes() -> int:
    """Includes the simulators that this process has left running."""
    total, own = 0, psutil.Process()
    for process in (own, *own.children(recursive=True)):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total
