"""Times a random search as a whole `tuner run` command, start-up included."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from benchmarks.speed import race
from benchmarks.speed.cases import OURS, RELEASED, Search
from benchmarks.speed.checkouts import PACKAGES
from benchmarks.speed.worker import Failed
from tuner.results.reader import read_record
from tuner.results.trial_record import TrialRecord


class Command:
    """Takes turns like a worker. Each turn is a new study, with an empty cache of kernels."""

    def __init__(self, name: str, search: Search, code: Path) -> None:
        self.name, self._search, self._code = name, search, code
        self.trials: list[TrialRecord] = []
        for package in PACKAGES:  # an installed package has its bytecode
            compileall.compile_dir(code / package, quiet=2)

    def take_turn(self, steps: int) -> race.Turn:
        with tempfile.TemporaryDirectory(prefix="speed-search-") as scratch:
            folder = Path(scratch)
            (folder / "search.json").write_text(json.dumps(self._search.study()))
            started = time.perf_counter()
            self._run(folder)
            seconds = time.perf_counter() - started
            self.trials = read_record(folder / "out").trials
        check_trials(self._search, self.name, self.trials)
        return {"seconds": seconds, "steps": steps}

    def _run(self, folder: Path) -> None:
        own = {"PYTHONPATH": str(self._code), "TUNER_CACHE_DIR": str(folder / "cache")}
        outcome = subprocess.run(
            [sys.executable, "-m", "tuner", "run", "search.json", "--out", "out"],
            cwd=folder,
            env=os.environ | own | {"CUDA_VISIBLE_DEVICES": ""},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        if outcome.returncode:
            raise Failed(f"{self.name} ended with status {outcome.returncode}:\n{outcome.stderr}")


def run(search: Search, code: Mapping[str, Path], rounds: int) -> race.Result:
    """`code` has the folder of each contender."""
    commands = {name: Command(name, search, folder) for name, folder in code.items()}
    turns = race.take_turns(list(commands.values()), search.trials * search.steps, rounds)
    if RELEASED in commands:
        for ours, released in zip(commands[OURS].trials, commands[RELEASED].trials, strict=True):
            race.check_params(ours.config["params"], released.config["params"])
    uncompiled = [
        name
        for name, command in commands.items()
        if not all(trial.config["compile"] for trial in command.trials)
    ]
    return race.result(search, turns) | {"uncompiled": uncompiled}


def check_trials(search: Search, name: str, trials: list[TrialRecord]) -> None:
    whole = sum((trial.state, trial.steps) == ("completed", search.steps) for trial in trials)
    if not whole == len(trials) == search.trials:
        raise Failed(
            f"{name} completed {whole} of {len(trials)} trials, "
            f"where every contender must complete {search.trials} of {search.steps:,} steps"
        )
