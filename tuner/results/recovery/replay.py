"""The state of a recovery: the journal's entries, the record so far, and what is in doubt."""

from collections import defaultdict
from pathlib import Path

from tuner.results import events, journal
from tuner.results.events import Event, Redo
from tuner.results.journal import Damage, E
from tuner.results.record import StudyRecord
from tuner.results.recovery import from_files
from tuner.results.trial_record import Key, TrialRecord


class Unrecoverable(Exception):
    """The remaining events depend on one that cannot be rebuilt."""


class Replay:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.entries = list(journal.read_entries(folder))
        self.damage = [one for one in self.entries if isinstance(one, Damage)]
        self.out: list[Event] = []
        self.restored: list[str] = []
        self.doubts: dict[Key, Redo] = {}
        self.from_the_start: set[Key] = set()
        self.unfinished: list[str] = []
        """What is in doubt besides runs, in words."""
        self.unnumbered = False
        """Whether the current line has no number, so that a missing line would not show."""
        self.reported: dict[Key, list[int]] = defaultdict(list)
        self.intervals: dict[str, set[tuple[int, int]]] = defaultdict(set)
        """By environment, the steps of each two consecutive reports of its runs so far."""
        # The following are indices into `entries`.
        self.place, self.last_gap, self.last_run = 0, -1, -1
        self.last_report: dict[Key, int] = {}
        self.last_seen: dict[Key, int] = {}
        self.final_event: dict[Key, int] = {}
        for place, event in enumerate(self.entries):
            if isinstance(event, events.RunEvent):
                self.final_event[event.run] = place
            if isinstance(event, events.Reported):
                self.reported[event.run].append(event.steps)
        runs = sum(isinstance(key, str) for key in self.final_event)
        self.lacks_a_run = runs > len(self.of_kind(events.ConfirmationRunAdded))

    @property
    def is_damaged(self) -> bool:
        return bool(self.damage or self.restored or self.doubts or self.unfinished)

    def begin(self) -> Event:
        """Starts the record from the first event, which is rebuilt if it is lost."""
        first = next((one for one in self.entries if isinstance(one, Event)), None)
        self.unnumbered = first is not None and first.seq is None
        if not isinstance(first, events.Created):
            line = b"".join(one.remains for one in self.damage if one.line == 1)
            first = from_files.created(self.folder, line, first)
            self.restored.append("the study's settings, from study.yaml")
        self.record = StudyRecord(self.folder, first)
        self.out.append(first)
        return first

    def gap_since(self, places: dict[Key, int], trial: TrialRecord) -> bool:
        return self.last_gap > places.get(trial.key, -1)

    def add(self, event: Event) -> None:
        self.record.apply(event)
        self.out.append(event)

    def restore(self, description: str, event: Event) -> None:
        event.time = self.record.updated
        self.add(event)
        self.restored.append(description)

    def of_kind(self, kind: type[E], start: int = 0) -> list[E]:
        return [entry for entry in self.entries[start:] if isinstance(entry, kind)]
