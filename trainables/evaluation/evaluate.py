"""Plays the greedy policy on environments that training never sees."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from trainables.algorithms.base import Learner
from trainables.common.data import Array
from trainables.common.episode_metrics import EpisodeMetrics, means_of
from trainables.common.info import read_team
from trainables.common.messages import Metrics
from trainables.common.objective import EVALUATED
from trainables.common.window import Window
from trainables.config import TrainingConfig
from trainables.envs import make_envs
from trainables.envs.building.lookup import is_builtin
from trainables.envs.masks import ActionMasks
from trainables.envs.single import make_env, spaces_of
from trainables.envs.state.global_random import GlobalRandom
from trainables.envs.wrappers import normalizers
from trainables.envs.wrappers.normalizers import Moments, Statistics
from trainables.evaluation.playing import MAX_COPIES, play_steps, purpose_of, step_limit
from trainables.policy import GymSpaces, Player, Policy


class Results(NamedTuple):
    """The outcomes of an evaluation's episodes. Each field is `[seed, episode]`."""

    returns: Array
    successes: Array
    cuts: Array
    own: Array
    """The `Episode` of the study's own metrics, as an object."""


class Evaluation:
    """An evaluation that can pause after any step.

    Every evaluation plays the same initial states with its own generators, so it changes nothing.
    """

    def __init__(
        self, learner: Learner[Any], config: TrainingConfig, statistics: Statistics
    ) -> None:
        self._learner, self._config, self._statistics = learner, config, statistics
        self._env = config.evaluated_env
        self._random = GlobalRandom(config.seed, "playing")
        self._steps = self._play()

    def work(self, pause: float) -> list[Metrics] | None:
        try:
            while True:
                with self._random.active():
                    while next(self._steps):
                        if time.monotonic() >= pause:
                            return None
        except StopIteration as over:
            return metrics_of(over.value, self._config)

    def close(self) -> None:
        self._steps.close()

    def _play(self) -> Generator[bool, None, Results]:
        """Yields True after each step, and False after replacing `_random`."""
        config, parts = self._config, list[Results]()
        # Each copy plays one episode: taking the first episodes to end would favour short ones.
        copies = config.eval.n_envs or MAX_COPIES
        for first in range(0, config.eval.episodes, copies):
            if self._env.exclusive or self._env.sequential:
                break
            self._random = GlobalRandom(config.seed, purpose := purpose_of(first))
            yield False
            part = yield from self._in_parallel(min(copies, config.eval.episodes - first), purpose)
            if part is None:
                break
            parts.append(part)
        else:
            return Results(*(np.concatenate(each, 1) for each in zip(*parts, strict=True)))
        parts, weights = [], {k: v.numpy() for k, v in self._learner.weights().items()}
        for row, seed in enumerate(config.seed_list):
            self._random = GlobalRandom(seed, "playing")
            yield False
            alone = config.model_copy(update={"seed": seed, "seeds": 1})
            statistics = normalizers.for_seed(self._statistics, row)
            policy = partial(Policy, alone, normalizers.for_seed(weights, row) | {**statistics})
            parts.append((yield from evaluate_sequentially(alone, policy, statistics)))
        return Results(*map(np.concatenate, zip(*parts, strict=True)))

    def _in_parallel(self, copies: int, purpose: str) -> Generator[bool, None, Results | None]:
        """Returns None if the episodes turn out to need playing in order, on a single copy."""
        config, learner, statistics = self._config, self._learner, self._statistics
        try:
            envs = make_envs(self._env, config.seed_list, copies, purpose, config.resources.threads)
        except Exception:  # there may be too few licences. Any other error recurs with one copy
            return None
        grid, generators = (config.seeds, copies), learner.generators(f"{purpose} actions")
        returns, successes, playing = np.zeros(grid), np.full(grid, np.nan), np.ones(grid, bool)
        own = EpisodeMetrics(config.metrics)
        with closing(envs):
            envs.read_info(own.keys)
            if statistics:
                each = [normalizers.for_seed(statistics, row) for row, _ in np.ndindex(grid)]
                envs.load_statistics(each, frozen=True)
            start = envs.reset()
            masks = ActionMasks(envs, learner.task.spaces if learner.takes_masks else None)
            # If all copies start alike and then restart differently, the episodes are a sequence.
            alike = copies > 1 and not envs.spaces.idles and bool((start == start[:, :1]).all())
            alike = alike and self._env.sequential is None and not is_builtin(self._env)
            length = learner.params.sequence_length
            window = Window(length, normalizers.normalize(start, statistics))
            for _ in range(step_limit(config, envs.horizon)):
                action = learner.greedy(window.inputs, masks.current)
                if epsilon := config.eval.epsilon:
                    slots = action.shape[1]
                    exploring = np.array([g.random(slots) for g in generators]) < epsilon
                    random = learner.random_actions(slots, generators, masks.current)
                    action[exploring] = random[exploring]
                masks.follow(step := envs.step(action))
                observation = normalizers.normalize(step.observation, statistics)
                window.push(observation, step.episode_over, step.terminal)
                returns[playing] += step.scored.reward[playing]
                own.add_step(step.scored, playing)
                finished = playing & step.scored.episode_over
                if alike and (step.observation[finished] != start[finished]).any():
                    return None
                successes[finished] = step.scored.success[finished]
                playing &= ~finished
                if not playing.any():
                    break
                yield True
        values = np.fromiter(map(own.take_episode, np.ndindex(grid)), object)
        return Results(returns, successes, playing, values.reshape(grid))


def evaluate_sequentially(
    config: TrainingConfig, player_for: Callable[[GymSpaces], Player], statistics: Statistics
) -> Generator[bool, None, Results]:
    """Plays one seed's episodes on one copy, as `tuner eval` does. Yields after each step."""
    episodes, total = list[tuple[float, float, bool]](), 0.0
    own, values = EpisodeMetrics(config.metrics), []
    with closing(make_env(config.evaluated_env, statistics=statistics)) as env:
        for one in play_steps(player_for(spaces_of(env)), env, config.eval.epsilon, config.seed):
            total += one.reward
            own.add((0, 0), read_team(one.infos, own.keys))
            if one.episode_over:
                values.append(own.take_episode((0, 0)))
                episodes.append((total, np.nan if one.success is None else one.success, one.cut))
                total = 0.0
                if len(episodes) == config.eval.episodes:
                    break
            yield True
    returns, successes, cuts = np.array(episodes, float).T[:, None]
    return Results(returns, successes, cuts, np.fromiter(values, object)[None])


def metrics_of(results: Results, config: TrainingConfig) -> list[Metrics]:
    reported = not np.isnan(results.successes).all()  # then an episode with no is_success failed
    return [
        {
            "eval_return": float(returns.mean()),
            "success_rate": float(np.nan_to_num(successes).mean()) if reported else None,
            "eval_cut_episodes": float(cuts.sum()),
        }
        | means_of([EVALUATED + name for name in config.metrics or ()], own)
        for returns, successes, cuts, own in zip(*results, strict=True)
    ]


def statistics_to_keep(config: TrainingConfig, copies: Sequence[list[Moments]]) -> dict[str, Array]:
    """A policy applies a `NormalizeObservation` itself only if that is always the last wrapper."""
    trained, evaluated = config.first_env, config.evaluated_env
    alike = (trained.id, trained.wrappers) == (evaluated.id, evaluated.wrappers)
    return normalizers.statistics_of(copies, config.seeds, last=alike)
