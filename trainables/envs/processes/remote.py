"""Runs an object, such as a Gymnasium environment, in a worker process behind a proxy."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from operator import attrgetter, methodcaller
from typing import Any

import gymnasium as gym
import numpy as np

from trainables.common import code_paths
from trainables.common.cleanup import on_error
from trainables.common.info import SKIPPED
from trainables.common.isolation import picklable
from trainables.envs.state.global_random import seed_globals

MAX_CLOSE_SECONDS, ORPHAN_GRACE_SECONDS = 10.0, 5.0
WORKER_MAIN = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as remote; remote.serve()"


class RemoteObject:
    """Calls `build(*arguments)` in a new process. Any `close` method of it is called last.

    `multiprocessing` does not start the process, because it would run the user's main script again.
    """

    def __init__(self, build: Callable[..., Any], *arguments: Any, wait: bool = True) -> None:
        """Without `wait`, the first `receive` waits for the object to be built."""
        self.connection, child_end = Pipe()
        with child_end:
            self._process = subprocess.Popen(
                [sys.executable, "-c", WORKER_MAIN, str(child_end.fileno()), *sys.path],
                pass_fds=[child_end.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,  # it must survive Ctrl-C, for the last checkpoint
            )
        with on_error(self.close):
            self.connection.send(code_paths.import_paths())
            self.send(build, *arguments)
            if wait:
                self.receive()

    def __call__(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Returns `function(the object, *arguments)`."""
        self.send(function, *arguments)
        return self.receive()

    def send(self, function: Callable[..., Any], *arguments: Any) -> None:
        with contextlib.suppress(OSError):  # `receive` reports a dead process
            self.connection.send((function, arguments))

    def receive(self) -> Any:
        try:
            error, value = self.connection.recv()
        except (EOFError, OSError):
            status = self._process.wait()
            raise RuntimeError(f"an environment's process died with status {status}") from None
        if error is not None:
            raise error
        return value

    def close(self) -> None:
        self.connection.close()
        try:
            self._process.wait(MAX_CLOSE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def serve() -> None:
    """The worker's main loop: answers each request with `(error, result)` until it is closed."""
    connection = Connection(int(sys.argv[1]))
    os.set_inheritable(connection.fileno(), False)  # or a simulator's child would hold it open
    threading.Thread(target=_exit_when_orphaned, args=[os.getppid()], daemon=True).start()
    target: Any = None
    with contextlib.suppress(EOFError, OSError):
        code_paths.set_import_paths(connection.recv())
        seed_globals(0, "process")
        while True:
            function, arguments = connection.recv()
            try:
                if target is None:
                    target, answer = function(*arguments), (None, None)
                else:
                    answer = None, function(target, *arguments)
            except Exception as error:
                connection.send((picklable(error), None))
            else:
                connection.send(answer)
    if hasattr(target, "close"):
        target.close()


def _exit_when_orphaned(parent: int) -> None:
    """A simulator that hangs in a step would never notice that the connection has closed."""
    while os.getppid() == parent:
        time.sleep(1)
    time.sleep(ORPHAN_GRACE_SECONDS)
    os._exit(1)


class RemoteEnv(gym.Env[Any, Any]):
    """Only the numbers, strings and arrays in `info` and its mappings are sent back."""

    def __init__(self, remote: RemoteObject) -> None:
        self.remote = remote
        fields = attrgetter("observation_space", "action_space", "metadata", "render_mode")
        self.observation_space, self.action_space, self.metadata, self.render_mode = remote(fields)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.remote(_reset, seed, options)

    def step(self, action: Any) -> Any:
        return self.remote(_step, action)

    def render(self) -> Any:
        return self.remote(methodcaller("render"))

    def has_wrapper_attr(self, name: str) -> bool:
        return bool(self.remote(methodcaller("has_wrapper_attr", name)))

    def get_wrapper_attr(self, name: str) -> Any:
        return self.remote(methodcaller("get_wrapper_attr", name))

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        return bool(self.remote(methodcaller("set_wrapper_attr", name, value, force=force)))

    def close(self) -> None:
        self.remote.close()


def _reset(env: gym.Env[Any, Any], seed: int | None, options: Any) -> tuple[Any, dict[str, Any]]:
    if seed is not None:
        seed_globals(seed, "process")
    observation, info = env.reset(seed=seed, options=options)
    return observation, _plain_values(info)


def _step(env: gym.Env[Any, Any], action: Any) -> tuple[Any, ...]:
    *outcome, info = env.step(action)
    return *outcome, _plain_values(info)


def _plain_values(info: dict[str, Any]) -> dict[str, Any]:
    kinds = (int, float, str, np.generic, np.ndarray)
    plain: dict[str, Any] = {key: one for key, one in info.items() if isinstance(one, kinds)}
    plain |= {key: _plain_values(one) for key, one in info.items() if isinstance(one, dict)}
    return plain | ({SKIPPED: list(map(_plain_values, info[SKIPPED]))} if SKIPPED in info else {})
