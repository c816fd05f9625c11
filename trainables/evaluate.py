"""Plays the greedy policy on environments that training never sees."""

import time
from collections.abc import Generator
from contextlib import closing
from typing import Any

import numpy as np

from trainables import seeding
from trainables.algorithms.base import Learner
from trainables.config import EvalConfig, TrainingConfig
from trainables.data import Array
from trainables.envs import make_envs
from trainables.envs.global_random import GlobalRandom
from trainables.window import Window

MOST_COPIES = 10
ENDLESS_EPISODE_STEPS = 10_000


class Evaluation:
    """Can be put down after any step and taken up again.

    Every one plays the same starts, with generators of its own, so evaluating changes nothing.
    """

    def __init__(self, learner: Learner[Any], config: TrainingConfig) -> None:
        self._outcomes: list[tuple[Array, Array]] = []
        self._rounds = []
        # Each copy plays once: taking the first episodes to end would favour short ones.
        most = config.eval.n_envs or MOST_COPIES
        for first in range(0, config.eval.episodes, most):
            copies, purpose = min(most, config.eval.episodes - first), _purpose(first)
            play = _play(learner, config, copies, purpose)
            self._rounds.append((GlobalRandom(config.seed, purpose), play))

    def work(self, pause: float) -> list[dict[str, float | None]] | None:
        """`eval_return` and `success_rate` for each seed, or None if `pause` came first."""
        for global_random, play in self._rounds[len(self._outcomes) :]:
            with global_random.lent():
                try:
                    next(play)
                    while time.monotonic() < pause:
                        next(play)
                    return None
                except StopIteration as over:
                    self._outcomes.append(over.value)
        returns, successes = (np.concatenate(part, 1) for part in zip(*self._outcomes, strict=True))
        reported = not np.isnan(successes).all()  # if it ever is, silence means failure
        return [
            {"eval_return": float(mean), "success_rate": float(rate) if reported else None}
            for mean, rate in zip(returns.mean(1), np.nan_to_num(successes).mean(1), strict=True)
        ]

    def close(self) -> None:
        for _, play in self._rounds:
            play.close()


def episode_seed(seed: int, episode: int, wanted: EvalConfig) -> int:
    """What the environment of an evaluation's `episode`-th episode is seeded with."""
    copy = episode % (wanted.n_envs or MOST_COPIES)
    return seeding.derive(seed, _purpose(episode - copy), copy)


def _purpose(first_episode: int) -> str:
    return f"evaluation {first_episode}"


def _play(
    learner: Learner[Any], config: TrainingConfig, copies: int, purpose: str
) -> Generator[None, None, tuple[Array, Array]]:
    env, grid = config.eval_env or config.first_env, (config.seeds, copies)
    returns, successes, playing = np.zeros(grid), np.full(grid, np.nan), np.ones(grid, bool)
    generators = learner.generators(f"{purpose} actions")
    threads = config.resources.threads
    with closing(make_envs(env, config.seed_list, copies, purpose, threads)) as envs:
        window = Window(learner.params.looks, envs.reset())
        for _ in range(config.eval.max_steps or envs.horizon or ENDLESS_EPISODE_STEPS):
            action = learner.greedy(window.seen)
            if config.eval.epsilon:
                lanes = action.shape[1]
                slips = np.array([g.random(lanes) for g in generators]) < config.eval.epsilon
                action[slips] = learner.random_actions(lanes, generators)[slips]
            step = envs.step(action)
            window.show(step.observation, step.ended, step.terminal)
            games = step.scored
            returns[playing] += games.reward[playing]
            finished = playing & games.ended
            successes[finished] = games.success[finished]
            playing &= ~finished
            if not playing.any():
                break
            yield
    return returns, successes
