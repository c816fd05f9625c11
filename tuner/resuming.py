"""What a stopped or finished search has left to do, given the keys that `resume` changes."""

from typing import Any

from tuner.results.record import StudyRecord
from tuner.results.recorder import Recorder


def has_work(record: StudyRecord, changes: dict[str, Any]) -> bool:
    return not record.searched or record.state == "interrupted" or _grows(record, changes)


def take_up(recorder: Recorder, changes: dict[str, Any]) -> None:
    record = recorder.record
    recorder.reopen()
    # A search that goes on may find new leaders, so what was confirmed before no longer holds.
    if _grows(record, changes) if record.searched else record.confirmation:
        recorder.search_again()
    recorder.change(changes)


def _grows(record: StudyRecord, changes: dict[str, Any]) -> bool:
    """Asking again for what has been done already changes nothing."""
    wanted = changes.get("trials", record.study["trials"])
    more_time = record.cut_short and bool(changes.keys() & {"trials", "time_limit"})
    return len(record.trials) < wanted and (more_time or wanted > record.study["trials"])
