"""When a study's trials ended, and at which rungs they were judged."""

import re
from dataclasses import dataclass

from tuner.results import journal
from tuner.results.record import StudyRecord

RUNG = re.compile(r"at the rung of ([\d,]+) steps")


@dataclass(frozen=True)
class Timeline:
    ended: dict[int, float]
    """By trial, in seconds of the study's own clock, which stands still until a `resume`."""
    rungs: list[int]
    """Those that stopped a trial: to place the rest would take the training code."""


def read_timeline(record: StudyRecord) -> Timeline:
    ended, rungs, origin, last = {}, set(), record.started, record.started
    for event in journal.read_events(record.folder):
        if event["event"] == "reopened":
            origin += event["time"] - last
        elif event["event"] == "ended" and isinstance(event["trial"], int):
            ended[event["trial"]] = event["time"] - origin
            if rung := RUNG.search(event["reason"] or ""):
                rungs.add(int(rung[1].replace(",", "")))
        last = event["time"]
    return Timeline(ended, sorted(rungs))
