"""What `eval` and `collect` share: which policy plays, and in which environment."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tuner.core import words
from tuner.core.errors import InputError, TunerError
from tuner.results.record import StudyRecord

if TYPE_CHECKING:
    from trainables.envs.single import PlayableEnv
    from trainables.evaluation.playing import PlayedStep
    from trainables.policy import Policy

Watcher = Callable[["PlayedStep", int], None]
"""Is given each step, and the number of its episode."""
Trial = Annotated[int | None, typer.Option(min=0, help="By default, the winner.")]
Seed = Annotated[int | None, typer.Option(help="Which of the trial's. By default, its first.")]
Task = Annotated[int | None, typer.Option(min=0, help="A place in the study's list of tasks.")]
Saved = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Weights from along the way, such as score-18 or step-5000."),
]
Epsilon = Annotated[
    float | None,
    typer.Option(min=0, max=1, help="The chance of a random action. By default, the study's."),
]


@contextlib.contextmanager
def opened(record: StudyRecord, policy: "Policy", render: bool) -> Iterator["PlayableEnv"]:
    """The policy's environment, in the folder from which the study's relative paths start."""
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
    policy: "Policy",
    env: "PlayableEnv",
    episodes: int,
    epsilon: float,
    watchers: Sequence[Watcher],
    seed: int | None = None,
) -> dict[str, Any]:
    from trainables.evaluation.playing import rollout

    returns, lengths, successes, cut = [], [], [], 0
    with contextlib.closing(rollout(policy, env, epsilon, seed)) as played:
        for episode in range(episodes):
            total, length = 0.0, 0
            for one in played:
                total, length = total + one.reward, length + 1
                for watch in watchers:
                    watch(one, episode)
                if one.episode_over:
                    break
            if not math.isfinite(total):
                raise TunerError(f"Episode {episode + 1} had a reward that was not finite.")
            returns.append(total)
            lengths.append(length)
            successes.append(one.success)
            cut += one.cut
            print(f"episode {episode + 1}: {words.number(total)} in {length:,} steps", flush=True)
    reported = any(success is not None for success in successes)
    return {
        "episode_returns": returns,
        "episode_lengths": lengths,
        "eval_return": fmean(returns),
        "eval_cut_episodes": cut,
        "success_rate": fmean(map(bool, successes)) if reported else None,
    }
