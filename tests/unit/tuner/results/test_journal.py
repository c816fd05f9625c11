"""Typed lines, and reading a journal from an offset."""

import json

import msgspec
import pytest

from tuner.core.errors import InputError
from tuner.results import events, journal
from tuner.results.journal_lines import with_checksum


@pytest.fixture
def writer(tmp_path):
    yield (opened := journal.Journal(tmp_path))
    opened.close()


def test_events_are_read_as_they_were_written(writer, tmp_path):
    written = [
        writer.append(events.TrialAdded(0, {"steps": 5}, {}, "random", {"a": 1, "b": 0.5})),
        writer.append(events.ConfirmationRunAdded(0, 7, "choosing")),
        writer.append(events.Ended("c0", "pruned", "behind", rung=200)),
    ]
    assert list(journal.read_events(tmp_path)) == written
    assert [type(value) for value in written[0].point.values()] == [int, float]
    lines = map(json.loads, (tmp_path / journal.FILE_NAME).read_text().splitlines())
    assert [line["event"] for line in lines] == ["trial", "confirmation_run", "ended"]


def test_a_file_name_that_is_not_utf_8_survives(writer, tmp_path):
    writer.append(events.Lost(0, "cannot open caf\udce9"))
    assert next(journal.read_events(tmp_path)).cause == "cannot open caf\udce9"


def test_an_invalid_event_never_reaches_the_file(writer, tmp_path):
    with pytest.raises(msgspec.ValidationError):
        writer.append(events.Ended(0, "exploded", ""))
    assert not journal.exists(tmp_path)


def test_an_intact_line_of_an_unknown_kind_is_not_taken_for_damage(tmp_path):
    (tmp_path / journal.FILE_NAME).write_bytes(with_checksum({"event": "new", "time": 0}, 1))
    with pytest.raises(InputError, match="Upgrade"):
        list(journal.read_events(tmp_path))


def test_a_reader_goes_on_from_its_offset_and_waits_for_a_half_written_line(writer, tmp_path):
    first = [writer.append(events.Started(run)) for run in (0, 1)]
    found, offset = journal.read_since(tmp_path, 0)
    assert found == first
    line = with_checksum({"event": "started", "time": 0, "trial": 2}, 3)
    with (tmp_path / journal.FILE_NAME).open("ab", buffering=0) as file:
        file.write(line[:30])
        assert journal.read_since(tmp_path, offset) == ([], offset)
        file.write(line[30:])
    assert journal.read_since(tmp_path, offset) == ([events.Started(2, seq=3)], offset + len(line))
