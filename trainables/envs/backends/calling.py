"""Adapts a simulator that owns the loop, and calls its agent, to the `reset` and `step` API."""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import gymnasium as gym

from trainables.common.seeding import SEED_LIMIT

Outcome = tuple[Any, float, bool, bool, dict[str, Any]]
Play = Callable[[Callable[..., Any], int], tuple[Any, ...]]
MAX_UNWIND_SECONDS = 30.0
_ABANDON = object()


class Abandoned(BaseException):
    """Unwinds an abandoned game. A simulator's `except Exception` does not catch it."""


class CallingEnv(gym.Env[Any, Any]):
    """`play(agent, seed)` runs one whole game, in a thread of its own.

    Whenever it needs an action it calls `agent(observation, reward)`, with the reward since its
    last call. It returns the last `(observation, reward)`, and after those may add `truncated`
    and `info`.
    """

    def __init__(
        self, play: Play, observation_space: gym.Space[Any], action_space: gym.Space[Any]
    ) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        self._game = _Game(play)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        game_seed = int(self.np_random.integers(SEED_LIMIT))
        observation, _, terminated, truncated, _ = self._game.start(game_seed)
        if terminated or truncated:
            raise RuntimeError("play returned without having called its agent")
        return observation, {}

    def step(self, action: Any) -> Outcome:
        return self._game.act(action)

    def close(self) -> None:
        self._game.abandon()


class _Game:
    """Passes control between the caller's thread and the game's, so that only one runs."""

    __slots__ = ("_actions", "_outcomes", "_play", "_thread")  # hides them from checkpoints

    def __init__(self, play: Play) -> None:
        self._play = play
        self._thread: threading.Thread | None = None

    def start(self, seed: int) -> Outcome:
        self.abandon()
        self._actions: SimpleQueue[Any] = SimpleQueue()
        self._outcomes: SimpleQueue[Outcome | BaseException] = SimpleQueue()
        arguments = (self._play, seed, self._actions, self._outcomes)
        self._thread = threading.Thread(target=_run, args=arguments, daemon=True)
        self._thread.start()
        return self._next_outcome()

    def act(self, action: Any) -> Outcome:
        if self._thread is None:
            raise gym.error.ResetNeeded("no game is running. Call reset")
        self._actions.put(action)
        return self._next_outcome()

    def abandon(self) -> None:
        if self._thread is not None:
            self._actions.put(_ABANDON)
            self._thread.join(MAX_UNWIND_SECONDS)
            self._thread = None

    def _next_outcome(self) -> Outcome:
        outcome = self._outcomes.get()
        if isinstance(outcome, BaseException) or outcome[2] or outcome[3]:
            self.abandon()
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome


def _run(play: Play, seed: int, actions: SimpleQueue[Any], outcomes: SimpleQueue[Any]) -> None:
    def agent(observation: Any, reward: float = 0.0) -> Any:
        outcomes.put((observation, reward, False, False, {}))
        if (action := actions.get()) is _ABANDON:
            actions.put(_ABANDON)  # in case the simulator swallows the exception and calls again
            raise Abandoned
        return action

    try:
        last = play(agent, seed)
        if not (isinstance(last, tuple) and 2 <= len(last) <= 4):
            raise TypeError(f"play must return its last (observation, reward), not {last!r}")
        observation, reward, truncated, info = last + (False, {})[len(last) - 2 :]
        outcomes.put((observation, reward, not truncated, bool(truncated), info))
    except BaseException as error:
        outcomes.put(error)
