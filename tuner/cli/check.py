from typer import Option

from tuner.cli import options, printing
from tuner.core import words


def check(
    source: str = options.STUDY,
    sample: int = Option(3, min=0, help="How many configurations to sample."),
    cluster: bool = Option(
        False, "--cluster", help="Allow trials too large for this machine's memory."
    ),
    seconds: float = Option(30, min=0.1, help="How long to wait for a script's first score."),
    overrides: list[str] | None = options.OVERRIDES,
    trust: bool = options.TRUST,
    as_json: bool = options.JSON,
) -> None:
    """Validate a study, try its environment or script, and sample configurations, without Ray."""
    answer = printing.reserve_stdout(as_json)
    from trainables.script.config import ScriptConfig
    from trainables.training.probe import describe
    from tuner.app.check import check_study

    study, plan, samples = check_study(
        source, overrides or (), sample, cluster, seconds, printing.note
    )
    config, first, searched = study.common, study.extremes[0], study.template.searched_values
    if as_json:
        params = [one.as_study()["params"] | searched(one) for one in samples]
        answer(
            {"study": study.resolved(), "samples": params, "rungs": plan.scheduler.rungs}
            | {"compile": plan.compile, "memory_bytes": plan.memory_bytes}
        )
        return
    algorithms = " or ".join(dict.fromkeys(one.config.algorithm for one in study.extremes))
    envs = ", ".join(env.id for env in config.envs)
    what = config.title if isinstance(config, ScriptConfig) else f"{algorithms} on {envs}"
    print(f"{study.settings.name} is valid: {what}.")
    for task, probed in zip(config.tasks, first.tasks, strict=True):
        low, high = map(words.number, task.score_range or ())
        print(f"{task.id} has {describe(probed.spaces)}. A return of {low} is 0, and {high} is 1.")
    if envs and not first.tasks:
        print(f"The environment has {describe(first.spaces)}.")
    if first.spaces.grid and (grid := first.convolved):
        print(f"Its {'x'.join(map(str, grid))} grid passes through conv_layers.")
    for note in study.findings.notes:
        print(note)
    rungs = ", ".join(f"{rung:,}" for rung in plan.scheduler.rungs)
    needs = f" and {plan.memory_bytes / 1e9:,.1f} GB each, {'' if plan.compile else 'not '}compiled"
    print(
        f"{study.extent[0].upper()}{study.extent[1:]}{needs if envs else ''}, "
        f"{f'pruned at {rungs} steps' if rungs and study.trials != 1 else 'never pruned'}."
    )
    if searched(config):
        if study.baseline:
            print(f"baseline  {words.settings(searched(study.baseline.config))}")
        for number, example in enumerate(samples, 1):
            print(f"draw {number:<4} {words.settings(searched(example))}")
    printing.print_next("run" if searched(config) else "train", source, overrides or ())
