"""`plan`: times a short run, and forecasts a study's time, memory and disk from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import torch

from tuner.app.callbacks import OnText, ignore
from tuner.app.planning.forecast import Forecast
from tuner.app.planning.timing import fit_trial_time
from tuner.core import words
from tuner.core.errors import TunerError
from tuner.executors.sizing import local_node, size_trials
from tuner.study.load import load_study
from tuner.study.plan import plan_search, refuse_replay_too_large

DEFAULT_TIME_LIMITS = (600.0, 3600.0, 8 * 3600.0)


@dataclass(frozen=True)
class PlanResult:
    """The fields are the keys of `plan --json`."""

    trials: int
    max_concurrent: int
    compile: bool
    trial_seconds: dict[str, float]
    rungs: Sequence[int]
    reaching: list[dict[str, int]]
    seconds: float
    confirmation_seconds: float
    fit: list[dict[str, float]]
    trial_memory_bytes: int
    memory_bytes: int
    disk_bytes: int


def plan_study(
    source: str,
    overrides: Sequence[str] = (),
    workers: int | None = None,
    seconds: float = 8,
    progress: OnText = ignore,
    warn: OnText = ignore,
) -> PlanResult:
    """Trains for about `seconds`. `workers` defaults to as many trials as fit on this machine."""
    study = load_study(source, overrides)
    refuse_replay_too_large(study, study.extremes, ", or plan on a larger machine")
    plan, resources = plan_search(study), study.common.resources
    for warning in plan.warnings:
        warn(warning)
    if workers is None:
        node = local_node(resources)._replace(gpu=torch.cuda.device_count())
        workers = size_trials([node], resources, plan.memory_bytes).max_concurrent
    progress(f"Timing {study.settings.name} for about {words.duration(seconds)}...")
    try:
        seconds_of = fit_trial_time(plan.drawn, study.baseline, plan.compile, seconds)
    except Exception as error:
        cause, again = f"{type(error).__name__}: {error}", words.command("train", source)
        raise TunerError(f"The timed run failed with {cause}\nFor the traceback: {again}") from None
    forecast = Forecast(study, plan, workers, seconds_of)
    each, (search, confirmation) = forecast.trial_seconds, forecast.seconds(study.trials)
    limits = [study.settings.time_limit] if study.settings.time_limit else DEFAULT_TIME_LIMITS
    return PlanResult(
        trials=study.trials,
        max_concurrent=workers,
        compile=plan.compile,
        trial_seconds={"least": each[0], "median": median(each), "most": each[-1]},
        rungs=plan.scheduler.rungs,
        reaching=[{"steps": steps, "trials": n} for steps, n in forecast.reaching(study.trials)],
        seconds=search + confirmation,
        confirmation_seconds=confirmation,
        fit=[{"time_limit": limit, "trials": forecast.trials_within(limit)} for limit in limits],
        trial_memory_bytes=plan.memory_bytes,
        memory_bytes=forecast.memory_bytes,
        disk_bytes=forecast.disk_bytes,
    )
