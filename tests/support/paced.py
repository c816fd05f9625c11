"""A slow study on the user's own code and data, whose environment notes each of its steps."""

from collections import defaultdict
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from processes import events, put_toys_in, wait_for

STUDY = """
algorithm: dqn
env: {id: 'toys:Paced', kwargs: {pause: 0.004, prize: data/prize.txt}, copies: many}
steps: 1500
eval: {episodes: 1}
trials: 3
search: random
scheduler: none
confirm: false
compile: false
checkpoint_every: 1s
params: {gamma: {uniform: [0.5, 1]}, net_arch: [8], buffer_size: 500}
"""
QUICK = ("--set", "env.kwargs.pause=0")
# The most that fit between two checkpoints, and an episode that is played again to restore it.
STEPS_A_KILL = 250 + 23


def make_project(folder):
    put_toys_in(folder)
    (folder / "study.yaml").write_text(STUDY)
    (folder / "data").mkdir()
    (folder / "data/prize.txt").write_text("2")
    return folder


def sets(**values):
    return [f"--set={key.replace('__', '.')}={value}" for key, value in values.items()]


def after_a_new_checkpoint(out):
    def a_checkpoint_is_journalled():
        return len(events(out, "checkpoint")) > before

    before = len(events(out, "checkpoint"))
    wait_for(a_checkpoint_is_journalled)


def assert_equals_an_undisturbed_training(cli, folder, trial, *options):
    own = folder / "trials" / f"{trial:04d}"
    trained = cli("train", own / "config.yaml", *QUICK, *options, "--json")
    again = Path(trained.json["folder"], "trials/0000")
    for name in ("weights.safetensors", "episodes.csv"):
        assert (own / name).read_bytes() == (again / name).read_bytes()


class Step(NamedTuple):
    seed: int
    count: int
    process: int
    node: str


def steps_in(diary):
    lines = diary.read_text().split("\n")[:-1] if diary.exists() else []
    return [Step(*map(int, fields[:3]), fields[3]) for fields in map(str.split, lines)]


def steps_done_twice(diary):
    """One number for each time that an environment went on in another process."""
    by_seed, found = defaultdict(list), []
    for step in steps_in(diary):
        by_seed[step.seed].append(step)
    for steps in by_seed.values():
        stints = [list(stint) for _, stint in groupby(steps, key=lambda step: step.process)]
        found += [one[-1].count - other[0].count + 1 for one, other in pairwise(stints)]
    return found
