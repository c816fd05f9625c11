"""Turns a simulator that calls its agent into an environment that is stepped."""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import gymnasium as gym

from trainables.common.seeding import SEED_LIMIT

Outcome = tuple[Any, float, bool, bool, dict[str, Any]]
Play = Callable[[Callable[..., Any], int], tuple[Any, ...]]
SECONDS_TO_LEAVE = 30.0
_LEAVE = object()


class Abandoned(BaseException):
    """Unwinds a game that is no longer wanted. A simulator's `except Exception` lets it pass."""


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
        observation, _, terminated, truncated, _ = self._game.begin(
            int(self.np_random.integers(SEED_LIMIT))
        )
        if terminated or truncated:
            raise RuntimeError("play returned without having called its agent")
        return observation, {}

    def step(self, action: Any) -> Outcome:
        return self._game.answer(action)

    def close(self) -> None:
        self._game.leave()


class _Game:
    """Only one of the two threads runs at a time."""

    __slots__ = ("_actions", "_outcomes", "_play", "_thread")  # so no checkpoint looks inside

    def __init__(self, play: Play) -> None:
        self._play = play
        self._thread: threading.Thread | None = None

    def begin(self, seed: int) -> Outcome:
        self.leave()
        self._actions: SimpleQueue[Any] = SimpleQueue()
        self._outcomes: SimpleQueue[Outcome | BaseException] = SimpleQueue()
        arguments = (self._play, seed, self._actions, self._outcomes)
        self._thread = threading.Thread(target=_run, args=arguments, daemon=True)
        self._thread.start()
        return self._outcome()

    def answer(self, action: Any) -> Outcome:
        if self._thread is None:
            raise gym.error.ResetNeeded("no game is going on. Call reset")
        self._actions.put(action)
        return self._outcome()

    def leave(self) -> None:
        if self._thread is not None:
            self._actions.put(_LEAVE)
            self._thread.join(SECONDS_TO_LEAVE)
            self._thread = None

    def _outcome(self) -> Outcome:
        outcome = self._outcomes.get()
        if isinstance(outcome, BaseException) or outcome[2] or outcome[3]:
            self.leave()
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome


def _run(play: Play, seed: int, actions: SimpleQueue[Any], outcomes: SimpleQueue[Any]) -> None:
    def agent(observation: Any, reward: float = 0.0) -> Any:
        outcomes.put((observation, reward, False, False, {}))
        if (action := actions.get()) is _LEAVE:
            actions.put(_LEAVE)  # for a simulator that swallows this, and asks again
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
