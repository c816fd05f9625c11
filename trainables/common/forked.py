"""Runs a user's code in a copy of this process, which it may change, hang or crash."""

import contextlib
import gc
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")
CLOSING_SECONDS = 1.0
MAX_SECONDS = 120  # for a child whose parent was killed

_parent: Connection


def set_timeout(seconds: float) -> None:
    """Called in the child, which from now on is killed if it is silent for this long."""
    _parent.send((seconds, None))


def forked(work: Iterator[T], seconds: float) -> list[T]:
    """Runs a generator in a child. Returns what it yielded before it ended, failed or timed out."""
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


def _serve(work: Iterator[Any], connection: Connection) -> NoReturn:
    global _parent
    _parent = connection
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
        for result in work:
            connection.send((None, result))
    finally:
        try:
            connection.send(None)
        finally:
            os._exit(0)
