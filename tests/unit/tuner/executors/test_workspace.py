"""What is sent to a cluster, and how a worker finds it. No Ray runs here."""

import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from trainables.worker import workplace
from trainables.worker.job import Workplace
from tuner.executors.ray import workspace

FILES = [
    "data/prices.csv",
    "elsewhere/other.csv",
    "project/sim/world.py",
    "project/maps/one.txt",
    "project/.env",
    "project/venv/pyvenv.cfg",
    "project/runs/old/journal.jsonl",
]
STUDY = {"env": {"id": "world:World", "kwargs": {"prices": "../data/prices.csv"}}}


@pytest.fixture
def pack(write, tmp_path):
    def pack():
        project, said = tmp_path / "home/project", []
        packed = workspace.Workspace(project, [project / "sim"], STUDY).pack(tmp_path, said.append)
        with zipfile.ZipFile(packed) as archive:
            archive.extractall(tmp_path / "node")
        sent = tmp_path / "node" / workplace.FILES
        return {str(p.relative_to(sent)) for p in sent.rglob("*") if p.is_file()}, said

    for name in FILES:
        write(name, f"home/{name}")
    return pack


def test_code_and_data_are_sent_but_no_keys_environments_or_studies(pack):
    assert pack()[0] == {"data/prices.csv", "project/sim/world.py", "project/maps/one.txt"}


def test_from_a_large_folder_only_what_is_named_is_sent(pack, monkeypatch):
    monkeypatch.setattr(workspace, "MAX_FILES", 2)
    sent, said = pack()
    assert (sent, "same path on every node" in said[0]) == ({"data/prices.csv"}, True)


@pytest.fixture
def enter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path / "node"), *sys.path])
    workplace._original_and_copy.cache_clear()
    yield lambda: workplace.enter(Workplace(tmp_path / "home/project", []))
    workplace._original_and_copy.cache_clear()


def test_a_worker_keeps_its_files_when_ray_unpacks_them_again(pack, enter, tmp_path):
    pack()
    shutil.rmtree(tmp_path / "home")
    (evicted := tmp_path / f"older{workplace.HELD}").mkdir()
    enter()
    shutil.rmtree(tmp_path / "node")
    assert Path("maps/one.txt").read_text() == "project/maps/one.txt"
    assert not evicted.exists()


@pytest.mark.parametrize("shared", [True, False])
def test_relative_paths_work_on_a_worker(pack, enter, tmp_path, shared):
    pack()
    if not shared:
        shutil.rmtree(tmp_path / "home")
    enter()
    assert Path("../data/prices.csv").read_text() == "data/prices.csv"
    assert Path("../elsewhere").exists() == shared
