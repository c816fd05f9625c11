"""The share of a search that goes to compiling, from a cold cache and with `compile: auto`.

python benchmarks/compile_share.py [--out DIR] [--set KEY=VALUE ...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tuner.results.reader import read_record
from tuner.results.record import StudyRecord

STUDY = """
algorithm: dqn
env: CartPole-v1
steps: 20_000
trials: 50
compile: auto
confirm: false
params:
  learning_rate: {loguniform: [1e-4, 1e-2]}
  net_arch: {choice: [[32, 32], [64, 64], [128, 128], [256, 256]]}
  batch_size: {choice: [32, 64, 128, 256]}
  learning_starts: 1000
  train_freq: 1
  target_update_interval: 250
"""


def describe(record: StudyRecord, wall: float) -> list[str]:
    trials = record.trials
    spent, total = sum(t.compile_seconds for t in trials), sum(t.seconds for t in trials)
    compiled = sum(bool(trial.config["compile"]) for trial in trials)
    bad = sum(trial.state in ("failed", "diverged") for trial in trials)
    return [
        f"The study chose {'' if record.study['compile'] else 'not '}to compile: {compiled} of "
        f"{len(trials)} trials ran compiled, and {bad} failed or diverged.",
        f"Compiling took {spent:.1f} s in all, and at most "
        f"{max(trial.compile_seconds for trial in trials):.1f} s in one trial.",
        f"{spent / total:>6.1%} of the trials' time, {total:.0f} s",
        f"{spent / wall:>6.1%} of the wall time, {wall:.0f} s (a bound: as if no two workers "
        "compiled at once, and none trained meanwhile)",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, help="keep the study in this folder")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="as for run"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="compile-share-") as scratch:
        study, folder = Path(scratch, "shapes.yaml"), arguments.out or Path(scratch, "out")
        study.write_text(STUDY)
        cache = Path(scratch, "cache")
        cache.mkdir()
        command = [sys.executable, "-m", "tuner", "run", str(study), "--out", str(folder)]
        command += [f"--set={value}" for value in arguments.set]
        started = time.perf_counter()
        if status := subprocess.call(command, env=os.environ | {"TUNER_CACHE_DIR": str(cache)}):
            sys.exit(status)
        print("", *describe(read_record(folder), time.perf_counter() - started), sep="\n")


if __name__ == "__main__":
    main()
