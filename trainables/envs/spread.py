"""A grid of environments shared out among processes, which step at the same time."""

import contextlib
import subprocess
import sys
from collections.abc import Iterable, Sequence
from multiprocessing import Pipe
from typing import Any

import gymnasium as gym
import numpy as np

from trainables.data import Array, Games, Step
from trainables.envs import lookup
from trainables.envs.config import EnvConfig
from trainables.envs.making import Maker
from trainables.envs.wrapping import build

SECONDS_TO_CLOSE = 10.0
START = "import sys; sys.path[:] = sys.argv[2:]; import trainables.envs.worker as w; w.serve()"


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

    def hang_up(self) -> None:
        self._line.close()

    def end(self) -> None:
        try:
            self._process.wait(SECONDS_TO_CLOSE)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


class Spread:
    def __init__(self, config: EnvConfig, seeds: Array, pace: float | None) -> None:
        count = seeds.size if config.processes is True else min(seeds.size, config.processes or 1)
        shares = np.array_split(seeds.reshape(1, -1), count, 1)
        self._config, self._n_seeds = config, len(seeds)
        self._processes = [Process() for _ in shares]
        self._first: gym.Env[Any, Any] | None = None
        try:
            orders = ((lookup.import_paths(), config, share, pace) for share in shares)
            self.spaces, self.action_space, self.horizon = self._call("build", orders)[0]
        except BaseException:
            self.close()
            raise
        self._bounds = np.cumsum([share.size * self.spaces.agents for share in shares])[:-1]

    def first(self) -> gym.Env[Any, Any]:
        """One more copy, in this process, for hindsight to ask."""
        if self._first is None:
            self._first = build(Maker(self._config))[0]
            self._first.reset(seed=0)
        return self._first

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

    def snapshot(self) -> dict[str, Any]:
        return {"processes": self._call("snapshot")}

    def restore(self, saved: dict[str, Any], last: Array) -> tuple[Array, Array]:
        answers = self._call("restore", zip(saved["processes"], self._shares(last), strict=True))
        observation, restarted = map(self._joined, zip(*answers, strict=True))
        return observation, restarted

    def close(self) -> None:
        for process in self._processes:
            process.hang_up()
        for process in self._processes:
            process.end()
        if self._first is not None:
            self._first.close()

    def _call(self, name: str, arguments: Iterable[Sequence[Any]] | None = None) -> list[Any]:
        each = arguments or [()] * len(self._processes)
        for process, own in zip(self._processes, each, strict=True):
            process.ask(name, *own)
        return [process.answer() for process in self._processes]

    def _shares(self, values: Array) -> list[Array]:
        return np.split(values.reshape(1, -1, *values.shape[2:]), self._bounds, 1)

    def _joined(self, shares: Sequence[Array]) -> Array:
        return np.concatenate(shares, 1).reshape(self._n_seeds, -1, *shares[0].shape[2:])
