"""`tuner plan`"""

import shutil
import sys
from statistics import median
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tuner.cli import common
from tuner.cli.options import Trust
from tuner.core import words
from tuner.core.errors import TunerError
from tuner.core.machine import usable_memory

if TYPE_CHECKING:
    from tuner.app.planning.forecast import Forecast
    from tuner.study.plan import Plan
    from tuner.study.study import Study

USUAL_LIMITS = (600.0, 3600.0, 8 * 3600.0)


def plan(
    study: common.StudyArgument,
    time_limit: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as 45m. By default, the study's.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Trials at a time. By default, what fits here.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0.1, max=3600, help="About how long to time.")] = 8,
    overrides: common.Overrides = None,
    trust: Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Time a short run, and tell the rungs, the trials that fit, and the memory and disk."""
    answer = common.reserve_stdout(as_json)
    from tuner.app.planning.forecast import Forecast
    from tuner.app.planning.timing import time_space
    from tuner.study.load import load_study
    from tuner.study.plan import plan_search, refuse_replay_too_large

    sets = [*(overrides or ()), *([f"time_limit={time_limit}"] if time_limit else [])]
    loaded = load_study(study, sets)
    refuse_replay_too_large(loaded, loaded.extremes, ", or plan on a larger machine")
    planned = plan_search(loaded)
    for warning in planned.warnings:
        print(warning, file=sys.stderr)
    max_concurrent = workers or _room_here(loaded, planned)
    print(f"Timing {loaded.settings.name} for about {words.duration(seconds)}...", flush=True)
    try:
        seconds_of = time_space(planned.drawn, loaded.baseline, planned.compile, seconds)
    except Exception as error:
        again = words.command("train", study)
        cause = f"{type(error).__name__}: {error}"
        raise TunerError(f"The timed run failed with {cause}\nFor the traceback: {again}") from None
    document = _document(Forecast(loaded, planned, max_concurrent, seconds_of))
    print(*_lines(document, local=workers is None), sep="\n")
    print(f"Next: {words.command('run', study, *(p for one in sets for p in ('--set', one)))}")
    answer(document)


def _room_here(study: "Study", plan: "Plan") -> int:
    import torch

    from tuner.executors.sizing import local_node, size_trials

    wanted = study.common.resources
    node = local_node(wanted)._replace(gpu=torch.cuda.device_count())
    return size_trials([node], wanted, plan.memory_bytes).max_concurrent


def _document(forecast: "Forecast") -> dict[str, Any]:
    study, each = forecast.study, forecast.trial_seconds
    limits = [study.settings.time_limit] if study.settings.time_limit else USUAL_LIMITS
    search, confirmation = forecast.seconds(study.trials)
    return {
        "trials": study.trials,
        "max_concurrent": forecast.max_concurrent,
        "compile": forecast.plan.compile,
        "trial_seconds": {"least": each[0], "median": median(each), "most": each[-1]},
        "rungs": forecast.plan.scheduler.rungs,
        "reaching": [{"steps": s, "trials": n} for s, n in forecast.reaching(study.trials)],
        "seconds": search + confirmation,
        "confirmation_seconds": confirmation,
        "fit": [{"time_limit": one, "trials": forecast.trials_within(one)} for one in limits],
        "trial_memory_bytes": forecast.plan.memory_bytes,
        "memory_bytes": forecast.memory_bytes,
        "disk_bytes": forecast.disk_bytes,
    }


def _lines(told: dict[str, Any], local: bool) -> list[str]:
    least, usual, most = (words.duration(max(1, one)) for one in told["trial_seconds"].values())
    *rungs, end = (f"{one['trials']:,} reach {one['steps']:,}" for one in told["reaching"])
    fit = ", ".join(
        f"{one['trials']:,} in {words.duration(one['time_limit'])}" for one in told["fit"]
    )
    memory, disk = (
        f"; {words.size(n)} here" * local for n in (usable_memory(), shutil.disk_usage(".").free)
    )
    rows = {
        "a full trial": f"{usual}{f' (from {least} to {most})' * (least != most)}, "
        f"{'compiled' if told['compile'] else 'not compiled'}",
        "rungs": f"about {', '.join(rungs)}, and {end} steps" if rungs else "none: no pruning",
        "the study": f"about {words.duration(told['seconds'])} for "
        f"{words.counted(told['trials'], 'trial')}, {told['max_concurrent']} at a time, of which "
        f"{words.duration(told['confirmation_seconds'])} is confirmation",
        "trials that fit": f"about {fit}",
        "memory": f"at most {words.size(told['memory_bytes'])}, "
        f"{words.size(told['trial_memory_bytes'])} a trial{memory}",
        "disk": f"at most {words.size(told['disk_bytes'])}{disk}",
    }
    return [f"{name:<17}{text}" for name, text in rows.items()]
