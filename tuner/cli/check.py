"""`tuner check`"""

import sys
from typing import Annotated

import typer

from tuner.cli import common
from tuner.cli.options import Trust
from tuner.core import words
from tuner.core.errors import InputError


def check(
    study: common.StudyArgument,
    sample: Annotated[int, typer.Option(min=0, help="How many configurations to draw.")] = 3,
    cluster: Annotated[
        bool,
        typer.Option("--cluster", help="It is for other machines, which may have more memory."),
    ] = False,
    overrides: common.Overrides = None,
    trust: Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Validate a study, try its environment, and draw configurations. Starts no Ray."""
    answer = common.reserve_stdout(as_json)
    from trainables.common.settings import SettingError
    from trainables.training.dry_run import build_trainer
    from trainables.training.probe import describe
    from tuner.executors.sizing import local_node, size_trials
    from tuner.study.checks.preflight import failing_draws, findings_of
    from tuner.study.load import load_study
    from tuner.study.plan import plan_search, refuse_replay_too_large

    loaded = load_study(study, overrides or ())
    if not (cluster or loaded.settings.storage):
        refuse_replay_too_large(loaded, loaded.extremes, ", or for other machines add --cluster")
    try:
        if loaded.extremes[-1].config.whole_trainer:
            build_trainer(loaded.extremes[-1].config)
    except SettingError as error:
        raise loaded.document.error([error]) from None
    plan, template, config = plan_search(loaded), loaded.template, loaded.common
    drawn = [probed.config for probed in template.sample(sample, config.seed)]
    warnings = [*plan.warnings, *failing_draws(loaded, sample)]
    try:
        size_trials([local_node(config.resources)], config.resources, plan.memory_bytes)
    except InputError as error:
        warnings.append(f"This study is too large for this machine alone. {error}")
    for warning in warnings:
        print(warning, file=sys.stderr)
    if as_json:
        answer(
            {
                "study": loaded.resolved(),
                "samples": [c.as_study()["params"] | template.searched_values(c) for c in drawn],
                "rungs": plan.scheduler.rungs,
                "compile": plan.compile,
                "memory_bytes": plan.memory_bytes,
            }
        )
        return
    rungs = ", ".join(f"{rung:,}" for rung in plan.scheduler.rungs)
    compiled = "compiled" if plan.compile else "not compiled"
    algorithms = " or ".join(dict.fromkeys(one.config.algorithm for one in loaded.extremes))
    where, first = ", ".join(env.id for env in config.envs), loaded.extremes[0]
    print(f"{loaded.settings.name} is valid: {algorithms} on {where}.")
    for task, probed in zip(config.tasks, first.tasks, strict=True):
        low, high = map(words.number, task.score_range or ())
        print(f"{task.id} has {describe(probed.spaces)}. A return of {low} is 0, and {high} is 1.")
    if not first.tasks:
        print(f"The environment has {describe(first.spaces)}.")
    if first.spaces.grid and (grid := first.config.params.convolved(first.spaces)):
        print(f"Its {'x'.join(map(str, grid))} grid passes through conv_layers.")
    for note in findings_of(loaded).notes:
        print(note)
    print(
        f"{words.counted(loaded.trials, 'trial')} of up to {config.steps:,} steps and "
        f"{plan.memory_bytes / 1e9:,.1f} GB each, {compiled}, "
        f"{f'pruned at {rungs} steps' if rungs and loaded.trials > 1 else 'never pruned'}."
    )
    searches = bool(template.searched_values(config))
    if searches and loaded.baseline:
        print(f"baseline  {words.settings(template.searched_values(loaded.baseline.config))}")
    for number, example in enumerate(drawn if searches else (), 1):
        print(f"draw {number:<4} {words.settings(template.searched_values(example))}")
    sets = [part for override in overrides or () for part in ("--set", override)]
    print(f"Next: {words.command('run' if searches else 'train', study, *sets)}")
