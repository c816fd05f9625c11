"""When a study's trials ended, and at which rungs they were judged."""

from dataclasses import dataclass

from tuner.results import events, journal
from tuner.results.record import StudyRecord


@dataclass(frozen=True)
class Timeline:
    ended: dict[int, float]
    """By trial, in seconds of the study's own clock, which stands still until a `resume`."""
    rungs: list[int]
    """Those that stopped a trial: to place the rest would take the training code."""


def read_timeline(record: StudyRecord) -> Timeline:
    ended, rungs, origin, last = {}, set(), record.started, record.started
    for event in journal.read_events(record.folder):
        match event:
            case events.Reopened():
                origin += event.time - last
            case events.Ended(run=int(trial), rung=rung):
                ended[trial] = event.time - origin
                if rung is not None:
                    rungs.add(rung)
        last = event.time
    return Timeline(ended, sorted(rungs))
