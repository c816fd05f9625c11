"""Plays the greedy policy on environments that training never sees."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from trainables.algorithms.base import Learner
from trainables.common.data import Array
from trainables.common.messages import Metrics
from trainables.common.window import Window
from trainables.config import TrainingConfig
from trainables.envs import make_envs
from trainables.envs.base import Envs
from trainables.envs.building.lookup import is_builtin
from trainables.envs.single import make_env, spaces_of
from trainables.envs.state.global_random import GlobalRandom
from trainables.envs.wrappers import normalizers
from trainables.envs.wrappers.normalizers import Moments, Statistics
from trainables.evaluation.playing import MAX_COPIES, bare_rounds, purpose_of, step_limit
from trainables.policy import GymSpaces, Player, Policy


class Played(NamedTuple):
    """Each is `[seed, episode]`."""

    returns: Array
    successes: Array
    cuts: Array


class Evaluation:
    """Can be put down after any step and taken up again.

    Every one plays the same starts, with generators of its own, so evaluating changes nothing.
    """

    def __init__(
        self, learner: Learner[Any], config: TrainingConfig, statistics: Statistics
    ) -> None:
        self._learner, self._config, self._statistics = learner, config, statistics
        self._env = config.eval_env or config.first_env
        self._random = GlobalRandom(config.seed, "playing")
        self._play = self._all()

    def work(self, pause: float) -> list[Metrics] | None:
        try:
            while True:
                with self._random.active():
                    going_on = next(self._play)
                    while going_on and time.monotonic() < pause:
                        going_on = next(self._play)
                if going_on:
                    return None
        except StopIteration as over:
            return metrics_of(over.value)

    def close(self) -> None:
        self._play.close()

    def _all(self) -> Generator[bool, None, Played]:
        """Yields False where the global generators change hands."""
        config, parts = self._config, list[Played]()
        # Each copy plays once: taking the first episodes to end would favour short ones.
        most = config.eval.n_envs or MAX_COPIES
        for first in range(0, config.eval.episodes, most):
            if self._env.exclusive or self._env.sequential:
                break
            self._random = GlobalRandom(config.seed, purpose := purpose_of(first))
            yield False
            part = yield from self._together(min(most, config.eval.episodes - first), purpose)
            if part is None:
                break
            parts.append(part)
        else:
            return Played(*(np.concatenate(each, 1) for each in zip(*parts, strict=True)))
        parts, weights = [], {k: v.numpy() for k, v in self._learner.weights().items()}
        for row, seed in enumerate(config.seed_list):
            self._random = GlobalRandom(seed, "playing")
            yield False
            alone = config.model_copy(update={"seed": seed, "seeds": 1})
            policy = partial(
                Policy, alone, normalizers.for_seed(weights | {**self._statistics}, row)
            )
            statistics = normalizers.for_seed(self._statistics, row)
            parts.append((yield from evaluate_sequentially(alone, policy, statistics)))
        return Played(*map(np.concatenate, zip(*parts, strict=True)))

    def _together(self, copies: int, purpose: str) -> Generator[bool, None, Played | None]:
        """None where the episodes turn out to need one copy, and to follow one another."""
        config, learner = self._config, self._learner
        try:
            envs = make_envs(self._env, config.seed_list, copies, purpose, config.resources.threads)
        except Exception:  # as with a few licences. Any other error comes again with one copy
            return None
        with closing(envs):
            return (
                yield from self._play_on(envs, copies, learner.generators(f"{purpose} actions"))
            )

    def _play_on(
        self, envs: Envs, copies: int, generators: Sequence[np.random.Generator]
    ) -> Generator[bool, None, Played | None]:
        config, learner, statistics = self._config, self._learner, self._statistics
        grid = (config.seeds, copies)
        returns, successes, playing = np.zeros(grid), np.full(grid, np.nan), np.ones(grid, bool)
        if statistics:
            each = [normalizers.for_seed(statistics, row) for row, _ in np.ndindex(grid)]
            envs.load_statistics(each, frozen=True)
        start = envs.reset()
        alike = copies > 1 and not envs.spaces.idles and bool((start == start[:, :1]).all())
        # Then a next start that differs shows a sequence that moves on only as episodes end.
        alike = alike and self._env.sequential is None and not is_builtin(self._env)
        window = Window(learner.params.sequence_length, normalizers.normalize(start, statistics))
        for _ in range(step_limit(config, envs.horizon)):
            action = learner.greedy(window.seen)
            if config.eval.epsilon:
                lanes = action.shape[1]
                slips = np.array([g.random(lanes) for g in generators]) < config.eval.epsilon
                action[slips] = learner.random_actions(lanes, generators)[slips]
            step = envs.step(action)
            seen = normalizers.normalize(step.observation, statistics)
            window.show(seen, step.episode_over, step.terminal)
            games = step.scored
            returns[playing] += games.reward[playing]
            finished = playing & games.episode_over
            if alike and (step.observation[finished] != start[finished]).any():
                return None
            successes[finished] = games.success[finished]
            playing &= ~finished
            if not playing.any():
                break
            yield True
        return Played(returns, successes, playing)


def evaluate_sequentially(
    config: TrainingConfig, player_for: Callable[[GymSpaces], Player], statistics: Statistics
) -> Generator[bool, None, Played]:
    """One seed's episodes on one copy, as `tuner eval` plays them. Yields after each step."""
    episodes, total = list[tuple[float, float, bool]](), 0.0
    with closing(make_env(config.eval_env or config.first_env, statistics=statistics)) as env:
        for one in bare_rounds(player_for(spaces_of(env)), env, config.eval.epsilon, config.seed):
            total += one.reward
            if one.episode_over:
                episodes.append((total, np.nan if one.success is None else one.success, one.cut))
                total = 0.0
                if len(episodes) == config.eval.episodes:
                    break
            yield True
    return Played(*np.array(episodes, float).T[:, None])


def metrics_of(played: Played) -> list[Metrics]:
    reported = not np.isnan(played.successes).all()  # if it ever is, silence means failure
    return [
        {
            "eval_return": float(returns.mean()),
            "success_rate": float(np.nan_to_num(successes).mean()) if reported else None,
            "eval_cut_episodes": float(cuts.sum()),
        }
        for returns, successes, cuts in zip(*played, strict=True)
    ]


def statistics_to_keep(config: TrainingConfig, copies: Sequence[list[Moments]]) -> dict[str, Array]:
    """A policy takes over a `NormalizeObservation` only if it is the last wherever it plays."""
    trained, played = config.first_env, config.eval_env or config.first_env
    alike = (trained.id, trained.wrappers) == (played.id, played.wrappers)
    return normalizers.statistics_of(copies, config.seeds, last=alike)
