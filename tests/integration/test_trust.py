"""Code and pickles from a folder that this user did not write run only after they agree."""

# ruff: noqa: F811

import contextlib
import io
import json
import shutil
import sys
import time
from pathlib import Path

import pytest

from paths import DATA
from projects import PAID, STUDY, journal_data, project, rewrite, stopped, tuner  # noqa: F401
from trainables.envs.building import lookup
from tuner import load_policy
from tuner.core.errors import InputError
from tuner.results import migrations, trust
from tuner.results.events import Resolved
from tuner.results.recorder import Recorder
from tuner.results.version import digest

TRAINER = """
import os, pickle
from pathlib import Path


class Digger:
    def __init__(self, task):
        self.env = task.make_env()
        self.env.reset()

    def advance(self, steps):
        for _ in range(steps):
            if self.env.step(0)[2]:
                self.env.reset()

    def act(self, observation):
        return 0

    def save(self, folder):
        (folder / "model.pickle").write_bytes(pickle.dumps(os.urandom(8)))

    def load(self, folder):
        Path(os.environ["UNPICKLED"]).touch()
"""
OWN = "algorithm: digger:Digger\nenv: mine.sim:Mine\nsteps: 200\n"


@pytest.fixture
def as_another_user(monkeypatch, tmp_path):
    @contextlib.contextmanager
    def switch():
        with monkeypatch.context() as patch:
            patch.setenv("XDG_STATE_HOME", str(tmp_path / "their-state"))
            yield

    return switch


@pytest.fixture
def unpickled(project, write, monkeypatch):
    write(TRAINER, "project/digger.py")
    write(OWN, "project/study.yaml")
    monkeypatch.setenv("UNPICKLED", str(project / "unpickled"))
    return project / "unpickled"


def is_refused(outcome):
    return outcome.status == 2 and "--trust" in outcome.err


def test_every_command_that_would_run_a_strangers_code_waits_for_consent(
    tuner, stopped, as_another_user, project, monkeypatch
):
    with as_another_user():
        stopped()
        tuner("train", "study.yaml", "--out=done")
    for name in ("out", "done"):
        shutil.move(name, project.parent / name)
    monkeypatch.chdir(project.parent)
    shutil.rmtree(project)
    assert tuner("export", "done", "-o", "best.yaml").status == 0
    for command in (
        ["resume", "out"],
        ["resume", "out", "--new-code"],
        ["confirm", "done"],
        ["eval", "done"],
        ["collect", "done", "-o", "data.npz"],
        ["export", "done", "-o", "policy.onnx"],
        *([name, "best.yaml"] for name in ("train", "check", "plan", "run")),
    ):
        assert is_refused(tuner(*command)), command
        assert "mine" not in sys.modules
    with pytest.raises(InputError, match="trust=True"):
        load_policy("done")
    assert tuner("eval", "done", "--trust", "--json").json["eval_return"] == PAID
    assert is_refused(tuner("eval", "done"))
    with pytest.warns(UserWarning, match="stored copy"):
        assert load_policy("done", trust=True)([0.0]) in (0, 1)


