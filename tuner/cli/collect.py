from pathlib import Path
from typing import Annotated

import typer

from tuner.app.policies import PolicyChoice
from tuner.cli import common, options
from tuner.core import words


def collect(
    folder: common.FolderArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The dataset, as .npz.")
    ],
    steps: Annotated[int, typer.Option(min=1, help="How many transitions to collect.")] = 10_000,
    trial: options.Trial = None,
    seed: options.Seed = None,
    task: options.Task = None,
    saved: options.Saved = None,
    epsilon: options.Epsilon = None,
    overrides: common.Overrides = None,
    new_code: options.PlayNewCode = False,
    trust: options.Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Write a policy's transitions as a dataset, with its Q-values and greedy actions."""
    answer = common.reserve_stdout(as_json)
    from tuner.app.collect import collect_dataset

    choice = PolicyChoice(trial, seed, task, saved, new_code, overrides or ())
    trial, seed, episodes, size = collect_dataset(
        folder, output, steps, choice, epsilon, print, common.print_error
    )
    source = f"trial {trial}, from {words.counted(episodes, 'episode')}"
    print(f"Wrote {steps:,} transitions of {source}, to {output} ({words.size(size)}).")
    answer(
        {"trial": trial, "seed": seed, "steps": steps, "episodes": episodes, "file": str(output)}
    )
