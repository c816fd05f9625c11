"""The GPU tests and the GPU benchmark, within ten minutes and without Ray.

    python -m benchmarks.gpu

Run it in a checkout, which need not be installed. The exit status is 1 if a test fails or a case
cannot be measured, and 2 if nothing could run. A missed target is a result like any other.
"""

import argparse
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parents[1]
MAX_SECONDS, MAX_SECONDS_OF_TESTS = 570.0, 300.0
MODULES = (
    *("torch", "numpy", "gymnasium", "ale_py", "pydantic", "tenacity", "filelock", "psutil"),
    *("charset_normalizer", "pandas", "pyarrow", "safetensors", "pytest", "stable_baselines3"),
)
FIND_GPU = """
from trainables.accel.gpus import GpuUnusable, usable_cards
try:
    print(usable_cards(1)[0].name)
except GpuUnusable as error:
    raise SystemExit(error)
"""
FOLDER = "tests/unit/trainables/accel"
# The project's own options and fixtures would need pytest-xdist, Hypothesis and all of `tuner`.
TESTS = [
    *(
        "-m",
        "pytest",
        f"{FOLDER}/test_on_a_card.py",
        f"{FOLDER}/test_packs.py",
        "-q",
        "-m",
        "gpu",
        "--tb=short",
    ),
    *(f"--confcutdir={FOLDER}", "-o", "addopts=--import-mode=importlib"),
]
BENCHMARK = [
    *("-m", "benchmarks.speed", "sac-wide", "sac-pack", "sac-pendulum"),
    *("--device=cuda", "--rounds=5"),
]


def main(argv: list[str] | None = None) -> int:
    argparse.ArgumentParser(
        prog="python -m benchmarks.gpu",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    ).parse_args(argv)
    deadline = time.monotonic() + MAX_SECONDS
    if missing := [name.replace("_", "-") for name in MODULES if find_spec(name) is None]:
        print(f"Nothing was run. First: pip install {' '.join(missing)}", file=sys.stderr)
        return 2
    found = subprocess.run(
        [sys.executable, "-c", FIND_GPU], cwd=ROOT, capture_output=True, text=True
    )
    if found.returncode:
        cause = found.stderr.strip().rpartition("\n")[2]
        print(f"No usable GPU, so no test and no benchmark was run: {cause}.", file=sys.stderr)
        return 2
    print(f"GPU: {found.stdout.strip()}", flush=True)
    tests = _run(TESTS, min(MAX_SECONDS_OF_TESTS, deadline - time.monotonic()))
    benchmark = _run(BENCHMARK, deadline - time.monotonic())
    print(f"\nTests: {tests or 'passed'}. Benchmark: {benchmark or 'measured'}.")
    return 1 if tests or benchmark else 0


def _run(arguments: list[str], seconds: float) -> str | None:
    """Returns what went wrong, if anything did."""
    try:
        status = subprocess.run([sys.executable, *arguments], cwd=ROOT, timeout=seconds).returncode
    except subprocess.TimeoutExpired:
        return f"STOPPED after {seconds:.0f} s"
    return f"FAILED with exit status {status}" if status else None


if __name__ == "__main__":
    sys.exit(main())
