"""`python -m benchmarks.gpu`, as far as it goes without a GPU."""

import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchmarks import gpu
from benchmarks.speed import cases

# Runs pytest where the modules named in its first argument are not installed.
WITHOUT = """
import sys
sys.modules |= dict.fromkeys(sys.argv[1].split())
import pytest, benchmarks.speed.__main__, benchmarks.speed.floor, benchmarks.speed.ours
sys.exit(pytest.main(sys.argv[2:]))
"""


def test_without_a_gpu_it_says_so_and_runs_nothing(monkeypatch, capfd):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert gpu.main([]) == 2
    printed = capfd.readouterr()
    assert (printed.out, printed.err.startswith("No usable GPU, so no test")) == ("", True)


def test_it_names_what_is_not_installed(monkeypatch, capfd):
    monkeypatch.setattr(gpu, "MODULES", ("torch", "not_installed"))
    assert gpu.main([]) == 2
    assert capfd.readouterr().err.endswith("pip install not-installed\n")


@pytest.mark.parametrize(
    ("tests", "status", "verdict"),
    [("pass", 0, "passed"), ("exit(5)", 1, "FAILED"), ("while True: pass", 1, "STOPPED")],
)
def test_the_benchmark_runs_however_the_tests_end(monkeypatch, capfd, tests, status, verdict):
    monkeypatch.setattr(gpu, "FIND_GPU", "print('a card')")
    monkeypatch.setattr(gpu, "MAX_SECONDS_OF_TESTS", 0.1 if verdict == "STOPPED" else 100)
    monkeypatch.setattr(gpu, "TESTS", ["-c", tests])
    monkeypatch.setattr(gpu, "BENCHMARK", ["-c", "print('a table')"])
    assert gpu.main([]) == status
    printed = capfd.readouterr().out
    assert ("a table" in printed, f"Tests: {verdict}" in printed) == (True, True)


def test_its_cases_have_the_targets():
    wide, many, _ = cases.select(gpu.BENCHMARK[2:5], "cuda")
    assert wide.peers == {cases.SB3: 6}
    assert (many.seeds, many.seeds / many.peers[cases.ONE_SEED]) == (32, pytest.approx(3))


def test_it_needs_only_the_modules_that_it_lists(monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    project = tomllib.loads((gpu.ROOT / "pyproject.toml").read_text())["project"]
    required = {canonicalize_name(Requirement(line).name) for line in project["dependencies"]}
    required -= {"jinja2", "packaging"}  # PyTorch and pytest bring these
    absent = {"tuner", "hypothesis", "xdist"} | {
        module
        for module, owners in packages_distributions().items()
        if required & set(map(canonicalize_name, owners)) and module not in gpu.MODULES
    }
    assert {"ray", "hyperopt"} <= absent
    absent -= {"functorch", "torchgen"}  # parts of PyTorch
    simulated = ["-m", "not gpu", "-k", "resume and (sac or Dice)", "--disable-plugin-autoload"]
    command = [sys.executable, "-c", WITHOUT, " ".join(absent), *gpu.TESTS[2:], *simulated]
    outcome = subprocess.run(command, cwd=gpu.ROOT, capture_output=True, text=True)
    assert "3 passed" in outcome.stdout, outcome.stdout + outcome.stderr
