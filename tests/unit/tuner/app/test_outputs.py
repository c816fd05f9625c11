"""Files that users name: written atomically, backed up, and never a study's own."""

import os
import shutil
import time
from pathlib import Path

import pytest

from paths import DATA
from tuner.app.outputs import write_output
from tuner.core.errors import InputError


@pytest.fixture
def studies(tmp_path):
    for name in ("s", "other"):
        shutil.copytree(DATA / "format_1", tmp_path / name)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def backups():
    return [path.read_text() for path in sorted(Path().rglob("*.bak"))]


@pytest.mark.parametrize(
    "command", ["export s", "schema", "report s --format md", "init --env CartPole-v1"]
)
def test_no_command_writes_a_studys_own_file(cli, studies, command):
    before = contents()
    refused = cli(*command.split(), "-o", "s/best.yaml")
    assert (refused.status, "its own files" in refused.err, contents()) == (2, True, before)


def test_a_studys_own_files_are_known_by_any_path(studies, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("link.yaml").symlink_to("other/journal.jsonl")
    Path("door").symlink_to("other", target_is_directory=True)
    Path("elsewhere").mkdir()
    Path("other/confirmation").symlink_to("../elsewhere", target_is_directory=True)
    before = contents()
    for name in (
        "s/journal.jsonl",
        "s/best.yaml",
        "other/study.yaml",
        "link.yaml",
        "door/trials/0007/config.yaml",
        "elsewhere/../s/journal.jsonl",
        "other/confirmation/0000/config.yaml",
        "disk/checkpoints-0123abcd/trial-3/state",
    ):
        with pytest.raises(InputError, match="its own files"):
            write_output(Path(name), "text")
    assert contents() == before


def test_a_hard_link_does_not_lead_into_a_study(cli, studies):
    journal = Path("other/journal.jsonl").read_text()
    os.link("other/journal.jsonl", "best.yaml")
    assert cli("export", "s", "-o", "best.yaml").status == 0
    assert Path("other/journal.jsonl").read_text() == journal


@pytest.mark.parametrize(
    "command",
    [
        "export s -o a.yaml",
        "export s --format sb3 -o a.yml",
        "export s -o a.json",
        "report s -o a.tex",
        "report s -o a.html",
        "schema -o a.json",
    ],
)
def test_each_edit_by_hand_is_kept_and_nothing_else_is(cli, studies, command):
    path, edited = Path(command.split()[-1]), []
    for note in ("mine", "mine too"):
        for _ in range(2):
            assert cli(*command.split()).status == 0
        edited.append(path.read_text() + note)
        path.write_text(edited[-1])
    path.chmod(0o600)
    assert f"{path}.2.bak" in cli(*command.split()).err
    assert backups() == edited
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_page_of_another_moment_needs_no_backup(cli, studies):
    assert cli("report", "s", "-o", "a.html").status == 0
    assert cli("report", "s", "other", "-o", "a.html").status == 0
    assert backups() == []


def test_a_failed_write_leaves_the_old_file_alone(cli, studies, write, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    write("mine", "a.yaml")
    before = contents()
    monkeypatch.setattr(os, "fsync", full)
    for name in ("a.yaml", "new.yaml"):
        assert "No space left" in cli("export", "s", "-o", name).err
    assert contents() == before


@pytest.mark.parametrize("command", ["export s", "report s --format csv"])
def test_standard_output_and_pipes_are_written_to(cli, studies, command):
    printed = cli(*command.split()).out
    assert cli(*command.split(), "-o", "/dev/stdout").out == printed
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), newline="") as reader:
        assert cli(*command.split(), "-o", "pipe").status == 0
        assert reader.read() == printed
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize("name", ["a.html", "a.csv"])
def test_watching_keeps_one_backup(cli, new_study, write, monkeypatch, name):
    import scripted

    controller, turns = new_study("trials=3"), iter(range(3))

    def train_a_trial(_):
        key = controller.next_job().run
        controller.on_started(key)
        controller.receive(key, scripted.report(1000, float(key), last=True))
        if next(turns) == 2:
            controller.finish()

    write("mine", name)
    monkeypatch.setattr(time, "sleep", train_a_trial)
    assert cli("report", controller.record.folder, "--watch", "-o", name).status == 0
    assert backups() == ["mine"]
