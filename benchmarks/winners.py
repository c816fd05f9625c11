"""Shared by the benchmarks: runs a study, retrains its winner, and stores each result."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

FIRST_UNSEEN_SEED = 1000  # a search's own seeds are its `seed`, or drawn from two thousand million
Result = dict[str, Any]


def search_and_retrain(study: str, sets: list[str], unseen_seeds: int, metric: str) -> Result:
    """`seconds` is the whole of `tuner run`, start-up and any confirmation included."""
    with tempfile.TemporaryDirectory(prefix="winner-") as scratch:
        Path(scratch, "study.yaml").write_text(study)
        started = time.perf_counter()
        status = tuner(scratch, "run", "study.yaml", "--out=out", *(f"--set={s}" for s in sets))
        seconds = time.perf_counter() - started
        seeds = (f"--seed={FIRST_UNSEEN_SEED}", f"--set=seeds={unseen_seeds}")
        runs = tuner(scratch, "train", "out/best.yaml", *seeds)["runs"]
    best = status["best"]
    return {
        "seconds": seconds,
        "cost": status["cost"],
        "reported": best["confirmed"]["mean"] if best["confirmed"] else best["score"],
        "winner": status["trials"][best["trial"]]["searched"],
        "warnings": status["warnings"],
        "unseen": [run[metric] for run in runs],
    }


class Results:
    """A file of results. These are not measured again, so an interrupted benchmark resumes."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self._path = path
        self._known = dict(json.loads(line) for line in path.read_text().splitlines())

    def get(self, key: str, measure: Callable[[], Any]) -> Any:
        if key not in self._known:
            self._known[key] = measure()
            with self._path.open("a") as file:
                print(json.dumps([key, self._known[key]]), file=file)
        return self._known[key]

    def values(self) -> list[Any]:
        return list(self._known.values())


def tuner(folder: str, *arguments: str) -> Any:
    command = [sys.executable, "-m", "tuner", *arguments, "--json"]
    outcome = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if outcome.returncode:
        sys.exit(f"tuner {arguments[0]} failed:\n{outcome.stderr}")
    return json.loads(outcome.stdout)
