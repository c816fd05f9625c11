"""Clusters whose nodes differ in their GPUs, their versions and what they can see."""

import os
import re
from collections import defaultdict

import pytest

from paced import after_a_new_checkpoint, make_project, sets, steps_in
from paths import ROOT
from processes import Cluster, events, started, tuner, wait_for
from simulated_cuda import NAME
from tuner.results.reader import read_record

pytestmark = pytest.mark.drill
BLIND = """
import os, pathlib, sys
def refuse(event, arguments):
    if event in ("open", "os.mkdir", "stat") and str(arguments[0]).startswith({folder!r}):
        raise FileNotFoundError(2, "No such file or directory")
sys.addaudithook(refuse)
pathlib.Path.stat = lambda path, **how: refuse("stat", [path]) or os.stat(path, **how)
"""
# Gives each worker of a node a simulated GPU, in the thread that runs its tasks.
WITH_A_GPU = """
import sys
simulation = []
def when_pytorch_is_imported(event, arguments):
    if event == "import" and arguments[0] == "torch" and not simulation:
        simulation.append(sys.path.append({support!r}))
        from simulated_cuda import simulated_cuda
        simulation.append(simulated_cuda())
        simulation[-1].__enter__()
if any(word.endswith("default_worker.py") for word in sys.orig_argv):
    sys.addaudithook(when_pytorch_is_imported)
"""
SEES_CARDS = """
import os, toys
class Env(toys.Constant):
    def step(self, action):
        self.reward = float(os.getenv("CUDA_VISIBLE_DEVICES") != "")
        return super().step(action)
"""


def with_a_gpu(folder):
    (site := folder / "with a GPU").mkdir(exist_ok=True)
    (site / "sitecustomize.py").write_text(WITH_A_GPU.format(support=str(ROOT / "tests/support")))
    return {"PYTHONPATH": os.pathsep.join([str(site), os.getenv("PYTHONPATH", "")])}


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path / "head", num_cpus=2, num_gpus=0) as cluster:
        yield cluster


def test_nodes_get_trials_by_their_gpus_and_the_files_that_were_sent(cluster, tmp_path):
    def workers():
        found = defaultdict(set)
        for step in steps_in(diary):
            found[step.node].add(step.process)
        return {node: len(processes) for node, processes in found.items()}

    cluster.add(num_cpus=4, num_gpus=1, env=with_a_gpu(tmp_path))
    cluster.add(num_cpus=1, num_gpus=2, env=with_a_gpu(tmp_path))
    cluster.add(num_cpus=2, num_gpus=1, env={"CUDA_VISIBLE_DEVICES": "99"})  # counted, and unusable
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
    assert (len(trials), workers()) == (3, {"1": 2, "2": 1})
    assert all(trial.score > 0 for trial in trials)
    assert {event["device"] for event in events(project / "out", "report")} == {NAME}
    assert not events(project / "out", "lost")
    assert "No trial uses the GPUs of the node" in (project / "log").read_text()


def test_a_card_that_pytorch_cannot_use_is_refused_or_left_out_and_hidden(tmp_path):
    project = make_project(tmp_path / "project")
    (project / "sees_cards.py").write_text(SEES_CARDS)
    with Cluster(tmp_path / "head", num_cpus=0, num_gpus=0) as cluster:
        cluster.add(num_cpus=1, num_gpus=1, env={"CUDA_VISIBLE_DEVICES": "99"})
        run = ("run", "study.yaml", "--out=out", "--address", cluster.address)
        run += (*sets(trials=1, steps=20, env="sees_cards:Env", params__learning_starts=10),)
        refused = tuner(project, *run, *sets(resources__gpu=0.5))
        assert (refused.returncode, "cannot use the GPUs of" in refused.stderr) == (2, True)
        said = tuner(project, *run).stdout
    assert ("with 1 CPU each" in said, "No trial uses the GPUs" in said) == (True, True)
    last = events(project / "out", "report")[-1]
    assert (last["device"], last["metrics"]["score"]) == ("cpu", 0)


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
