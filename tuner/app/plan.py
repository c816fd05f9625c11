"""`plan`: times a short run, and forecasts a study's time, memory and disk from it."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial

import numpy as np

from trainables.accel.gpus import GpuUnusable, usable_cards
from trainables.algorithms.params import OffPolicyParams
from trainables.algorithms.ppo_params import PPOParams
from trainables.config import EvalConfig, TrainingConfig
from trainables.script.config import ScriptConfig
from trainables.training.base import BaseTraining, Diverged
from trainables.training.probe import Probed
from trainables.training.sequential_seeds import build_for_task
from tuner.app.callbacks import OnText
from tuner.app.forecast import Forecast
from tuner.app.script_trials import full_seconds
from tuner.core import words
from tuner.core.errors import TunerError
from tuner.engine.costs import Costs
from tuner.executors.sizing import local_node, size_trials
from tuner.study.load import load_study
from tuner.study.plan import plan_search, refuse_replay_too_large

WARM_UP_STEPS = 100  # before the first update, so that there is something to learn from
TIMED_MINIBATCHES = 8  # in one of PPO's rollouts
SLICES = 20
MAX_OVERRUN = 5  # times the budget, to wait for a late round of updates


def plan_study(
    source: str,
    overrides: Sequence[str],
    workers: int | None,
    seconds: float,
    progress: OnText,
    warn: OnText,
) -> Forecast:
    """Trains for about `seconds`. `workers` defaults to as many trials as fit on this machine."""
    study = load_study(source, overrides)
    refuse_replay_too_large(study, study.extremes, ", or plan on a larger machine")
    plan, resources = plan_search(study), study.common.resources
    for warning in plan.warnings:
        warn(warning)
    if workers is None:
        node = local_node(resources)._replace(gpu=0)
        with suppress(GpuUnusable):
            cards = [] if resources.gpu == 0 else usable_cards()
            memory = min((card.memory for card in cards), default=0)
            node = node._replace(gpu=len(cards), card_memory=memory)
        sizing = size_trials([node], resources, plan.memory_bytes, gpu_bytes=plan.gpu_bytes)
        workers = sizing.max_concurrent
    workers = min(workers, study.settings.max_concurrent or workers)
    progress(f"Timing {study.settings.name} for about {words.duration(seconds)}...")
    if isinstance(study.common, ScriptConfig):
        each = full_seconds(study, seconds)
        warn("Only the baseline was timed. The script's own memory and files are not measured.")
        return Forecast(study, plan, workers, lambda _: each)
    try:
        seconds_of = _fit_trial_time(plan.drawn, study.baseline, plan.compile, seconds)
    except Exception as error:
        cause, again = f"{type(error).__name__}: {error}", words.command("train", source)
        raise TunerError(f"The timed run failed with {cause}\nFor the traceback: {again}") from None
    return Forecast(study, plan, workers, seconds_of)


def _fit_trial_time(
    drawn: list[Probed], baseline: Probed | None, compile: bool, seconds: float
) -> Callable[[Probed], float]:
    """Times the fastest, median and slowest sample. Returns a predictor of a trial's seconds."""
    estimate = Costs().model()
    by_cost = sorted(drawn, key=estimate)
    examples = (by_cost[0], by_cost[len(by_cost) // 2], by_cost[-1], baseline or by_cost[0])
    chosen = dict(sorted({estimate(probed): probed for probed in examples}.items()))
    timed = [_trial_seconds(probed, compile, seconds / len(chosen)) for probed in chosen.values()]
    correction = partial(np.interp, xp=list(chosen), fp=np.divide(timed, list(chosen)))
    return lambda probed: estimate(probed) * float(correction(estimate(probed)))


def _trial_seconds(probed: Probed, compile: bool, budget: float) -> float:
    if probed.tasks:
        return sum(_trial_seconds(t, compile, budget / len(probed.tasks)) for t in probed.tasks)
    config = probed.config
    models = config.seeds if config.params.episodes_per_round or config.whole_trainer else 1
    evaluations = -(-config.steps // config.eval_every)
    config = config.model_copy(
        update={
            "compile": compile,
            "seeds": config.seeds // models,
            "prefill": None,
            "objective": "last_10_average_returns",  # evaluation is timed separately
            "constraints": None,
            "eval": EvalConfig(**config.eval.model_dump(exclude={"every"})),
        }
    )
    idle = min(config.steps, config.params.warm_up_steps)
    with closing(_build_training(config, min(idle, WARM_UP_STEPS))) as training:
        total = (config.steps - idle) * _seconds_per_step(training, 0.6 * budget)
        total += evaluations * _evaluation_seconds(training, 0.3 * budget)
    if idle:
        with closing(_build_training(config, config.steps)) as training:
            total += idle * _seconds_per_step(training, 0.1 * budget)
    return models * total


def _build_training(config: TrainingConfig, learning_starts: int) -> BaseTraining:
    params = config.params
    if isinstance(params, OffPolicyParams):
        params = params.model_copy(update={"learning_starts": learning_starts})
    elif isinstance(params, PPOParams):  # a step costs the same, and many more rounds fit
        length = -(-TIMED_MINIBATCHES * params.batch_size // config.first_env.n_envs)
        params = params.model_copy(update={"n_steps": min(params.n_steps, length)})
    training = build_for_task(config.model_copy(update={"params": params}))
    assert isinstance(training, BaseTraining)
    return training


def _seconds_per_step(training: BaseTraining, budget: float) -> float:
    """Measures after the first round of updates, which includes compiling."""
    config = training.config
    first = config.first_update if config.total_updates else 1
    cycle = config.params.steps_per_round(config.first_env.n_envs) * bool(config.total_updates)

    def work(steps: int, seconds: float) -> tuple[int, float]:
        started = time.monotonic()
        with suppress(Diverged):
            while not training.done:
                spent = time.monotonic() - started
                if spent >= MAX_OVERRUN * budget or (training.steps >= steps and spent >= seconds):
                    break
                training.work(time.monotonic() + budget / SLICES)
        return training.steps, training.seconds - training.accelerator.compile_seconds

    before = work(first, 0)
    after = work(before[0] + 2 * cycle, budget)
    steps, seconds = np.subtract(after, before) if after[0] > before[0] else after
    return float(seconds / max(1, steps))


def _evaluation_seconds(training: BaseTraining, budget: float) -> float:
    """An evaluation that runs out of time counts for the time that it took so far."""
    started, compiling = time.monotonic(), training.accelerator.compile_seconds
    with suppress(Diverged):
        training.conclude(started + MAX_OVERRUN * budget)
    return time.monotonic() - started - (training.accelerator.compile_seconds - compiling)
