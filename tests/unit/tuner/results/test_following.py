"""A follower agrees with a fresh reading, and reads only what is new."""

import shutil

import pytest

import scripted
from paths import DATA
from tuner.core.errors import InputError
from tuner.report.documents import status_document
from tuner.results import following, journal
from tuner.results.following import Follower
from tuner.results.reader import read_record
from written import write_confirmed


def assert_agrees(follower):
    followed, fresh = follower.read(), read_record(follower.folder)
    assert status_document(followed) == status_document(fresh)
    assert followed.best_trials() == fresh.best_trials()


def test_it_decodes_each_line_once_and_leaves_earlier_records_alone(new_study, monkeypatch):
    decoded, decode, seen = [], following.decode, []
    monkeypatch.setattr(following, "decode", lambda line: decoded.append(line) or decode(line))
    controller = new_study("trials=4", "confirm={top: 2, seeds: 2}", max_concurrent=2)
    follower = Follower(controller.record.folder)

    def look(*_):
        assert_agrees(follower)
        record = follower.read()
        assert follower.read() is record
        seen.append((record, [run.steps for run in record.all_runs]))

    scripted.play(controller, lambda config, steps: config["params"]["gamma"] * steps, look)
    look()
    assert b"".join(decoded) == (follower.folder / journal.FILE_NAME).read_bytes()
    assert all([run.steps for run in record.all_runs] == steps for record, steps in seen)
    for run in follower.read().all_runs:
        assert [(one.steps, one.metrics["score"]) for one in follower.reports(run.key)] == run.curve


def test_a_journal_that_is_cut_anywhere_and_then_goes_on_is_followed(tmp_path):
    path = write_confirmed(tmp_path / "s", [1, 2]) / journal.FILE_NAME
    whole, follower = path.read_bytes(), Follower(path.parent)
    for length in [*range(whole.index(b"\n"), len(whole), 211), len(whole) - 1, len(whole)]:
        path.write_bytes(whole[:length])
        assert_agrees(follower)


def test_a_study_is_running_for_as_long_as_its_journal_is_held(tmp_path):
    follower = Follower(write_confirmed(tmp_path / "s", [1, 2]))
    held = journal.Journal(follower.folder, new=False)
    assert follower.read().state == "running"
    held.close()
    assert follower.read().state == "finished"


def test_another_study_in_its_place_damage_and_old_formats_are_read_afresh(tmp_path):
    follower = Follower(folder := write_confirmed(tmp_path / "s", [1, 2]))
    assert_agrees(follower)
    shutil.rmtree(folder)
    path = write_confirmed(folder, [3, 4, 5], name="other") / journal.FILE_NAME
    assert_agrees(follower)
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[:4] + lines[5:]))
    assert follower.read().damage
    shutil.copy(DATA / "format_2" / journal.FILE_NAME, path)
    assert_agrees(follower)
    assert len(follower.reports(1)) == len(follower.read().trials[1].curve) > 0
    path.write_text("")
    with pytest.raises(InputError, match="holds no study"):
        follower.read()
