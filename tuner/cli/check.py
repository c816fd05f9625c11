from typing import Annotated

import typer

from tuner.cli import common
from tuner.cli.options import Trust
from tuner.core import words


def check(
    source: common.StudyArgument,
    sample: Annotated[int, typer.Option(min=0, help="How many configurations to sample.")] = 3,
    cluster: Annotated[
        bool, typer.Option("--cluster", help="Allow trials too large for this machine's memory.")
    ] = False,
    overrides: common.Overrides = None,
    trust: Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Validate a study, try its environment, and sample configurations, without Ray."""
    answer = common.reserve_stdout(as_json)
    from trainables.training.probe import describe
    from tuner.app.check import check_study

    study, plan, samples, notes, warnings = check_study(source, overrides or (), sample, cluster)
    config, first, searched = study.common, study.extremes[0], study.template.searched_values
    for warning in warnings:
        common.print_error(warning)
    if as_json:
        params = [one.as_study()["params"] | searched(one) for one in samples]
        answer(
            {"study": study.resolved(), "samples": params, "rungs": plan.scheduler.rungs}
            | {"compile": plan.compile, "memory_bytes": plan.memory_bytes}
        )
        return
    algorithms = " or ".join(dict.fromkeys(one.config.algorithm for one in study.extremes))
    envs = ", ".join(env.id for env in config.envs)
    print(f"{study.settings.name} is valid: {algorithms} on {envs}.")
    for task, probed in zip(config.tasks, first.tasks, strict=True):
        low, high = map(words.number, task.score_range or ())
        print(f"{task.id} has {describe(probed.spaces)}. A return of {low} is 0, and {high} is 1.")
    if not first.tasks:
        print(f"The environment has {describe(first.spaces)}.")
    if first.spaces.grid and (grid := first.convolved):
        print(f"Its {'x'.join(map(str, grid))} grid passes through conv_layers.")
    for note in notes:
        print(note)
    rungs = ", ".join(f"{rung:,}" for rung in plan.scheduler.rungs)
    print(
        f"{words.counted(study.trials, 'trial')} of up to {config.steps:,} steps and "
        f"{plan.memory_bytes / 1e9:,.1f} GB each, {'' if plan.compile else 'not '}compiled, "
        f"{f'pruned at {rungs} steps' if rungs and study.trials > 1 else 'never pruned'}."
    )
    if searched(config):
        if study.baseline:
            print(f"baseline  {words.settings(searched(study.baseline.config))}")
        for number, example in enumerate(samples, 1):
            print(f"draw {number:<4} {words.settings(searched(example))}")
    common.print_next("run" if searched(config) else "train", source, overrides or ())
