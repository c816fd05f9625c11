"""`train`, and the commands that read a study's folder."""

import json
import shutil
import signal
import subprocess
import sys
import zipfile
from itertools import takewhile
from pathlib import Path

import pytest
import safetensors.numpy

from paths import ROOT
from trained_once import train_once

STUDY = {"algorithm": "dqn", "env": "CartPole-v1", "steps": 400, "seed": 7, "seeds": 2}
STUDY["params"] = {"learning_rate": {"loguniform": [1e-3, 1e-2]}, "adam_eps": 1e-5, "net_arch": [8]}
STUDY["baseline"] = {"learning_rate": 0.002}
OWN_ENV = """
from toys import Constant

class Chatty(Constant):
    def __init__(self, option=None):
        print("a word from the simulator")
        super().__init__(reward=len(str(option)))
"""


@pytest.fixture
def trained(cli):
    return train_once(cli, STUDY)


def imported(log):
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_train_reports_each_seed(trained):
    assert trained["steps"] == 400
    assert [run["seed"] for run in trained["runs"]] == [7, 8]
    for run in trained["runs"]:
        returns = run["episode_returns"]
        assert 300 < sum(returns) <= 400
        assert run["last_10_average_returns"] == sum(returns[-10:]) / 10
        assert run["eval_return"] >= 8


def test_status_and_show_report_what_train_did(cli, trained):
    status = cli("status", "out", "--json").json
    (trial,) = status["trials"]
    assert (status["state"], trial["state"], trial["seeds"]) == ("finished", "completed", [7, 8])
    assert (status["best"]["score"], status["best"]["confirmed"]) == (trained["score"], None)
    assert trial["params"]["learning_rate"] == 0.002
    shown = cli("show", "out", 0, "--json").json
    assert shown["runs"][1]["episode_returns"] == trained["runs"][1]["episode_returns"]
    assert safetensors.numpy.load_file(shown["weights"])["q"].shape == (2, 5 * 8 + 9 * 2)
    assert "trained for all of its steps" in cli("show", "out", "best").out
    assert "Winner: trial 0" in cli("status", "out").out
    assert cli("show", "out", 1).status == 2


@pytest.mark.parametrize("name", ["away/best.yaml", "away/best.json"])
def test_an_export_is_complete_and_retrains_exactly(cli, trained, name):
    assert cli("export", "out", "-o", name).status == 0
    assert cli("train", name, "--json").json["runs"] == trained["runs"]
    exported = cli("export", "out", "--format", "json").json
    assert (exported["seed"], exported["compile"], exported["resources"]) == (
        7,
        False,
        {"cpu": 1, "gpu": 0},
    )
    assert (exported["params"]["gamma"], exported["env"]["n_envs"]) == (0.99, 1)
    if name.endswith("json"):
        assert json.loads(Path(name).read_text()) == exported
    else:
        assert "adam_eps: 1.0e-05" in Path(name).read_text()  # PyYAML takes 1e-05 for a string


def test_an_export_finds_code_kept_beside_the_study(cli, write, monkeypatch):
    write(OWN_ENV, "project/own_env.py")
    write("raise ImportError('the wrong one')", "own_env.py")
    monkeypatch.syspath_prepend(Path.cwd())  # as python -m does
    env = "{id: 'own_env:Chatty', kwargs: {option: {value: {uniform: [0, 1]}}}}"
    write(f"algorithm: dqn\nsteps: 20\nenv: {env}", "project/study.yaml")
    path = list(sys.path)
    first = cli("train", "project/study.yaml", "--out", "a/b", "--json").json
    assert first["score"] == 4 * len("{'uniform': [0, 1]}")
    cli("export", "a/b", "-o", "c/d/e/best.yaml")
    for export in ("a/b/best.yaml", "a/b/trials/0000/config.yaml", "c/d/e/best.yaml"):
        monkeypatch.setattr(sys, "path", list(path))
        del sys.modules["own_env"]
        assert cli("train", export, "--json").json["runs"] == first["runs"]
    assert str(Path.cwd()) not in Path("a/b/journal.jsonl").read_text()


