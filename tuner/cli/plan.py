import shutil
from dataclasses import asdict
from typing import Annotated

import typer

from tuner.cli import common
from tuner.cli.options import Trust
from tuner.core.machine import usable_memory
from tuner.core.words import counted, duration, size


def plan(
    study: common.StudyArgument,
    time_limit: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as 45m. By default, the study's.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Concurrent trials. By default, as many as fit here.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0.1, max=3600, help="How long to measure.")] = 8,
    overrides: common.Overrides = None,
    trust: Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Time a short run, and forecast the study's time, memory and disk."""
    answer = common.reserve_stdout(as_json)
    from tuner.app.plan import plan_study

    sets = [*(overrides or ()), *([f"time_limit={time_limit}"] if time_limit else [])]
    result = plan_study(study, sets, workers, seconds, common.print_progress, common.print_error)
    least, median, most = (duration(max(1, one)) for one in result.trial_seconds.values())
    *rungs, end = (f"{one['trials']:,} reach {one['steps']:,}" for one in result.reaching)
    fit = ", ".join(f"{one['trials']:,} in {duration(one['time_limit'])}" for one in result.fit)
    available = usable_memory(), shutil.disk_usage(".").free
    memory, disk = ("" if workers else f"; {size(count)} here" for count in available)
    rows = {
        "a full trial": f"{median}{f' (from {least} to {most})' * (least != most)}, "
        f"{'compiled' if result.compile else 'not compiled'}",
        "rungs": f"about {', '.join(rungs)}, and {end} steps" if rungs else "none: no pruning",
        "the study": f"about {duration(result.seconds)} for {counted(result.trials, 'trial')}, "
        f"{result.max_concurrent} at a time, of which "
        f"{duration(result.confirmation_seconds)} is confirmation",
        "trials that fit": f"about {fit}",
        "memory": f"at most {size(result.memory_bytes)}, "
        f"{size(result.trial_memory_bytes)} a trial{memory}",
        "disk": f"at most {size(result.disk_bytes)}{disk}",
    }
    common.print_table(rows.items(), "left", "left")
    common.print_next("run", study, sets)
    answer(asdict(result))
