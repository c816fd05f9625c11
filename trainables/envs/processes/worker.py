"""The far end of a `spread.Process`."""

import contextlib
import os
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable
from functools import cached_property
from multiprocessing.connection import Connection
from typing import Any

from trainables.common import code_paths
from trainables.common.data import Array
from trainables.envs.backends.local import local_envs
from trainables.envs.config import EnvConfig
from trainables.envs.goals import EnvGoalRules
from trainables.envs.state import global_random

SECONDS_TO_OUTLIVE = 5.0


class Server:
    envs: Any
    """A grid, or what is `spread.Hosted`."""

    def build(
        self, paths: list[str], config: EnvConfig, seeds: Array, progress_per_step: float | None
    ) -> Any:
        code_paths.set_import_paths(paths)
        global_random.set_states(global_random.GlobalRandom(int(seeds[0, 0]), "process").states)
        self.envs = local_envs(config, seeds, 1, progress_per_step)
        return (
            self.envs.spaces,
            self.envs.action_space,
            self.envs.horizon,
            getattr(self.envs, "size", 1),
        )

    def host(self, paths: list[str], build: Callable[..., Any], *arguments: Any) -> None:
        code_paths.set_import_paths(paths)
        global_random.set_states(global_random.GlobalRandom(0, "process").states)
        self.envs = build(*arguments)

    def apply(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(self.envs, *arguments)

    def judge(self, name: str, achieved: Array, desired: Array) -> Any:
        return getattr(self._rules, name)(achieved, desired)

    @cached_property
    def _rules(self) -> EnvGoalRules:
        return EnvGoalRules(self.envs.first)

    def state_dict(self) -> dict[str, Any]:
        return {"envs": self.envs.state_dict(), "global": global_random.states()}

    def load_state_dict(self, saved: dict[str, Any], last: Array) -> tuple[Array, Array]:
        outcome: tuple[Array, Array] = self.envs.load_state_dict(saved["envs"], last)
        if "global" in saved:
            global_random.set_states(saved["global"])
        return outcome


def serve() -> None:
    """Until the line closes."""
    line, server = Connection(int(sys.argv[1])), Server()
    os.set_inheritable(line.fileno(), False)  # or a simulator's own process would hold it open
    threading.Thread(target=_end_as_an_orphan, args=[os.getppid()], daemon=True).start()
    with contextlib.suppress(EOFError, OSError):
        while True:
            name, *arguments = line.recv()
            try:
                method = getattr(server, name, None) or getattr(server.envs, name)
                answer: Any = None, method(*arguments)
            except Exception as error:
                answer = _sendable(error), None
            line.send(answer)
    if hasattr(server, "envs"):
        server.envs.close()


def _sendable(error: Exception) -> Exception:
    """A user's own kind of exception may be unknown at the other end."""
    trace = traceback.format_exc()
    try:
        pickle.loads(pickle.dumps(error))
        known = type(error).__module__.partition(".")[0] in ("builtins", "trainables")
    except Exception:
        known = False
    sent = error if known else RuntimeError(f"{type(error).__name__}: {error}")
    sent.add_note(f"In the environment's process:\n{trace}")
    return sent


def _end_as_an_orphan(parent: int) -> None:
    """A simulator that hangs in a step would never see the line close."""
    while os.getppid() == parent:
        time.sleep(1)
    time.sleep(SECONDS_TO_OUTLIVE)
    os._exit(1)
