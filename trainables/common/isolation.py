"""Runs a user's code in a child process, so that it cannot crash or hang the driver.

Within `isolating()`, a function marked `@isolated` is called there. Its arguments and its result
are pickled, so they must not be a user's own objects. Anywhere else it is a plain call.
"""

import contextlib
import functools
import multiprocessing
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from trainables.common.code_paths import import_paths, set_import_paths
from trainables.common.settings import SettingError

P = ParamSpec("P")
T = TypeVar("T")
MAX_SECONDS = 1800.0
CANCEL = b""
_forking = multiprocessing.get_context("fork")


class UserCodeFailed(SettingError):
    """The user's code ended its process, or took too long."""


class TimedOut(UserCodeFailed):
    pass


class _Supervised:
    """The driver's end of a supervisor, which forks a new child whenever the last has died.

    The supervisor is forked at the first call. So it has PyTorch loaded, and none of Ray's threads.
    """

    def __init__(self) -> None:
        self.seconds = MAX_SECONDS
        self._supervisor: BaseProcess | None = None
        self._pipe, self._supervisor_end = _forking.Pipe()

    def call(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        if self._supervisor is None:
            self._supervisor = _forking.Process(target=self._supervise)
            self._supervisor.start()
            self._supervisor_end.close()
        self._pipe.send((Path.cwd(), import_paths(), function, arguments, keywords))
        if not self._pipe.poll(self.seconds):
            self._pipe.send_bytes(CANCEL)
        match self._pipe.recv():
            case "returned", value:
                return value
            case "raised", error:
                raise error
            case "cancelled", _:
                late = f"its code gave no answer in {self.seconds:,.0f} s"
                raise TimedOut(("env",), f"{late}. If it needs longer, raise step_timeout.")
            case _, status:
                cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
                raise UserCodeFailed(("env",), f"its code ended the process ({cause}). Fix that.")

    def close(self) -> None:
        self._pipe.close()
        if self._supervisor:
            self._supervisor.join()

    def _supervise(self) -> None:
        global _current
        _current, driver = None, self._supervisor_end
        self._pipe.close()
        os.setsid()  # Ctrl-C is the driver's to handle; this ends when the driver's pipe closes
        with contextlib.suppress(EOFError, OSError):
            while True:
                driver.send(_relay(driver))


_current: _Supervised | None = None


def isolated(function: Callable[P, T]) -> Callable[P, T]:
    """Raises `UserCodeFailed` where a plain call would have crashed or hung."""

    @functools.wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        if _current is None:
            return function(*arguments, **keywords)
        result: T = _current.call(call, *arguments, **keywords)
        return result

    return call


@contextlib.contextmanager
def isolating(on: bool = True) -> Iterator[None]:
    global _current
    before, _current = _current, _Supervised() if on else None
    try:
        yield
    finally:
        if _current:
            _current.close()
        _current = before


@contextlib.contextmanager
def within(seconds: float) -> Iterator[None]:
    """Sets the time limit of each isolated call."""
    if (current := _current) is None:
        yield
        return
    before, current.seconds = current.seconds, seconds
    try:
        yield
    finally:
        current.seconds = before


def _relay(driver: Connection) -> tuple[str, int | None]:
    """Passes requests to a new child until it ends. Returns the answer to its last request."""
    pipe, child_end = _forking.Pipe()
    child = _forking.Process(target=_serve, args=(child_end, [driver, pipe]))
    child.start()
    child_end.close()
    try:
        while True:
            if (request := driver.recv_bytes()) == CANCEL:
                continue  # the answer was already on its way
            try:
                pipe.send_bytes(request)
                # A simulator that the child forked may keep the pipe open after the child's death.
                while not (ready := wait([pipe, driver], 0.1)) and child.is_alive():
                    pass
                answer = pipe.recv_bytes() if pipe in ready else None
            except (EOFError, OSError):
                ready, answer = [], None
            if answer is None and ready:
                driver.recv_bytes()
                return "cancelled", None
            if answer is None:
                child.join(1)
                return "died", child.exitcode or 0
            driver.send_bytes(answer)
    finally:
        pipe.close()
        with contextlib.suppress(OSError):
            os.killpg(child.pid or 0, signal.SIGKILL)
        child.kill()
        child.join()


def _serve(pipe: Connection, inherited: list[Connection]) -> None:
    os.setpgid(0, 0)
    for other in inherited:
        other.close()
    with contextlib.suppress(EOFError):
        while True:
            folder, paths, function, arguments, keywords = pipe.recv()
            try:
                os.chdir(folder)
                set_import_paths(paths)
                answer = pickle.dumps(("returned", function(*arguments, **keywords)))
            except Exception as error:
                answer = pickle.dumps(("raised", picklable(error)))
            sys.stdout.flush()
            pipe.send_bytes(answer)


def picklable(error: Exception) -> Exception:
    """Notes the traceback, and replaces an error that only the user's modules could unpickle."""
    package, sent = type(error).__module__.partition(".")[0], error
    plain = package == "builtins" and all(isinstance(one, str | int) for one in error.args)
    if not (plain or package in ("trainables", "tuner", "pydantic_core")):
        sent = RuntimeError(f"{type(error).__name__}: {error}")
    sent.add_note(f"In a child process:\n{''.join(traceback.format_exception(error))}")
    return sent
