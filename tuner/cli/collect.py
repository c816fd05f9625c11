"""`tuner collect`"""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from tuner.app.outputs import check_output, output_file
from tuner.app.policies import policy_of
from tuner.app.studies import read_study
from tuner.cli import common, playing
from tuner.cli.options import PlayNewCode, Trust
from tuner.core import words
from tuner.core.errors import InputError
from tuner.results.weights import find_trial


def collect(
    folder: common.FolderArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The dataset, as .npz.")
    ],
    steps: Annotated[int, typer.Option(min=1, help="How many transitions.")] = 10_000,
    trial: playing.Trial = None,
    seed: playing.Seed = None,
    task: playing.Task = None,
    saved: playing.Saved = None,
    epsilon: playing.Epsilon = None,
    overrides: common.Overrides = None,
    new_code: PlayNewCode = False,
    trust: Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Write a policy's transitions as a dataset, with its Q-values and greedy actions."""
    answer = common.reserve_stdout(as_json)
    record = read_study(folder, warn=common.print_error)
    chosen = find_trial(record, trial)
    if output.suffix.lower() != ".npz":
        raise InputError(f"{output}: a dataset is a NumPy archive. End it in .npz.")
    check_output(output, new=True)
    import numpy as np
    import psutil

    from trainables.evaluation import dataset
    from trainables.evaluation.playing import rollout

    policy = policy_of(record, chosen, seed, task, saved, overrides or (), new_code)
    if record.played:
        print(record.played)
    needed, free = steps * dataset.bytes_per_step(policy), psutil.virtual_memory().available
    if needed > free:
        sizes = f"{words.size(needed)} of memory, and {words.size(free)} is free"
        raise InputError(f"--steps: so many take {sizes}. Collect fewer.")
    slips = policy.config.eval.epsilon if epsilon is None else epsilon
    with output_file(output, new=True) as partial:
        with (
            playing.opened(record, policy, render=False) as env,
            closing(rollout(policy, env, slips)) as played,
        ):
            columns = dataset.gather(policy, played, steps)
        with partial.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **columns)
        size = partial.stat().st_size
    episodes = int((columns["terminations"] | columns["truncations"]).sum())
    print(
        f"Wrote {steps:,} transitions of trial {chosen.id}, from "
        f"{words.counted(episodes, 'episode')}, to {output} ({words.size(size)})."
    )
    about = {"trial": chosen.id, "seed": policy.config.seed, "steps": steps, "episodes": episodes}
    answer(about | {"file": str(output)})
