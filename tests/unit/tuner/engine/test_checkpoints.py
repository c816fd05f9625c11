"""Checkpoints and weights stay for as long as anything may need them."""

import shutil
import time
from pathlib import Path

import pytest

from scripted import ended, gist, play, report, resumed, saved
from trainables.common.messages import OUT_OF_TIME, Weights
from tuner.core.errors import InputError
from tuner.engine.checkpoints import CheckpointManager
from tuner.results import files
from tuner.results.reader import read_record
from tuner.results.recorder import Recorder


def gamma(config, _):
    return config["params"]["gamma"]


def checkpoint_of(job, name="state-100"):
    return Path(job.checkpoints.address, job.checkpoints.folder, name)


def save(controller, job):
    (path := checkpoint_of(job)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"kept")
    controller.receive(job.run, report(100, 1.0) + saved(100))
    return path


@pytest.fixture
def stored(new_study, tmp_path):
    """A stopped study's folder, and its one checkpoint under `storage`."""
    controller = new_study(f"storage={tmp_path / 'storage'}", "trials=2")
    path = save(controller, controller.next_job())
    controller.stop("interrupted", "stopped")
    return controller.record.folder, path


@pytest.mark.parametrize("deed", ["clean", "finish", "storage=elsewhere", "storage=null"])
def test_nothing_done_to_a_copy_touches_the_originals_checkpoints(stored, tmp_path, cli, deed):
    (folder, path), copy = stored, shutil.copytree(stored[0], tmp_path / "copy")
    folder = folder.rename(tmp_path / "moved")
    if deed == "clean":
        assert cli("clean", copy, "--checkpoints").status == 0
    else:
        controller = resumed(copy, *[deed] * ("=" in deed))
        own = checkpoint_of(controller.next_job())
        assert (own != path, own.read_bytes()) == (True, b"kept")
        controller.receive(0, report(1000, 1.0, last=True))
        assert (play(controller, gamma).state, own.exists()) == ("finished", False)
    assert (checkpoint_of(resumed(folder).next_job()), path.read_bytes()) == (path, b"kept")


def test_a_folder_of_the_released_version_is_told_from_its_copy(stored, tmp_path):
    journal = stored[0] / "journal.jsonl"
    time.sleep(0.05)
    copy = shutil.copytree(stored[0], tmp_path / "copy")
    for folder, own in ((journal.parent, True), (copy, False)):
        record = read_record(folder)
        record._inode = None
        assert (record.own_place == record.id) == own


def test_storage_that_is_not_mounted_is_not_taken_for_lost(stored, tmp_path, cli):
    (tmp_path / "storage").rename(tmp_path / "unmounted")
    for storage in (str(tmp_path / "storage"), None):
        with pytest.raises(InputError, match=r"clean .* --checkpoints"):
            CheckpointManager(read_record(stored[0]), storage).open()
    assert not (tmp_path / "storage").exists()
    assert cli("clean", stored[0], "--checkpoints").status == 0
    CheckpointManager(read_record(stored[0]), None).open()


def test_an_empty_mount_point_is_not_taken_for_lost_checkpoints(stored, tmp_path):
    storage = tmp_path / "storage"
    storage.rename(tmp_path / "unmounted")
    storage.mkdir()
    with pytest.raises(InputError, match="out of reach"):
        CheckpointManager(read_record(stored[0]), str(storage)).open()
    assert not list(storage.iterdir())
    copy = shutil.copytree(stored[0], tmp_path / "copy")  # whose original may have finished
    CheckpointManager(read_record(copy), str(storage)).open()


def test_more_time_continues_the_trials_that_the_limit_ended(new_study, clock):
    sets = ("search=random", "scheduler=none", "trials=2")
    controller = new_study(*sets, "time_limit=100s", max_concurrent=2)
    paths = [save(controller, controller.next_job()) for _ in range(2)]
    clock[0] += 100
    controller.receive(0, ended("pruned", OUT_OF_TIME))
    controller.finish()
    folder = controller.record.folder
    assert (read_record(folder).state, resumed(folder)) == ("finished", None)
    assert all(path.exists() for path in paths)
    again = resumed(folder, "time_limit=1h")
    assert [trial.checkpoints for trial in again.record.trials] == [("state-100",)] * 2
    assert [(t.state, t.steps) for t in play(again, gamma).trials] == [("completed", 1000)] * 2
    assert not any(path.exists() for path in paths)


def test_more_time_continues_a_confirmation_that_the_limit_ended(new_study, clock):
    def wait(config, steps):
        clock[0] += 10_000 * (len(controller.record.confirmation_runs) == 2)

    sets = ("search=random", "scheduler=none", "trials=3", "confirm={top: 2, seeds: 2}")
    controller = new_study(*sets, "time_limit=1h")
    while controller.wants_more and (job := controller.next_job()):
        wait(job.config, 0)
        for steps in (200, 600, 1000) if controller.wants_more else ():
            score = gamma(job.config, steps)
            controller.receive(job.run, report(steps, score, steps == 1000))
    controller.finish()
    assert controller.record.confirmed is None
    record = play(resumed(controller.record.folder, "time_limit=1h"), gamma)
    assert gist(record) == gist(play(new_study(*sets), gamma))


def test_the_winner_by_smoothed_score_has_weights_and_so_do_its_runs(new_study, cli):
    def score(config, steps):
        """Those that are best over the last quarter are worst in the last evaluation."""
        return -gamma(config, steps) if steps == 1000 else 10 * gamma(config, steps)

    sets = ("objective=eval_return", "search=random", "scheduler=none", "baseline=false")
    record = play(new_study(*sets, "confirm={seeds: 2}"), score, stops=(800, 900, 1000))
    best = max(record.trials, key=lambda trial: gamma(trial.config, 0))
    assert (record.best_trials()[0], record.best()) == (best, best)
    cli("clean", record.folder)
    kept = [best, *(run for run in record.confirmation_runs if run.of == best.id)]
    assert set(record.folder.rglob(files.WEIGHTS)) == {
        files.trial_folder(record.folder, one.key) / files.WEIGHTS for one in kept
    }


def test_weights_sent_before_an_evaluation_outlast_other_trials_and_its_failure(new_study):
    controller = new_study("search=random", "scheduler=none", "baseline=false")
    controller.next_job()
    controller.receive(0, [*report(900, -1.0), Weights(b"first")])
    for key in range(1, 9):
        controller.next_job()
        controller.receive(key, report(1000, 1.0, last=True))
    controller.stop("interrupted", "stopped")
    recorder = Recorder.take(controller.record.folder)
    recorder.reopen()
    recorder.end(recorder.record.trials[0], "failed", "in its evaluation")
    assert recorder.record.weights_of(recorder.record.trials[0]).read_bytes() == b"first"
