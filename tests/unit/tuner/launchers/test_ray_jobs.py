"""Waiting for a job, with a scripted client in place of a cluster."""

import sys
import time
from enum import StrEnum
from pathlib import Path
from types import SimpleNamespace

import pytest

from tuner.core.errors import InputError, TunerError
from tuner.launchers import ray_jobs
from tuner.launchers.on_head import STARTED


class Status(StrEnum):
    PENDING, RUNNING, FAILED = "PENDING", "RUNNING", "FAILED"

    def is_terminal(self):
        return self == Status.FAILED


@pytest.fixture
def launch(monkeypatch):
    """Launches a job whose status and log follow a script, and then stay at its last entry."""
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(time, "sleep", lambda _: now.__setitem__(0, now[0] + 10))
    monkeypatch.setitem(sys.modules, "ray.exceptions", SimpleNamespace(AuthenticationError=()))

    def launch(*script, exit_code=None):
        def current():
            return script[min(int(now[0] / 10), len(script) - 1)]

        jobs = object.__new__(ray_jobs.RayJobs)
        jobs.address = "dashboard"
        jobs._client = SimpleNamespace(
            submit_job=lambda **_: None,
            get_job_info=lambda _: SimpleNamespace(status=current()[0], driver_exit_code=exit_code),
            get_job_logs=lambda _: current()[1],
        )
        return jobs.launch(Path("out"), ["run"], None)

    return launch


def test_launch_returns_once_the_study_has_started(launch):
    script = (Status.PENDING, ""), (Status.RUNNING, "a"), (Status.RUNNING, f"a\nb\n{STARTED}")
    assert launch(*script).log == "a\nb"


@pytest.mark.parametrize(("exit_code", "kind"), [(2, InputError), (1, TunerError)])
def test_a_failed_job_raises_its_log_with_its_exit_status(launch, exit_code, kind):
    with pytest.raises(TunerError, match="no such study") as raised:
        launch((Status.PENDING, ""), (Status.FAILED, "no such study"), exit_code=exit_code)
    assert raised.type is kind


def test_a_job_that_never_starts_links_to_its_page(launch):
    with pytest.raises(TunerError, match=r"after 180 s\. See dashboard/#/jobs/tuner-drive-"):
        launch((Status.PENDING, ""))
