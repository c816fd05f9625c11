"""Runs a user's code in a copy of this process, which it may change, hang or crash."""

import contextlib
import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, NoReturn

CLOSING_SECONDS = 1.0
MAX_SECONDS = 120  # for a child whose parent was killed


class Parent:
    """As the child has it."""

    def __init__(self, line: Connection) -> None:
        self._line = line

    def tell(self, result: Any) -> None:
        self._line.send((None, result))

    def allow(self, seconds: float) -> None:
        """From here on, a silence of this length ends the child."""
        self._line.send((seconds, None))


def forked(work: Callable[[Parent], None], seconds: float) -> list[Any]:
    """What `work` told before it ended, failed, or was silent for too long."""
    ours, theirs = Pipe(duplex=False)
    with warnings.catch_warnings(action="ignore"):  # of threads: a deadlock is a silence
        child = os.fork()
    if not child:
        _serve(work, theirs)
    theirs.close()
    results = []
    try:
        while ours.poll(seconds) and (message := ours.recv()):
            allowed, result = message
            seconds = allowed or seconds
            results += [] if allowed else [result]
    except EOFError:
        pass
    finally:
        os.kill(child, signal.SIGINT)  # so that it closes its simulator
        ours.poll(CLOSING_SECONDS)
        ours.close()
        for kill in (os.kill, os.killpg):
            with contextlib.suppress(OSError):
                kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    return results


def _serve(work: Callable[[Parent], None], line: Connection) -> NoReturn:
    try:
        os.setsid()
        gc.freeze()  # the parent's objects are not the child's to finalise
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(MAX_SECONDS)
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nowhere, stream)
        sys.stdout = sys.stderr = os.fdopen(nowhere, "w")
        work(Parent(line))
    finally:
        try:
            line.send(None)
        finally:
            os._exit(0)