def test_a_study_is_never_overwritten(cli, trained):
    before = Path("out/journal.jsonl").read_bytes()
    for command in (["train", "--seed", 3], ["run", "--local"]):
        assert cli(*command, "study.yaml", "--out", "out").status == 2
    assert Path("out/journal.jsonl").read_bytes() == before
    options = ("--set", "steps=60", "--seed", 3, "--json")
    results = [cli("train", "study.yaml", *options).json for _ in range(2)]
    assert results[0]["runs"][0]["seed"] == 3
    folders = [result["folder"] for result in results]
    assert folders == ["runs/study-train", "runs/study-train-2"]


@pytest.mark.parametrize(("fault", "state"), [("raise", "failed"), ("nan_reward", "diverged")])
def test_a_bad_training_exits_with_1_and_leaves_no_winner(cli, write, fault, state):
    write(f"algorithm: dqn\nsteps: 200\nenv: {{id: 'toys:Scripted', kwargs: {{fault: {fault}}}}}")
    assert cli("train", "study.yaml", "--out", "out").status == 1
    status = cli("status", "out", "--json").json
    assert (status["state"], status["trials"][0]["state"], status["best"]) == (
        "failed",
        state,
        None,
    )
    assert ("Traceback" in cli("show", "out", 0).out) == (state == "failed")
    assert cli("export", "out").status == 1


def test_train_stops_at_the_time_limit(cli):
    sets = ("--set", "steps=1e9", "--set", "time_limit=1s", "--set", "compile=false")
    assert cli("train", "cartpole", "--json", *sets).json["steps"] < 1e9


def test_a_journal_cut_off_by_a_crash_still_opens_after_a_move(cli, trained):
    shutil.move("out", "moved")
    journal = Path("moved/journal.jsonl")
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(lines[:13]) + lines[13][:30])
    status = cli("status", "moved", "--json").json
    assert status["state"] == "interrupted"
    assert (status["trials"][0]["state"], status["trials"][0]["steps"]) == ("paused", 200)
    assert status["best"]["provisional"]


def test_folders_that_cannot_be_read_are_refused(cli, trained):
    assert "holds no study" in cli("status", "nowhere").err
    journal = Path("out/journal.jsonl")
    journal.write_text(journal.read_text().replace('"format": 4', '"format": 5'))
    outcome = cli("status", "out")
    assert (outcome.status, "Upgrade" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        (["--help"], "ray torch numpy"),
        (["status", "out"], "ray torch numpy rich.table"),
        (["export", "out"], "ray torch numpy"),
        (["check", "study.yaml"], "ray"),
    ],
)
def test_commands_import_only_what_they_need(trained, arguments, absent):
    command = [sys.executable, "-X", "importtime", "-m", "tuner", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "typer" in imported(log)
    assert not imported(log) & set(absent.split())


def test_ctrl_c_stops_train_with_a_whole_record_and_one_json_document(write, tmp_path):
    write("import atexit, os\natexit.register(os.write, 1, b'goodbye')", "noisy.py")
    write("algorithm: dqn\nenv: noisy:CartPole-v1\nsteps: 1e9\ncompile: false")
    command = [sys.executable, "-X", "importtime", "-m", "tuner", "train", "study.yaml", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        log = "".join(takewhile(lambda line: "steps/s" not in line, process.stderr))
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=60)
    assert process.returncode == 130
    assert (json.loads(out)["state"], json.loads(out)["steps"] >= 5000) == ("paused", True)
    assert "goodbye" in err
    assert imported(log + err) & {"torch", "ray", "hyperopt", "tensorboardX"} == {"torch"}


def test_the_wheel_holds_the_commands_and_the_bundled_studies(tmp_path):
    root, source = ROOT, tmp_path / "source"
    for package in ("tuner", "trainables", "search_spaces"):
        shutil.copytree(root / package, source / package)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(root / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
        (entry_points,) = (wheel.read(n) for n in names if n.endswith("entry_points.txt"))
    wanted = [*root.glob("search_spaces/*.yaml"), *root.glob("t[ur]*/**/*.py")]
    for data in (
        "native/kernels/*",
        "study/*/*.yaml",
        "page/assets/*",
        "page/templates/*",
        "py.typed",
    ):
        wanted += root.glob(f"t[ur]*/**/{data}")
    assert {str(path.relative_to(root)) for path in wanted} <= names
    assert b"tuner = tuner.cli:main" in entry_points