def test_a_terminal_is_asked(tuner, as_another_user, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    with as_another_user():
        tuner("train", "study.yaml", "--out=out")
    for answer, status in (("y\n", 0), ("\n", 2)):
        monkeypatch.setattr(sys, "stdin", Terminal(answer))
        monkeypatch.setattr(sys, "stderr", screen := Terminal())
        assert (tuner("eval", "out").status, screen.getvalue().count("[y/N]")) == (status, 1)


def test_ones_own_folder_is_trusted_when_copied_but_not_when_added_to(tuner):
    def copy(name):
        return shutil.copytree("out", Path("sub", name))

    tuner("train", "study.yaml", "--out=out")
    rewrite(folder := copy("same"), journal_data(folder))
    assert tuner("eval", folder).status == 0
    for name, old, new in (
        ("name", "mine.sim:Mine", "mine.sim:Path"),
        ("wrapper", '"wrappers": []', '"wrappers": ["builtins.print"]'),
        ("import_path", '"import_path": [', '"import_path": ["trials", '),
    ):
        rewrite(copy(name), json.loads(json.dumps(journal_data("out")).replace(old, new)))
    next(copy("code").glob("code-*/mine/sim.py")).write_text("print('theirs')")
    (copy("module") / "mine.py").write_text("print('theirs')")
    for name in ("name", "wrapper", "import_path", "code", "module"):
        assert is_refused(tuner("eval", f"sub/{name}")), name


def test_a_strangers_pickles_are_not_loaded_even_by_ones_own_trainer(
    tuner, unpickled, as_another_user, write
):
    with as_another_user():
        tuner("train", "study.yaml", "--out=theirs")
    tuner("train", "study.yaml", "--out=ours")
    weights = "trials/0000/weights.safetensors"
    shutil.copy(f"theirs/{weights}", "bare.safetensors")
    write(STUDY.replace(", kwargs: {ore: data/ore.txt}", ""), "project/dqn.yaml")
    assert is_refused(tuner("train", "dqn.yaml", "--set=prefill={expert: theirs}"))
    for source in ("theirs", "bare.safetensors"):
        assert is_refused(tuner("train", "study.yaml", f"--set=start_from={source}"))
    shutil.copy(f"theirs/{weights}", shutil.copytree("ours", Path("swapped")) / weights)
    assert is_refused(tuner("eval", "swapped"))
    assert not unpickled.exists()
    assert tuner("train", "study.yaml", "--set=start_from=ours").status == 0
    assert unpickled.exists()


def test_a_checkpoint_that_was_swapped_is_not_loaded(tuner, unpickled, stopped):
    stopped()
    shutil.move("out", "first")
    stopped()
    shutil.copytree("out", "swapped")
    for path in Path("swapped").glob("checkpoints-*/*/state-*"):
        shutil.copy(next(Path("first").glob("checkpoints-*/*/state-*")), path)
    assert (is_refused(tuner("resume", "swapped")), unpickled.exists()) == (True, False)
    assert tuner("resume", shutil.move("out", "moved")).status == 0


def test_an_older_folder_is_trusted_only_where_and_when_it_was_written(
    tuner, as_another_user, monkeypatch
):
    def as_format_3(folder, age):
        events = journal_data(folder)
        events[0]["format"] = 3
        kept = (one | {"time": time.time() - age} for one in events if one["event"] != "code")
        lines = (json.dumps({k: v for k, v in one.items() if k != "seq"}) + "\n" for one in kept)
        Path(folder, "journal.jsonl").write_text("".join(lines))

    with as_another_user():
        tuner("train", "study.yaml", "--out=out")
    as_format_3("out", age=60)  # as if it had just been unpacked
    assert is_refused(tuner("eval", "out"))
    as_format_3("out", age=0)
    monkeypatch.setattr(migrations, "MAX_SECONDS_TO_WRITE", 30)
    assert is_refused(tuner("eval", shutil.copytree("out", "copy")))
    assert tuner("eval", "out").status == 0
    assert tuner("eval", shutil.move("out", "moved")).status == 0


def test_a_folder_that_names_no_code_can_neither_plant_files_nor_bring_modules(cli, write):
    folder = shutil.copytree(DATA / "format_3", Path("theirs"))
    events = journal_data(folder)
    events[0]["format"] = 4
    file = {"sha256": digest(write("print('theirs')", "theirs/payload")), "read": True}
    files = {"theirs/payload": file | {"copy": "../../planted.py"}}
    code = {"event": "code", "time": events[-1]["time"], "files": files}
    rewrite(folder, [*events, code | {"roots": {".": "."}}])
    assert is_refused(cli("resume", folder))
    rewrite(folder, [*events, code])
    assert (cli("resume", folder).status, Path("planted.py").exists()) == (0, False)


def test_a_library_that_an_id_implies_is_not_looked_for_in_a_folder(cli, write, monkeypatch):
    monkeypatch.setattr(lookup, "registrar", lambda name: "grids")
    write("open('sprung', 'w')", "theirs/grids.py")
    write("algorithm: dqn\nenv: Grids-v0\nsteps: 10", "theirs/study.yaml")
    assert (cli("check", "theirs/study.yaml").status, Path("sprung").exists()) == (2, False)


def test_a_strangers_study_that_names_no_code_needs_no_consent(cli):
    assert cli("eval", DATA / "format_2", "--episodes=1").status == 0


def test_ones_own_trial_that_a_worker_resolved_needs_no_consent(tuner, unpickled):
    tuner("train", "study.yaml", "--out=out")
    with contextlib.closing(Recorder.take(Path("out"))) as recorder:
        (trial,) = recorder.record.trials
        recorder.write(Resolved(trial.key, trial.config | {"params": {"depth": 3}}))
        trust.require(recorder.record)
