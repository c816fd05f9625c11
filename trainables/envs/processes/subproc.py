"""A grid of environments shared out among processes, which step at the same time."""

import contextlib
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from multiprocessing import Pipe
from typing import Any

import numpy as np

from trainables.common import code_paths
from trainables.common.data import Array, Games, Step
from trainables.envs.config import EnvConfig
from trainables.envs.wrappers.normalizers import Moments, Statistics

SECONDS_TO_CLOSE = 10.0
START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from trainables.envs.processes.worker import serve; serve()"
)


class Process:
    """Not one of `multiprocessing`, which would run the user's main script again."""

    def __init__(self) -> None:
        self._line, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", START, str(theirs.fileno()), *sys.path],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C must leave it there for the checkpoint
            )

    def ask(self, *request: Any) -> None:
        with contextlib.suppress(OSError):  # `answer` tells of it
            self._line.send(request)

    def answer(self) -> Any:
        try:
            error, value = self._line.recv()
        except (EOFError, OSError):
            status = self._process.wait()
            raise RuntimeError(f"an environment's process died with status {status}") from None
        if error is not None:
            raise error
        return value

    def call(self, *request: Any) -> Any:
        self.ask(*request)
        return self.answer()

    def hang_up(self) -> None:
        self._line.close()

    def end(self) -> None:
        try:
            self._process.wait(SECONDS_TO_CLOSE)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


class RemoteObject:
    """What `build(*arguments)` makes, in a process of its own. It must have `close`."""

    def __init__(self, build: Callable[..., Any], *arguments: Any) -> None:
        self._process = Process()
        try:
            self._process.call("host", code_paths.import_paths(), build, *arguments)
        except BaseException:
            self.close()
            raise

    def __call__(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function` is given the thing itself first."""
        return self._process.call("apply", function, *arguments)

    def close(self) -> None:
        self._process.hang_up()
        self._process.end()


class SubprocEnvs:
    """It is its own `GoalRules`, which its first copy answers."""

    def __init__(self, config: EnvConfig, seeds: Array, progress_per_step: float | None) -> None:
        self._n_seeds, row = len(seeds), seeds.reshape(1, -1)
        if not config.exclusive:
            count = row.size if config.processes is True else min(row.size, config.processes or 1)
            self._start(config, np.array_split(row, count, 1), progress_per_step)
            return
        self._start(config, [row[:, :1]], progress_per_step)
        if row.size > 1:  # the first has told how many copies a vector environment holds
            self.close()
            firsts = range(0, seeds.shape[1], self.size)
            scenes = [own[None, at : at + self.size] for own in seeds for at in firsts]
            self._start(config, scenes, progress_per_step)

    def _start(
        self, config: EnvConfig, shares: list[Array], progress_per_step: float | None
    ) -> None:
        self._processes = [Process() for _ in shares]
        try:
            orders = (
                (code_paths.import_paths(), config, share, progress_per_step) for share in shares
            )
            self.spaces, self.action_space, self.horizon, self.size = self._call("build", orders)[0]
        except BaseException:
            self.close()
            raise
        self._cells = list(pairwise(np.cumsum([0, *(share.size for share in shares)])))
        self._bounds = [first * self.spaces.agents for first, _ in self._cells[1:]]

    def rewards(self, achieved: Array, desired: Array) -> Array:
        return np.asarray(self._processes[0].call("judge", "rewards", achieved, desired))

    def terminals(self, achieved: Array, desired: Array) -> Array:
        return np.asarray(self._processes[0].call("judge", "terminals", achieved, desired))

    def on_first(self, function: Callable[[Any], None]) -> None:
        """Calls `function` with the first process's share of the grid."""
        self._processes[0].call("apply", function)

    def reset(self) -> Array:
        return self._joined(self._call("reset"))

    def step(self, actions: Array) -> Step:
        steps = self._call("step", ((share,) for share in self._shares(actions)))
        *fields, games = zip(*steps, strict=True)
        joined: list[Any] = [None if own[0] is None else self._joined(own) for own in fields]
        joined.append(games[0] and Games(*map(self._joined, zip(*games, strict=True))))
        return Step(*joined)

    def keep_history(self) -> None:
        self._call("keep_history")

    def state_dict(self) -> dict[str, Any]:
        return {"processes": self._call("state_dict")}

    def load_state_dict(self, saved: dict[str, Any], last: Array) -> tuple[Array, Array]:
        each = saved.get("processes") or [{"envs": saved}]  # of a copy that had no process yet
        answers = self._call("load_state_dict", zip(each, self._shares(last), strict=True))
        observation, restarted = map(self._joined, zip(*answers, strict=True))
        return observation, restarted

    def moments(self) -> Sequence[list[Moments]]:
        return [copy for share in self._call("moments") for copy in share]

    def load_statistics(self, statistics: Sequence[Statistics], frozen: bool) -> None:
        self._call(
            "load_statistics", ((statistics[first:stop], frozen) for first, stop in self._cells)
        )

    def close(self) -> None:
        for process in self._processes:
            process.hang_up()
        for process in self._processes:
            process.end()

    def _call(self, name: str, arguments: Iterable[Sequence[Any]] | None = None) -> list[Any]:
        each = arguments or [()] * len(self._processes)
        for process, own in zip(self._processes, each, strict=True):
            process.ask(name, *own)
        return [process.answer() for process in self._processes]

    def _shares(self, values: Array) -> list[Array]:
        return np.split(values.reshape(1, -1, *values.shape[2:]), self._bounds, 1)

    def _joined(self, shares: Sequence[Array]) -> Array:
        return np.concatenate(shares, 1).reshape(self._n_seeds, -1, *shares[0].shape[2:])
