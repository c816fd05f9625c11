"""Real processes that are stopped and killed."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import psutil
import pytest

from paced import QUICK, after_a_new_checkpoint, assert_equals_an_undisturbed_training, make_project
from paths import DATA
from processes import (
    TUNER,
    answer,
    assert_all_end,
    events,
    put_toys_in,
    started,
    titled,
    tuner,
    wait_for,
)
from tuner.results.reader import read_record

FILES = ("episodes.csv", "weights.safetensors")


@pytest.fixture
def project(tmp_path):
    return make_project(tmp_path / "project")


@pytest.mark.xdist_group("ray")
def test_a_search_outlives_kills_and_a_move_on_either_executor_with_the_same_results(
    project, tmp_path, cli, monkeypatch
):
    out, study = project / "out", ("run", "study.yaml", "--set=trials=5")
    without_ray = tmp_path / "without_ray"
    without_ray.mkdir()
    (without_ray / "ray.py").write_text("raise ImportError('Ray is not installed')")
    path = os.pathsep.join([str(without_ray), os.getenv("PYTHONPATH", "")])
    with started(project, *study, "--local", "--out=out", PYTHONPATH=path) as driver:
        after_a_new_checkpoint(out)
        assert "still running" in cli("resume", out).err
        driver.kill()

    with started(tmp_path, "resume", out) as driver:  # from another folder
        after_a_new_checkpoint(out)
        family = driver.children(recursive=True)
        driver.kill()
    assert_all_end(family)
    assert read_record(out).state == "interrupted"
    assert "resumes from its checkpoint at step" in (tmp_path / "log").read_text()

    shutil.copytree(project, tmp_path / "twin", ignore=shutil.ignore_patterns("out"))
    moved = out.rename(tmp_path / "moved")  # away from the code, of which it has a copy
    shutil.copytree(project / "data", tmp_path / "data")
    shutil.rmtree(project)
    with started(tmp_path, "resume", moved) as driver:

        def a_worker_has_saved():
            record = read_record(moved)
            ids = [t.id for t in record.trials if t.state == "running" and 0 < t.saved_steps < 900]
            return titled(driver, *(f"ray::trial {number} " for number in ids))

        wait_for(a_worker_has_saved)[0].kill()
        *_, lost = wait_for(lambda: events(moved, "lost"))
        assert "The actor" in lost["cause"]

        def the_lost_trial_is_restored():
            since = [one for one in events(moved, "restored") if one["seq"] > lost["seq"]]
            return any(one["trial"] == lost["trial"] for one in since)

        wait_for(the_lost_trial_is_restored)
        after_a_new_checkpoint(moved)
        for process in (family := [driver, *driver.children(recursive=True)]):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.terminate()  # as SLURM and systemd do
        assert driver.wait(60) == 143, (tmp_path / "log").read_text()
    assert_all_end(family)
    assert read_record(moved).trials[lost["trial"]].restorations[-1]["steps"] > 0

    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    assert cli("resume", moved, "--local", "--json").json["state"] == "finished"
    assert not list(moved.glob("checkpoints*"))
    monkeypatch.chdir(tmp_path / "twin")
    cli(*study, *QUICK, "--local", "--out=out")
    assert results(moved) == results(tmp_path / "twin/out")


def results(folder):
    return [
        (t.searched, t.seeds, t.state, t.curve, [(own / name).read_bytes() for name in FILES])
        for t in read_record(folder).trials
        for own in [folder / f"trials/{t.id:04d}"]
    ]


def test_train_goes_on_in_its_folder_however_it_was_stopped(project, cli, monkeypatch):
    out, command = project / "out", ("train", "study.yaml", "--out", "out", "--set", "steps=2000")
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # nohup would pass on its own; `cli` puts it back
    for how, status in (("SIGINT", 130), ("SIGHUP", 129), ("stop", 143)):
        with started(project, *command) as process:
            after_a_new_checkpoint(out)
            if how == "stop":
                assert cli("stop", out, "--json").json["state"] == "interrupted"
            else:
                process.send_signal(signal.Signals[how])
            assert process.wait(30) == status
        (trial,) = read_record(out).trials
        assert trial.saved_steps >= trial.steps
    monkeypatch.chdir(project)
    assert "with other seed" in cli(*command, "--seed", 1).err
    finished = cli("resume", out, "--json").json
    assert (finished["steps"], len(read_record(out).trials[0].restorations)) == (2000, 3)
    assert cli(*command, "--json").json["runs"] == finished["runs"]
    assert_equals_an_undisturbed_training(cli, out, 0)


def test_train_outlives_its_reader_and_goes_on_after_an_exception(project, cli, monkeypatch):
    out, command = project / "out", [*TUNER, "train", "study.yaml", "--out=out"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE) as process:
        process.stdout.close()
        after_a_new_checkpoint(out)
        (project / "broken").touch()
        assert process.wait(30) == 1
    assert "the simulator is gone" in read_record(out).reason
    (project / "broken").unlink()
    monkeypatch.chdir(project)
    assert cli("resume", out, "--json").json["state"] == "completed"
    assert read_record(out).trials[0].restorations[0]["steps"] > 0
    assert_equals_an_undisturbed_training(cli, out, 0)


def test_a_worker_whose_simulator_will_not_close_ends_itself(monkeypatch):
    from trainables.worker import tune

    ended = threading.Event()
    monkeypatch.setattr(tune, "SECONDS_TO_CLOSE", 0.01)
    monkeypatch.setattr(os, "_exit", lambda _: ended.set())
    trial = SimpleNamespace(close=lambda: ended.wait(30), had_gpu_fault=False)
    tune.Worker.cleanup(
        SimpleNamespace(_runner=trial, _over=threading.Event(), _collect_garbage=list)
    )
    assert ended.is_set()


def test_a_second_signal_ends_a_training_that_hangs(write, tmp_path):
    env = "{id: 'toys:Scripted', kwargs: {fault: hang}, copies: many}"
    write(f"algorithm: dqn\nsteps: 200\nenv: {env}")
    put_toys_in(tmp_path)
    with started(tmp_path, "train", "study.yaml", "--out", "out") as process:
        wait_for(lambda: len(events(tmp_path / "out", "report")) == 2)
        process.send_signal(signal.SIGINT)
        with pytest.raises(psutil.TimeoutExpired):
            process.wait(1.5)
        process.send_signal(signal.SIGINT)
        assert process.wait(10) == 130
    assert read_record(tmp_path / "out").state == "interrupted"


def test_a_folder_that_cannot_grow_stops_the_training_and_loses_nothing(project, cli, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(project.parent))  # the shared one is over the limit
    command = ("train", "study.yaml", "--out", "out", *QUICK)
    outcome = tuner(project, *command, under=("sh", "-c", 'ulimit -f 26; exec "$@"', "sh"))
    assert (outcome.returncode, "Traceback" in outcome.stderr) == (1, False)
    assert "All that was recorded is kept" in outcome.stderr
    assert read_record(project / "out").trials[0].steps > 0
    monkeypatch.chdir(project)
    assert cli(*command, "--json").json["state"] == "completed"
    assert_equals_an_undisturbed_training(cli, project / "out", 0)


def test_a_folder_of_format_3_goes_on_from_its_checkpoint(tmp_path, cli):
    folder = shutil.copytree(DATA / "format_3", tmp_path / "old")
    (before,) = read_record(folder).trials
    assert cli("resume", folder, "--json").json["state"] == "completed"
    (after,) = read_record(folder).trials
    assert after.restorations == ({"steps": before.saved_steps, "restarted": 0, "problem": None},)
    assert after.curve[: len(before.curve)] == before.curve


def test_a_study_that_names_no_module_runs_no_code_from_its_folder(tmp_path):
    theirs = shutil.copytree(DATA / "format_3", tmp_path / "theirs")
    command = [sys.executable, "-X", "importtime", "-m", "tuner"]
    sought = subprocess.run(
        [*command, "train", "theirs/study.yaml", "--set", "steps=50"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    names = {
        line.rpartition("|")[2].strip().partition(".")[0] for line in sought.stderr.splitlines()
    }
    for name in filter(str.isidentifier, names):  # whatever was imported, or only tried
        (theirs / f"{name}.py").write_text(f"open({str(tmp_path / 'sprung')!r}, 'w')")
    assert answer(tmp_path, "train", "theirs/study.yaml", "--set", "steps=50")["steps"] == 50
    assert answer(tmp_path, "resume", "theirs")["state"] == "completed"
    assert not (tmp_path / "sprung").exists()
