"""Studies on a standing Ray cluster of several nodes."""

import os
import re
import secrets
import subprocess
import sys

import pytest

from paced import (
    after_a_new_checkpoint,
    make_project,
    sets,
)
from processes import Cluster, answer, events, tuner, wait_for
from tuner.results.reader import read_record

pytestmark = pytest.mark.xdist_group("ray")

# Each process finds another folder at that path, as each machine would at /tmp.
PREFLIGHT = """
import sys
from tuner.executors.ray.connection import connect
with connect(sys.argv[1]):
    from tuner.executors.ray.preflight import Node, Preflight
    Preflight(Node(1, 0, 1), "/proc/self/cwd", print).check_first_nodes(storage_is_required=True)
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(16))
        folder = tmp_path_factory.mktemp("cluster") / "home"
        with Cluster(folder, dashboard=True, num_cpus=0) as cluster:
            cluster.add(num_cpus=2, num_gpus=0)
            yield cluster


def test_a_study_is_submitted_stopped_resumed_and_exported(cluster, tmp_path, cli, monkeypatch):
    project, there = make_project(tmp_path / "project"), ("--address", cluster.dashboard)
    job = answer(project, "submit", "study.yaml", *there, *sets(trials=2, steps=3000))
    folder = cluster.home / job["folder"]
    assert not (project / job["folder"]).exists()
    after_a_new_checkpoint(folder)
    stopped = answer(project, "stop", job["folder"], *there)
    assert (stopped["state"], stopped["trials"][0]["state"]) == ("interrupted", "paused")
    assert answer(project, "resume", job["folder"], *there)["job"] != job["job"]
    wait_for(lambda: read_record(folder).state == "finished")
    assert any(event["steps"] for event in events(folder, "restored"))
    best = answer(project, "status", job["folder"], *there)["best"]
    assert tuner(project, "export", job["folder"], *there, "-o", "best.yaml").returncode == 0
    monkeypatch.chdir(project)
    assert (
        cli("train", "best.yaml", *sets(env__kwargs__pause=0), "--json").json["score"]
        == (best["score"])
    )
    missing = tuner(project, "status", "runs/none", *there)
    assert (missing.returncode, "holds no study" in missing.stderr) == (2, True)


@pytest.mark.parametrize("token", [None, "wrong"])
def test_a_request_without_the_token_is_refused(cluster, tmp_path, token):
    others = {k: v for k, v in os.environ.items() if not k.startswith("RAY_AUTH")}
    env = others | ({"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token} if token else {})
    command = ("submit", "cartpole", "--address", cluster.dashboard, "--out", "refused")
    outcome = tuner(tmp_path, *command, env=env)
    assert (outcome.returncode, "RAY_AUTH_TOKEN" in outcome.stderr) == (2, True), outcome.stderr
    assert not (cluster.home / "refused").exists()


def test_resources_that_no_node_has_are_refused_at_the_start(cluster, tmp_path):
    run = ("run", "cartpole", "--out=out", "--address", cluster.address)
    outcome = tuner(tmp_path, *run, *sets(resources__gpu=8))
    assert (outcome.returncode, "no node has more than" in outcome.stderr) == (2, True)
    assert not (tmp_path / "out").exists()


def test_a_node_that_cannot_reach_the_storage_is_named(cluster, tmp_path):
    command = [sys.executable, "-c", PREFLIGHT, cluster.address]
    outcome = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert re.search(r"InputError: storage: the node .* cannot reach", outcome.stderr)
