"""The tuner, Ray clusters and an S3 server as real processes, all on loopback."""

import contextlib
import json
import os
import select
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

from tuner.results import journal
from tuner.results.journal_lines import as_data

TUNER = [sys.executable, "-m", "tuner"]
# Reads a request a line: the options of a node to add, or the number of one to kill.
CLUSTER = """
import json, sys
from tuner.executors.ray.switches import set_switches
set_switches(local=True)
from ray.cluster_utils import Cluster
answers, sys.stdout = sys.stdout, sys.stderr
cluster, nodes = Cluster(), []
try:
    for request in map(json.loads, sys.stdin):
        if isinstance(request, int):
            cluster.remove_node(nodes[request], allow_graceful=False)
        else:
            nodes.append(cluster.add_node(object_store_memory=10**8, **request))
        print(json.dumps([cluster.address, cluster.webui_url]), file=answers)
        answers.flush()
finally:
    cluster.shutdown()
"""


def tuner(folder, *arguments, under=(), **options):
    command = [*under, *TUNER, *map(str, arguments)]
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, timeout=900, **options
    )


def answer(folder, *arguments):
    outcome = tuner(folder, *arguments, "--json")
    assert outcome.returncode == 0, outcome.stderr
    return json.loads(outcome.stdout)


@contextlib.contextmanager
def started(folder, *arguments, **variables):
    """In a process group of its own. Its output is added to `folder/log`."""
    with (folder / "log").open("a") as log:
        process = psutil.Popen(
            [*TUNER, *map(str, arguments)],
            cwd=folder,
            env=os.environ | variables,
            stdout=log,
            stderr=log,
            process_group=0,
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            process.terminate()
            process.wait(60)


def wait_for(found, seconds=150, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (value := found()):
        assert time.monotonic() < deadline, f"{found.__name__} never came true"
        time.sleep(pause)
    return value


def events(folder, kind):
    found = map(as_data, journal.read_events(folder) if journal.exists(folder) else ())
    return [event for event in found if event["event"] == kind]


def titled(driver, *titles):
    """Its descendants whose command lines begin so."""
    found = []
    for process in driver.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [process] * " ".join(process.cmdline()).startswith(titles)
    return found


def assert_all_end(family):
    def alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    def no_process_is_left():
        return not any(map(alive, family))

    wait_for(no_process_is_left, 30)


def put_toys_in(folder):
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(__file__).with_name("toys.py"), folder)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Cluster:
    """Its nodes start in an empty folder, so they find no code of the user's by luck."""

    def __init__(self, folder, dashboard=False, **head):
        folder.mkdir()
        self.home, self._nodes = folder, 0
        with (folder / "log").open("w") as log:
            self._process = psutil.Popen(
                [sys.executable, "-c", CLUSTER],
                cwd=folder,
                env=os.environ | {"TUNER_HOME": str(folder)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        where = {"dashboard_host": "127.0.0.1", "dashboard_port": free_port()}
        self.add(include_dashboard=dashboard, **where, **head)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        family = self._process.children(recursive=True)
        self._process.communicate(timeout=120)
        assert_all_end(family)

    def add(self, env=(), **options):
        """Nodes are numbered from 0, the head, and each has its number in `TOY_NODE`."""
        own = {"TOY_NODE": str(self._nodes), **dict(env)}
        options |= {"dashboard_agent_listen_port": free_port(), "env_vars": own}
        self.address, dashboard = self._ask(options)
        self.dashboard, self._nodes = f"http://{dashboard}", self._nodes + 1

    def kill(self, number):
        self._ask(number)

    def _ask(self, request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        assert select.select([self._process.stdout], [], [], 180)[0], "the cluster does not answer"
        return json.loads(self._process.stdout.readline())
