"""The state of a recovery: the journal's entries, the record so far, and what is in doubt."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tuner.results import journal
from tuner.results.journal import Damage, Event
from tuner.results.journal_lines import FIRST_FORMAT_WITH_CHECKSUMS
from tuner.results.recovery import remains
from tuner.results.trial_record import Key, TrialRecord

if TYPE_CHECKING:
    from tuner.results.record import StudyRecord

NewRecord = Callable[[Path, Event], "StudyRecord"]
Redo = dict[str, Any]
"""See `TrialRecord.redo`."""


class Unrecoverable(Exception):
    """The events from here on rest on one that nothing can stand in for."""


class Replay:
    def __init__(self, folder: Path, new_record: NewRecord) -> None:
        self.folder, self.new_record = folder, new_record
        self.entries = list(journal.read_entries(folder))
        self.damage = [one for one in self.entries if isinstance(one, Damage)]
        self.out: list[Event] = []
        self.restored: list[str] = []
        self.doubts: dict[Key, Redo] = {}
        self.from_the_start: set[Key] = set()
        self.unfinished: list[str] = []
        """What else is in doubt, in words."""
        self.format = journal.FORMAT
        self.is_old = False
        """The line at hand has no number, so one may have been removed before it."""
        self.place, self.last_gap, self.last_run = 0, -1, -1
        self.last_report: dict[Key, int] = {}
        self.last_seen: dict[Key, int] = {}
        """These five are places in `entries`."""
        self.last_of: dict[Key, int] = {}
        self.reported: dict[Key, list[int]] = defaultdict(list)
        for place, event in enumerate(self.entries):
            if isinstance(event, dict) and "trial" in event:
                self.last_of[event["trial"]] = place
                if event["event"] == "report":
                    self.reported[event["trial"]].append(event["steps"])
        runs = [key for key in self.last_of if isinstance(key, str)]
        self.lacks_a_run = len(runs) > len(self.of_kind("retrial"))

    @property
    def is_damaged(self) -> bool:
        return bool(self.damage or self.restored or self.doubts or self.unfinished)

    def begin(self) -> Event:
        events = [one for one in self.entries if isinstance(one, dict)]
        first: Event = events[0] if events else {"event": None, "time": 0.0, "seq": 0}
        if first["event"] != "created":
            line = b"".join(one.remains for one in self.damage if one.line == 1)
            format = FIRST_FORMAT_WITH_CHECKSUMS - ("seq" not in first)
            first = remains.created(self.folder, line, first["time"], format)
            self.restored.append("the study's settings, from study.yaml")
        self.record, self.format = self.new_record(self.folder, first), first["format"]
        self.out.append(first)
        return first

    def gap_since(self, places: dict[Key, int], trial: TrialRecord) -> bool:
        return self.last_gap > places.get(trial.key, -1)

    def add(self, event: Event) -> None:
        self.record.apply(event)
        self.out.append(event)

    def restore(self, what: str, kind: str, **fields: Any) -> None:
        self.add({"event": kind, "time": self.record.updated} | fields)
        self.restored.append(what)

    def of_kind(self, *kinds: str, start: int = 0) -> list[Event]:
        return [e for e in self.entries[start:] if isinstance(e, dict) and e["event"] in kinds]
