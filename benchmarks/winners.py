"""Shared by the benchmarks: runs a study, judges its winner, and stores each result."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tuner.core import statistics
from tuner.study.file.document import read_document

ROOT = Path(__file__).resolve().parents[1]
FIRST_UNSEEN_SEED = 1000  # a search's own seeds are its `seed`, or drawn from two thousand million
SEEDS_AT_ONCE = 5
TRAINED_KEYS = ("algorithm", "env", "steps", "params")
Result = dict[str, Any]


def search(study: dict[str, Any], *, local: bool, held_out: str | None) -> Result:
    """Runs `study` without the known settings of the environment `held_out`.

    `seconds` is the whole of `tuner run`, start-up and any confirmation included.
    """
    with tempfile.TemporaryDirectory(prefix="winner-") as scratch:
        Path(scratch, "study.yaml").write_text(json.dumps(study))
        started, options = time.perf_counter(), ["--out=out", *["--local"] * local]
        status = tuner(scratch, "run", "study.yaml", *options, held_out=held_out)
        seconds = time.perf_counter() - started
        winner = read_document(Path(scratch, "out", "best.yaml")).data
    best = status["best"]
    return {
        "seconds": seconds,
        "trials": len(status["trials"]),
        "cost": status["cost"],
        "reported": best["confirmed"]["mean"] if best["confirmed"] else best["score"],
        "searched": status["trials"][best["trial"]]["searched"],
        "warnings": status["warnings"],
        "winner": {key: winner[key] for key in TRAINED_KEYS},
    }


def judge(results: "Results", config: dict[str, Any], seeds: int, metric: str) -> list[float]:
    """The `metric` of a configuration on seeds that no search saw. They are saved a few at once."""
    scores, end = [], FIRST_UNSEEN_SEED + seeds
    for first in range(FIRST_UNSEEN_SEED, end, SEEDS_AT_ONCE):
        study = config | {"seed": first, "seeds": min(SEEDS_AT_ONCE, end - first)}
        text = json.dumps(study, sort_keys=True)
        scores += results.get(f"{metric} {text}", partial(_train, text, metric))
    return scores


def _train(study: str, metric: str) -> list[float]:
    with tempfile.TemporaryDirectory(prefix="judge-") as scratch:
        Path(scratch, "study.yaml").write_text(study)
        return [run[metric] for run in tuner(scratch, "train", "study.yaml")["runs"]]


def mean_text(scores: Sequence[float]) -> str:
    """The mean, and its 95% interval as a study's verdict would give it."""
    return _with_interval(statistics.summary(scores, (min(scores), max(scores))))


def lead_text(ours: Sequence[float], theirs: Sequence[float]) -> str:
    seen = (min(*ours, *theirs), max(*ours, *theirs))
    return _with_interval(statistics.difference(ours, theirs, seen))


def _with_interval(estimate: Result | None) -> str:
    assert estimate
    ends = " to ".join(f"{end:.1f}" for end in estimate["interval"] or ())
    return f"{estimate['mean']:.1f} ({ends or 'no spread'})"


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells: object) -> None:
    texts = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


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


def tuner(folder: str, *arguments: str, held_out: str | None = None) -> Any:
    module = ["benchmarks.held_out", held_out] if held_out else ["tuner"]
    command = [sys.executable, "-m", *module, *arguments, "--json"]
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    variables = os.environ | {"PYTHONPATH": path}
    outcome = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if outcome.returncode:
        sys.exit(f"tuner {arguments[0]} failed:\n{outcome.stderr}")
    return json.loads(outcome.stdout)
