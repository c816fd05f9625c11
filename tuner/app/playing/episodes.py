"""Plays episodes with a policy, and shows each step to observers."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Any

from trainables.common.episode_metrics import EpisodeMetrics, means_of
from trainables.common.info import read_team
from trainables.common.objective import EVALUATED
from trainables.envs.single import PlayableEnv
from trainables.evaluation.playing import PlayedStep, rollout
from trainables.policy import Policy
from tuner.app.callbacks import OnText
from tuner.core import words
from tuner.core.errors import InputError, TunerError
from tuner.results.record import StudyRecord

Observer = Callable[[PlayedStep, int], None]
"""Receives each step, and the number of its episode."""


@contextlib.contextmanager
def open_env(record: StudyRecord, policy: Policy, render: bool = False) -> Iterator[PlayableEnv]:
    """Builds the policy's environment, and stays in the study's working directory meanwhile."""
    with contextlib.chdir(record.playing_dir):
        try:
            env = policy.make_env(render)
        except Exception as error:
            if not render:
                raise
            cause = getattr(error, "message", f"{type(error).__name__}: {error}")
            raise InputError(f"--video: the environment cannot be rendered: {cause}") from None
        with contextlib.closing(env):
            yield env


def play(
    policy: Policy,
    env: PlayableEnv,
    progress: OnText,
    observers: Sequence[Observer] = (),
    seed: int | None = None,
) -> dict[str, Any]:
    """Returns the results under the keys of `eval --json`."""
    returns, lengths, successes, cut = [], [], [], 0
    own, values = EpisodeMetrics(policy.config.metrics), []
    with contextlib.closing(rollout(policy, env, policy.config.eval.epsilon, seed)) as steps:
        for episode in range(policy.config.eval.episodes):
            total, length = 0.0, 0
            for step in steps:
                total, length = total + step.reward, length + 1
                own.add((0, 0), read_team(step.infos, own.keys))
                for observe in observers:
                    observe(step, episode)
                if step.episode_over:
                    break
            if not math.isfinite(total):
                raise TunerError(f"Episode {episode + 1}: a reward is not finite. Check the env.")
            returns.append(total)
            lengths.append(length)
            values.append(own.take_episode((0, 0)))
            successes.append(step.success)
            cut += step.cut
            progress(f"episode {episode + 1}: {words.number(total)} in {length:,} steps")
    reported = any(success is not None for success in successes)
    return {
        "episode_returns": returns,
        "episode_lengths": lengths,
        "eval_return": fmean(returns),
        "eval_cut_episodes": cut,
        "success_rate": fmean(map(bool, successes)) if reported else None,
    } | means_of([EVALUATED + name for name in policy.config.metrics or ()], values)
