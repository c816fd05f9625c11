"""Recovers a damaged journal.

Lost events are rebuilt where other lines or the folder's files prove them. A run that may have lost
a result is in doubt, and `resume` retrains it. A final `Recovered` event says which and why.
"""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

from trainables.common import atomic
from tuner.results import events, journal
from tuner.results.events import Event
from tuner.results.recovery.replay import Replay

PROGRESS = events.Reported | events.Restored | events.Promoted | events.Ended


def recovered_events(folder: Path) -> Iterator[Event]:
    """The journal's events, with lost ones rebuilt. The file is not changed."""
    return journal.read_events(folder) if journal.is_intact(folder) else iter(Replay(folder).out)


def repair(folder: Path, locked: journal.Journal) -> None:
    """Rewrites a damaged journal, without the progress of the runs that must start again."""
    if journal.is_intact(folder) or not (summary := (replay := Replay(folder)).summary):
        return
    path, in_doubt = folder / journal.FILE_NAME, dict(summary.redo)

    def is_void(event: Event) -> bool:
        if isinstance(event, events.Checkpointed):  # a run's files were removed when it ended
            return event.run in in_doubt
        return isinstance(event, PROGRESS) and event.run in replay.from_the_start

    names = (path.with_name(f"{path.name}.damaged-{number}") for number in count(1))
    backup = next(name for name in names if not name.exists())
    atomic.write_atomically(backup, path.read_bytes())
    summary.notice += f" The damaged journal is kept as {backup.name}."
    with atomic.replacing(path.resolve()) as draft:
        locked.move_to(draft, (event for event in replay.out if not is_void(event)))
