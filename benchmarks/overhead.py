"""The tuner's own cost, on a real study of trials that train next to nothing.

    python benchmarks/overhead.py [--trials N] [--out DIR]

A trial's own cost is all the wall time of a worker's slot that is not training: proposing,
building the learner, evaluating one episode, reporting, recording and clearing up.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from tuner.results import events, journal

STUDY = """
algorithm: dqn
env: CartPole-v1
steps: 200
compile: false
confirm: false
eval: {episodes: 1, max_steps: 20}
params:
  learning_rate: {loguniform: [1e-5, 1e-2]}
  gamma: {uniform: [0.9, 0.999]}
  n_steps: {int: [1, 5]}
  exploration_fraction: {uniform: [0.05, 0.5]}
  net_arch: {choice: [[8], [16], [16, 16]]}
  learning_starts: 0
  train_freq: 20
"""
TUNER = (sys.executable, "-m", "tuner")
WINDOW = 100
REPEATS = 5


def follow(folder: Path, driver: psutil.Popen) -> Iterator[events.Event]:
    """The journal's events as they are written."""
    offset, is_over = 0, False
    while not is_over:
        time.sleep(0.2)
        is_over = driver.poll() is not None
        if journal.exists(folder):
            found, offset = journal.read_since(folder, offset)
            yield from found


def measure_search(folder: Path, driver: psutil.Popen) -> None:
    """A line for each `WINDOW` trials that end. The first includes the start of the workers."""
    print(f"{'trials':>12}{'slots':>7}{'reports':>9}{'training':>10}{'own cost':>10}{'driver':>10}")
    seconds: dict[events.Key, float] = {}  # of the running trials
    ended = slots = reports = 0
    since = training = 0.0
    for event in follow(folder, driver):
        if isinstance(event, events.TrialAdded):
            since = since or event.time
            seconds[event.run] = 0.0
            slots = max(slots, len(seconds))
        elif isinstance(event, events.Reported):
            training += event.seconds - seconds[event.run]
            seconds[event.run] = event.seconds
            reports += 1
        elif isinstance(event, events.Ended):
            if event.state not in ("completed", "pruned"):
                sys.exit(f"Trial {event.run} {event.state}: {event.reason}")
            del seconds[event.run]
            ended += 1
            if ended % WINDOW == 0:
                own = slots * (event.time - since) - training
                print(
                    f"{f'{ended - WINDOW + 1}-{ended}':>12}{slots:>7}{reports / WINDOW:>9.1f}"
                    f"{training / WINDOW:>8.3f} s{own / WINDOW:>8.3f} s"
                    f"{driver.memory_info().rss / 1e6:>7.1f} MB",
                    flush=True,
                )
                since, training, reports = event.time, 0.0, 0


def measure_commands(folder: Path) -> None:
    # An installed package has its bytecode, so the first call may write it and is not counted.
    env = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    for name, *options in (["--help"], ["status"], ["status", "--json"], ["export"]):
        command = [*TUNER, name] if name == "--help" else [*TUNER, name, str(folder), *options]
        times = []
        for _ in range(1 + REPEATS):
            started = time.perf_counter()
            subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
            times.append(time.perf_counter() - started)
        print(
            f"{' '.join([name, *options]):<15}median {statistics.median(times[1:]):.2f} s, "
            f"slowest {max(times[1:]):.2f} s",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--out", type=Path, help="keep the study in this folder")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="as for run: with scheduler=none, every trial makes all of its 20 reports",
    )
    arguments = parser.parse_args()
    if arguments.out and (arguments.out / journal.FILE_NAME).exists():
        parser.error(f"{arguments.out} already holds a study")
    with tempfile.TemporaryDirectory(prefix="overhead-") as scratch:
        study, folder = Path(scratch, "overhead.yaml"), arguments.out or Path(scratch, "out")
        study.write_text(STUDY)
        sets = [f"--set={value}" for value in (f"trials={arguments.trials}", *arguments.set)]
        command = [*TUNER, "run", str(study), "--out", str(folder), *sets]
        started = time.perf_counter()
        driver = psutil.Popen(command, stdout=subprocess.DEVNULL)
        try:
            measure_search(folder, driver)
        finally:
            if driver.poll() is None:
                driver.terminate()
                driver.wait()
        if driver.returncode:
            sys.exit(f"The study ended with status {driver.returncode}.")
        print(f"The whole run took {time.perf_counter() - started:.0f} s, Ray's start included.")
        measure_commands(folder)


if __name__ == "__main__":
    main()
