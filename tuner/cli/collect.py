from pathlib import Path

from typer import Option

from tuner.app.policies import PolicyChoice
from tuner.cli import options, printing


def collect(
    folder: Path = options.FOLDER,
    output: Path = Option(..., "--output", "-o", metavar="FILE", help="The dataset, as .npz."),
    steps: int = Option(10_000, min=1, help="How many transitions to collect."),
    trial: int | None = options.TRIAL,
    seed: int | None = options.SEED,
    task: int | None = options.TASK,
    saved: str | None = options.SAVED,
    epsilon: float | None = options.EPSILON,
    overrides: list[str] | None = options.OVERRIDES,
    new_code: bool = options.NEW_CODE,
    trust: bool = options.TRUST,
    as_json: bool = options.JSON,
) -> None:
    """Write a policy's transitions as a dataset, with its Q-values and greedy actions."""
    answer = printing.reserve_stdout(as_json)
    from tuner.app.collect import collect_dataset

    sets = options.as_overrides(overrides, {"eval.epsilon": epsilon})
    choice = PolicyChoice(trial, seed, task, saved, new_code, sets)
    collected = collect_dataset(folder, output, steps, choice, print, printing.note)
    answer(collected | {"file": str(output)})
