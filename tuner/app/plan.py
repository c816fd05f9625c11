"""`plan`: times a short run, and forecasts a study's time, memory and disk from it."""

from collections.abc import Sequence

import torch

from tuner.app.callbacks import OnText
from tuner.app.planning.forecast import Forecast
from tuner.app.planning.timing import fit_trial_time
from tuner.core import words
from tuner.core.errors import TunerError
from tuner.executors.sizing import local_node, size_trials
from tuner.study.load import load_study
from tuner.study.plan import plan_search, refuse_replay_too_large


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
        node = local_node(resources)._replace(gpu=torch.cuda.device_count())
        workers = size_trials([node], resources, plan.memory_bytes).max_concurrent
    progress(f"Timing {study.settings.name} for about {words.duration(seconds)}...")
    try:
        seconds_of = fit_trial_time(plan.drawn, study.baseline, plan.compile, seconds)
    except Exception as error:
        cause, again = f"{type(error).__name__}: {error}", words.command("train", source)
        raise TunerError(f"The timed run failed with {cause}\nFor the traceback: {again}") from None
    return Forecast(study, plan, workers, seconds_of)
