import subprocess
from types import SimpleNamespace

import pytest

from tuner.launchers import programs


@pytest.fixture
def cluster(monkeypatch):
    """Stands for SLURM's commands and kubectl, whose `replies` are outputs, or errors to print."""
    cluster = SimpleNamespace(calls=[], replies={})

    def run(command, input, env, **_):
        cluster.calls.append((command, input))
        cluster.env = env
        reply = cluster.replies.get(command[0], "")
        reply = reply.pop(0) if isinstance(reply, list) else reply
        failed = isinstance(reply, Exception)
        return subprocess.CompletedProcess(command, failed, str(reply), str(reply))

    monkeypatch.setattr(programs, "subprocess", SimpleNamespace(run=run))
    for module in ("programs", "slurm"):
        monkeypatch.setattr(f"tuner.launchers.{module}.shutil", SimpleNamespace(which=str))
    return cluster
