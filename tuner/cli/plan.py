import shutil
from statistics import median

from typer import Option

from tuner.cli import options, printing
from tuner.core.machine import usable_memory
from tuner.core.words import counted, duration, size

TIME_LIMITS = (600.0, 3600.0, 8 * 3600.0)  # for a study that has none


def plan(
    study: str = options.STUDY,
    time_limit: str | None = Option(
        None, metavar="TIME", help="Such as 45m. By default, the study's."
    ),
    workers: int | None = Option(
        None, min=1, help="Concurrent trials. By default, as many as fit here."
    ),
    seconds: float = Option(8, min=0.1, max=3600, help="How long to measure."),
    overrides: list[str] | None = options.OVERRIDES,
    trust: bool = options.TRUST,
    as_json: bool = options.JSON,
) -> None:
    """Time a short run, and forecast the study's time, memory and disk."""
    answer = printing.reserve_stdout(as_json)
    from tuner.app.plan import plan_study

    sets = options.as_overrides(overrides, {"time_limit": time_limit or None})
    forecast = plan_study(study, sets, workers, seconds, printing.progress, printing.note)
    trials, needs, each = forecast.trials, forecast.plan, forecast.trial_seconds
    (search, confirmation), reaching = forecast.seconds(trials), forecast.reaching(trials)
    limit = forecast.study.settings.time_limit
    fitting = {one: forecast.trials_within(one) for one in ([limit] if limit else TIME_LIMITS)}
    spread = {"least": each[0], "median": median(each), "most": each[-1]}

    least, typical, most = (duration(max(1, one)) for one in spread.values())
    *rungs, end = (f"{count:,} reach {steps:,}" for steps, count in reaching)
    fit = ", ".join(f"{count:,} in {duration(limit)}" for limit, count in fitting.items())
    available = usable_memory(), shutil.disk_usage(".").free
    memory, disk = ("" if workers else f"; {size(count)} here" for count in available)
    rows = {
        "a full trial": f"{typical}{f' (from {least} to {most})' * (least != most)}, "
        f"{'compiled' if needs.compile else 'not compiled'}",
        "rungs": f"about {', '.join(rungs)}, and {end} steps" if rungs else "none: no pruning",
        "the study": f"about {duration(search + confirmation)} for {counted(trials, 'trial')}, "
        f"{forecast.max_concurrent} at a time, of which {duration(confirmation)} is confirmation",
        "trials that fit": f"about {fit}",
        "memory": f"at most {size(forecast.memory_bytes)}, "
        f"{size(needs.memory_bytes)} a trial{memory}",
        "disk": f"at most {size(forecast.disk_bytes)}{disk}",
    }
    printing.print_table(rows.items(), "left", "left")
    printing.print_next("run", study, sets)
    document = {
        "trials": trials,
        "max_concurrent": forecast.max_concurrent,
        "compile": needs.compile,
        "trial_seconds": spread,
        "rungs": needs.scheduler.rungs,
        "reaching": [{"steps": steps, "trials": count} for steps, count in reaching],
        "seconds": search + confirmation,
        "confirmation_seconds": confirmation,
        "fit": [{"time_limit": limit, "trials": count} for limit, count in fitting.items()],
        "trial_memory_bytes": needs.memory_bytes,
        "memory_bytes": forecast.memory_bytes,
        "disk_bytes": forecast.disk_bytes,
    }
    answer(document)
