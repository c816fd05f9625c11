"""`collect`: writes a policy's transitions as a dataset."""

from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

from trainables.evaluation import dataset
from trainables.evaluation.playing import rollout
from tuner.app.callbacks import OnText
from tuner.app.outputs import check_output, output_file
from tuner.app.playing.episodes import open_env
from tuner.app.playing.loading import build_policy
from tuner.app.policies import PolicyChoice
from tuner.app.status import read_study
from tuner.core import words
from tuner.core.errors import InputError


def collect_dataset(
    folder: Path, output: Path, steps: int, choice: PolicyChoice, progress: OnText, warn: OnText
) -> dict[str, int]:
    """Returns the `trial` and `seed` that played, and the numbers of `steps` and `episodes`."""
    record = read_study(folder, warn=warn)
    if output.suffix.lower() != ".npz":
        raise InputError(f"{output}: a dataset is a NumPy archive. End it in .npz.")
    check_output(output, new=True)
    trial, policy = build_policy(record, choice)
    if record.played:
        progress(record.played)
    needed, free = steps * dataset.bytes_per_step(policy), psutil.virtual_memory().available
    if needed > free:
        sizes = f"{words.size(needed)} of memory, and {words.size(free)} is free"
        raise InputError(f"--steps: {steps:,} transitions take {sizes}. Collect fewer.")
    epsilon = policy.config.eval.epsilon
    with output_file(output, new=True) as draft:
        with open_env(record, policy) as env, closing(rollout(policy, env, epsilon)) as played:
            columns = dataset.gather(policy, played, steps)
        with draft.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **columns)
        size = draft.stat().st_size
    episodes = int((columns["terminations"] | columns["truncations"]).sum())
    source = f"trial {trial}, from {words.counted(episodes, 'episode')}"
    progress(f"Wrote {steps:,} transitions of {source}, to {output} ({words.size(size)}).")
    return {"trial": trial, "seed": policy.config.seed, "steps": steps, "episodes": episodes}
