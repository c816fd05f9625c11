"""What `submit` and a driver send to a cluster, and what a study's folder keeps. No Ray runs."""

# ruff: noqa: F811

import os
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from projects import EDITS, SIMULATOR, project, stopped, tuner  # noqa: F401
from trainables.worker.workplace import FILES
from tuner.app import submit
from tuner.executors.ray import workspace
from tuner.launchers.ray_jobs import Submitted
from tuner.results.credentials import is_credential
from tuner.results.reader import read_record

PRIVATE_KEY = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nabc"
SECRETS = {
    "credentials.json": "{}",
    "id_rsa.pem": "x",
    "deploy": PRIVATE_KEY,
    "mine/token.txt": "x",
    "mine/settings.yaml": "password: hunter22",
    "data/gcp.json": '{"private_key": "abcdefgh"}',
    "upload.py": "API_KEY = 'abcdefgh'",
}


def contents(packed):
    with zipfile.ZipFile(packed) as archive:
        names = (n for n in archive.namelist() if n.startswith(f"{FILES}/") and n[-1] != "/")
        return {name.removeprefix(f"{FILES}/"): archive.read(name) for name in names}


@pytest.fixture
def send(tuner, monkeypatch):
    sent = SimpleNamespace()

    def launch(folder, command, packed):
        sent.files, sent.bytes = contents(packed), packed.stat().st_size
        return Submitted("job", folder, "address", "")

    def send(*options):
        outcome = tuner("submit", "study.yaml", *options)
        assert outcome.status == 0, outcome.err
        sent.said = outcome.out
        return sent

    monkeypatch.setattr(submit, "RayJobs", lambda address: SimpleNamespace(launch=launch))
    return send


@pytest.fixture
def littered(project, write):
    for name, text in SECRETS.items():
        write(text, f"project/{name}")
    write("scratch/\n", "project/.gitignore")
    write("private", "project/scratch/diary.txt")
    write("private", "elsewhere/diary.txt")
    Path("shortcut").symlink_to(project.parent / "elsewhere")
    Path("mine/diary.txt").symlink_to(project.parent / "elsewhere/diary.txt")


def test_no_key_ignored_file_or_link_is_sent_and_the_rest_is_listed(littered, send):
    sent = send()
    assert not sent.files.keys() & SECRETS.keys()
    assert b"private" not in sent.files.values()
    assert sent.files.keys() >= {*EDITS, "mine/meshes/cart.stl"}
    assert all(name in sent.said for name in sent.files)
    assert "Not sent" in sent.said


def test_a_key_is_sent_if_the_study_names_it_and_is_never_kept(littered, send, stopped):
    named = ("--set=env.kwargs.key=id_rsa.pem", "--set=env.kwargs.folder=data")
    assert send(*named).files.keys() & SECRETS.keys() == {"id_rsa.pem"}
    Path("mine/sim.py").write_text(SIMULATOR + "open('credentials.json'); open('deploy')")
    assert not send().files.keys() & SECRETS.keys()
    stopped(*named)
    (copy,) = Path("out").glob("code-*")
    assert not [name for name in (*SECRETS, "mine/diary.txt") if (copy / name).exists()]


def test_ignored_and_hidden_data_that_the_code_reads_is_sent(send, write):
    write("*.csv\ndata/\n*.bin", "project/.gitignore")
    late = ["levels/7.csv", "map_3.bin", ".calibration"]
    for name in (*late, "unread.bin"):
        write("1", f"project/{name}")
    reads = 'def late(n): return open(f"levels/{n}.csv"), open("map_%d.bin" % n)'
    Path("mine/sim.py").write_text(f"{SIMULATOR}\n{reads}\nopen('.' + 'calibration')")
    sent = send().files.keys()
    assert (sent >= {*late, "data/ore.txt"}, "unread.bin" in sent) == (True, False)


def test_a_label_in_the_source_sends_no_ignored_file(send, write):
    write("my_diary.txt\nletters/", "project/.gitignore")
    for name in ("my_diary.txt", "letters/first.txt"):
        write("private", f"project/{name}")
    labels = 'def label(a, b): return f"{a}_{b}", f"{a:.1f}s"'
    Path("mine/sim.py").write_text(f"{SIMULATOR}\n{labels}")
    assert b"private" not in send().files.values()


def test_a_job_stays_within_what_the_dashboard_takes(send):
    from ray._private import ray_constants
    from ray._private.runtime_env.packaging import GCS_STORAGE_MAX_SIZE

    Path("video.raw").touch()
    os.truncate("video.raw", ray_constants.DASHBOARD_CLIENT_MAX_SIZE - 1000)
    sent = send()
    assert ("video.raw" in sent.files, "data/ore.txt" in sent.files) == (False, True)
    assert "not sent: video.raw" in send("--set=env.kwargs.film=video.raw").said
    assert workspace.MAX_BYTES_FOR_A_DRIVER < GCS_STORAGE_MAX_SIZE


def test_a_resumed_study_sends_what_it_stored(stopped, tmp_path):
    stopped()
    Path("data/ore.txt").write_text("5")
    Path("seam.txt").unlink()
    sent = contents(workspace.Workspace.of(read_record(Path("out"))).pack(tmp_path, print))
    assert (sent["data/ore.txt"], sent["seam.txt"]) == (b"100", b"1000")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("secret_level.txt", "###"),
        ("red_token.png", "PNG"),
        ("secrets.npy", "NUMPY"),
        ("tokens.txt", "password\nkey"),
        ("key_door.map", "key: 3"),
        ("game.json", '{"secret": "behind the wall", "token": 4}'),
        ("settings.yaml", "password: null\napi_key: ${KEY}"),
        ("client.py", "password = os.environ['PASSWORD']"),
    ],
)
def test_data_that_only_sounds_secret_is_no_credential(write, name, text):
    assert not is_credential(write(text, name))
