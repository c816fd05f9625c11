"""Runs one node of a Ray cluster for a batch job, on ports that the system picks."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import psutil

from tuner.core.errors import TunerError
from tuner.executors.ray import starting
from tuner.executors.ray.connection import OBJECT_STORE_BYTES
from tuner.executors.ray.switches import borrowed_home, set_node_switches

ANY_PORT = ("min-worker", "max-worker", "dashboard-agent-listen")
HEAD = ("--head", "--port=0", "--include-dashboard=false", "--no-monitor")
WORKERS_HOME = "TUNER_WORKERS_HOME"
LAST_LINES = 15


def start_hook(params: Any, head: bool) -> None:
    """`ray start` calls this, as `RAY_START_HOOK` names it.

    The switch that keeps Ray's processes from looking up their address also makes `ray start`
    refuse to join a cluster. This lifts the refusal, and answers with `--node-ip-address`.
    """
    from ray._private import ray_constants, services

    ray_constants.ENABLE_RAY_CLUSTER = True
    services.get_node_ip_address = lambda address=None: params.node_ip_address
    params.ray_client_server_port = None  # unused, and its port cannot be left to the system
    if home := os.getenv(WORKERS_HOME):
        params.env_vars = (params.env_vars or {}) | {"HOME": home}


@contextlib.contextmanager
def running_node(ip: str, options: Sequence[str]) -> Iterator[str]:
    """Yields the cluster's address once the node is part of it. `options` are for `ray start`."""

    def attempt(own: contextlib.ExitStack) -> str:
        process, scratch = own.enter_context(_ray_start(options, home))
        joined = scratch / "ray_current_cluster"
        while process.poll() is None:
            if joined.exists() and (address := joined.read_text().strip()):
                return address
            time.sleep(0.2)
        lines = (scratch / "output").read_text(errors="replace").splitlines()
        failed = f"Ray did not start on {os.uname().nodename}:"
        raise TunerError("\n".join([failed, *lines[-LAST_LINES:]]))

    set_node_switches()
    options = [f"--node-ip-address={ip}", *(f"--{name}-port=0" for name in ANY_PORT), *options]
    with borrowed_home() as home, contextlib.ExitStack() as stack:
        yield starting.start(stack, attempt)


@contextlib.contextmanager
def _ray_start(options: Sequence[str], home: Path) -> Iterator[tuple[psutil.Popen, Path]]:
    # Not in TMPDIR, which is often too long for the paths of Ray's sockets.
    scratch = Path(tempfile.mkdtemp(prefix="ray-", dir=os.getenv("RAY_TMPDIR") or "/tmp"))
    command = [sys.executable, "-P", "-m", "ray.scripts.scripts", "start", "--block", *options]
    command += [f"--temp-dir={scratch}", f"--object-store-memory={OBJECT_STORE_BYTES}"]
    own = {"HOME": str(home), WORKERS_HOME: str(Path.home()), "DASHBOARD_METRIC_PORT": "0"}
    # SLURM signals every process of a job, and trials need Ray to save. The mask is inherited.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        with (scratch / "output").open("w") as output:
            process = psutil.Popen(
                command,
                env=os.environ | own,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    try:
        yield process, scratch
    finally:
        family = [process, *process.children(recursive=True)] if process.poll() is None else []
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        psutil.wait_procs(family, timeout=2)
        shutil.rmtree(scratch, ignore_errors=True)
