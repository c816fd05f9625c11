"""What a stopped or finished search has left to do, given the keys that `resume` changes."""

from typing import Any

from tuner.errors import InputError
from tuner.report import words
from tuner.results.record import StudyRecord
from tuner.results.recorder import Recorder


def completed(record: StudyRecord, changes: dict[str, Any]) -> dict[str, Any]:
    """`changes`, and what follows from them."""
    confirm, grows = record.study.get("confirm"), _grows(record, changes)
    if record.searched and not grows and changes.get("confirm", confirm) != confirm:
        again = words.command("confirm", record.folder)
        raise InputError(f"confirm: the search is over, so it cannot be changed. Use: {again}")
    if grows and not confirm and (last := record.confirmed_sizes()):
        return {"confirm": last} | changes
    return changes


def has_work(record: StudyRecord, changes: dict[str, Any]) -> bool:
    return not record.searched or record.state == "interrupted" or _grows(record, changes)


def take_up(recorder: Recorder, changes: dict[str, Any]) -> None:
    record = recorder.record
    stopped_early = record.state == "failed" and not record.searched
    recorder.reopen()
    # A search that goes on may find new leaders, so what was confirmed before no longer holds.
    if _grows(record, changes) if record.searched else record.confirmation:
        recorder.search_again()
    change(recorder, changes)
    for trial in record.trials if stopped_early else ():
        if trial.state == "failed":  # by a fault that they shared, which may be mended now
            recorder.requeue(trial)


def change(recorder: Recorder, changes: dict[str, Any]) -> None:
    """Checkpoints move to a new `storage` before the journal names it."""
    from tuner.keeper import Keeper

    record = recorder.record
    old, new = (Keeper(record, s.get("storage")) for s in (record.study, record.study | changes))
    copied = new.copy_from(old) if old.address != new.address else []
    recorder.change(changes)
    if copied:
        old.remove(copied)


def _grows(record: StudyRecord, changes: dict[str, Any]) -> bool:
    """Asking again for what has been done already changes nothing."""
    wanted = changes.get("trials", record.study["trials"])
    more_time = record.cut_short and bool(changes.keys() & {"trials", "time_limit"})
    return len(record.trials) < wanted and (more_time or wanted > record.study["trials"])
