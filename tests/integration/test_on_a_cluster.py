"""Studies on a standing Ray cluster of several nodes."""

import os
import re
import secrets
import subprocess
import sys
from collections import defaultdict

import pytest

from paced import (
    after_a_new_checkpoint,
    make_project,
    sets,
    steps_in,
)
from processes import Cluster, answer, events, started, tuner, wait_for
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
BLIND = """
import os, pathlib, sys
def refuse(event, arguments):
    if event in ("open", "os.mkdir", "stat") and str(arguments[0]).startswith({folder!r}):
        raise FileNotFoundError(2, "No such file or directory")
sys.addaudithook(refuse)
pathlib.Path.stat = lambda path, **how: refuse("stat", [path]) or os.stat(path, **how)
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


def test_nodes_get_trials_by_their_gpus_and_the_files_that_were_sent(
    cluster, tmp_path, cli, monkeypatch
):
    def workers():
        found = defaultdict(set)
        for step in steps_in(diary):
            found[step.node].add(step.process)
        return {node: len(processes) for node, processes in found.items()}

    cluster.add(num_cpus=4, num_gpus=1), cluster.add(num_cpus=1, num_gpus=2)
    project, diary = make_project(tmp_path / "project"), tmp_path / "diary"
    options = sets(trials=9, steps=20_000, resources__gpu=0.5, env__kwargs__diary=diary)
    run = ("run", "study.yaml", "--out=out", "--address", cluster.address)
    with started(project, *run, *options) as driver:
        wait_for(lambda: "Sending" in (project / "log").read_text())
        (project / "data/prize.txt").write_text("-1000")  # what a node has here is not the same
        wait_for(lambda: len({e["trial"] for e in events(project / "out", "report")}) == 3)
        driver.terminate()
        assert driver.wait(60) == 143
    trials = read_record(project / "out").trials
    assert (len(trials), workers()) == (3, {"2": 2, "3": 1})
    assert all(trial.score > 0 for trial in trials)


def test_late_nodes_are_checked_and_one_that_cannot_see_the_folder_still_saves(tmp_path):
    project, site = make_project(tmp_path / "project"), tmp_path / "site"
    site.mkdir()
    (site / "sitecustomize.py").write_text(BLIND.format(folder=str(project / "out")))
    (older := tmp_path / "older/gymnasium-0.1.dist-info").mkdir(parents=True)
    (older / "METADATA").write_text("Name: gymnasium\nVersion: 0.1\n")

    def node(folder):
        path = os.pathsep.join([str(folder), os.getenv("PYTHONPATH", "")])
        return {"num_cpus": 1, "env": {"PYTHONPATH": path}}

    with Cluster(tmp_path / "head", num_cpus=0) as cluster:
        cluster.add(**node(site))
        run = ("run", "study.yaml", "--out=out", "--address", cluster.address)
        with started(project, *run, *sets(trials=1, steps=200_000)) as driver:
            after_a_new_checkpoint(project / "out")
            cluster.add(**node(older.parent))
            assert driver.wait(120) == 1
    said, record = (project / "log").read_text(), read_record(project / "out")
    assert re.search(r"has gymnasium 0\.1, and the driver has 1\.", record.reason)
    assert (record.state, "travel through Ray" in said) == ("interrupted", True)
    (saved,) = project.glob(f"out/checkpoints-*/trial-0/{record.trials[0].checkpoints[-1]}")
    assert saved.stat().st_size > 1000
