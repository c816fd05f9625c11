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
    """The child's connection to its parent."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def send(self, result: Any) -> None:
        self._connection.send((None, result))

    def set_timeout(self, seconds: float) -> None:
        """From now on, the child is killed if it sends nothing for this long."""
        self._connection.send((seconds, None))


def forked(work: Callable[[Parent], None], seconds: float) -> list[Any]:
    """Returns the results that `work` sent before it ended, failed or timed out."""
    receiver, sender = Pipe(duplex=False)
    with warnings.catch_warnings(action="ignore"):  # about threads: a deadlock just times out
        child = os.fork()
    if not child:
        _serve(work, sender)
    sender.close()
    results = []
    try:
        while receiver.poll(seconds) and (message := receiver.recv()):
            timeout, result = message
            seconds = timeout or seconds
            results += [] if timeout else [result]
    except EOFError:
        pass
    finally:
        os.kill(child, signal.SIGINT)  # so that it closes its simulator
        receiver.poll(CLOSING_SECONDS)
        receiver.close()
        for kill in (os.kill, os.killpg):
            with contextlib.suppress(OSError):
                kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    return results


def _serve(work: Callable[[Parent], None], connection: Connection) -> NoReturn:
    try:
        os.setsid()
        gc.freeze()  # the parent's objects are not the child's to finalise
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(MAX_SECONDS)
        devnull = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(devnull, stream)
        sys.stdout = sys.stderr = os.fdopen(devnull, "w")
        work(Parent(connection))
    finally:
        try:
            connection.send(None)
        finally:
            os._exit(0)
