"""Times a few configurations for some seconds each, and tells from those what any would take."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

import numpy as np

from trainables.config import EvalConfig, TrainingConfig
from trainables.training.base import BaseTraining, Diverged
from trainables.training.probe import Probed
from trainables.training.sequential_seeds import of_one_task
from tuner.engine.costs import Costs

WARM_UP = 100  # steps before the first update, so that there is something to learn from
SLICES = 20
PATIENCE = 5  # times the allowance, for a round of updates that is slow to come


def time_space(
    drawn: list[Probed], baseline: Probed | None, compile: bool, seconds: float
) -> Callable[[Probed], float]:
    """The seconds of a full trial. The cheapest, a middling and the dearest draw are timed."""
    guess = Costs().model()
    by_cost = sorted(drawn, key=guess)
    ends = (by_cost[0], by_cost[len(by_cost) // 2], by_cost[-1], baseline or by_cost[0])
    chosen = dict(sorted({guess(probed): probed for probed in ends}.items()))
    timed = [_trial_seconds(probed, compile, seconds / len(chosen)) for probed in chosen.values()]
    between = partial(np.interp, xp=list(chosen), fp=np.divide(timed, list(chosen)))
    return lambda probed: guess(probed) * float(between(guess(probed)))


def _trial_seconds(probed: Probed, compile: bool, allowance: float) -> float:
    if probed.tasks:
        return sum(_trial_seconds(t, compile, allowance / len(probed.tasks)) for t in probed.tasks)
    config = probed.config
    apart = config.seeds if config.params.episodes_a_round or config.whole_trainer else 1
    evaluations = -(-config.steps // config.eval_every)
    config = config.model_copy(
        update={
            "compile": compile,
            "seeds": config.seeds // apart,
            "prefill": None,
            "objective": "last_10_average_returns",  # evaluation is timed apart
            "eval": EvalConfig(**config.eval.model_dump(exclude={"every"})),
        }
    )
    idle = min(config.steps, config.params.learning_starts)
    with closing(_training(config, min(idle, WARM_UP))) as training:
        total = (config.steps - idle) * _pace(training, 0.6 * allowance)
        total += evaluations * _evaluation_seconds(training, 0.3 * allowance)
    if idle:
        with closing(_training(config, config.steps)) as training:
            total += idle * _pace(training, 0.1 * allowance)
    return apart * total


def _training(config: TrainingConfig, learning_starts: int) -> BaseTraining:
    params = config.params.model_copy(update={"learning_starts": learning_starts})
    training = of_one_task(config.model_copy(update={"params": params}))
    assert isinstance(training, BaseTraining)
    return training


def _pace(training: BaseTraining, allowance: float) -> float:
    """Seconds for a step, from after the first round of updates, in which it compiles."""
    config = training.config
    first = config.first_update if config.total_updates else 1
    cycle = config.params.steps_a_round(config.first_env.n_envs) * bool(config.total_updates)

    def work(steps: int, seconds: float) -> tuple[int, float]:
        started = time.monotonic()
        with suppress(Diverged):
            while (
                not training.done and (spent := time.monotonic() - started) < PATIENCE * allowance
            ):
                if training.steps >= steps and spent >= seconds:
                    break
                training.work(time.monotonic() + allowance / SLICES)
        return training.steps, training.seconds - training.accelerator.compile_seconds

    before = work(first, 0)
    after = work(before[0] + 2 * cycle, allowance)
    steps, seconds = np.subtract(after, before) if after[0] > before[0] else after
    return float(seconds / max(1, steps))


def _evaluation_seconds(training: BaseTraining, allowance: float) -> float:
    """One that has not ended in time counts for the time that it got."""
    started, compiling = time.monotonic(), training.accelerator.compile_seconds
    with suppress(Diverged):
        training.conclude(started + PATIENCE * allowance)
    return time.monotonic() - started - (training.accelerator.compile_seconds - compiling)
