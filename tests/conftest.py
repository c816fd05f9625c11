import gc
import itertools
import json
import os
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from tuner.cli import main

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

# Set here as well as by the product, so that no fault in the product lets a test call out.
os.environ.update(
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="disabled:",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    AWS_EC2_METADATA_DISABLED="true",
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
)


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """With this file in its home, Ray asks no cloud metadata address who hosts it."""
    folder = tmp_path_factory.mktemp("home")
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder))
        # xdist's workers share the cache, so that the C++ kernels are compiled once.
        shared = folder.parents[1] if "PYTEST_XDIST_WORKER" in os.environ else folder
        patch.setenv("TUNER_CACHE_DIR", str(shared / "cache"))
        yield folder


@pytest.fixture(scope="module", autouse=True)
def small_heap():
    """Or each collection would walk through every library that any test has imported."""
    gc.freeze()


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command that starts no Ray in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    handlers = {
        number: signal.getsignal(number)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    }

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["tuner", *map(str, arguments)])
        streams, descriptor = (sys.stdout, sys.stderr), os.dup(1)
        try:
            with pytest.raises(SystemExit) as ended:
                main()
        finally:  # --json takes standard output away for the rest of the process
            sys.stdout, sys.stderr = streams
            os.dup2(descriptor, 1)
            os.close(descriptor)
        return Outcome(ended.value.code, *capfd.readouterr())

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def write(tmp_path):
    def write(text, name="study.yaml"):
        path = Path(tmp_path, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return write


@pytest.fixture
def new_study(write, monkeypatch):
    import scripted

    monkeypatch.setattr(os, "fsync", lambda _: None)  # most of a scripted study's time

    def new_study(*overrides, text=scripted.STUDY, max_concurrent=1):
        return scripted.controller_for(write(text), overrides, max_concurrent)

    return new_study


@pytest.fixture
def clock(monkeypatch):
    """`clock[0]` is the time, and stands still unless a test moves it."""
    now = [1e9]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


@pytest.fixture
def ticking(monkeypatch):
    """Each look at the clock takes a millisecond, so pauses fall at the same steps every time."""
    ticks = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) / 1000)
