"""A batch job that is restarted continues its study, with the time that the study has left."""

import json
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from trainables.common.atomic import write_atomically
from tuner.results import events, journal

MARKER = ".batch-job.json"
SECONDS_USED = "TUNER_SECONDS_USED"


class Attempt(NamedTuple):
    folder: Path
    resumes: bool
    """Whether an earlier attempt of this job has opened the study."""
    seconds_used: float
    started: float

    @classmethod
    def begin(cls, folder: Path, job: str) -> "Attempt":
        """`job` is the same in each attempt, and differs once the study is submitted again."""
        folder.mkdir(parents=True, exist_ok=True)
        marker, now = folder / MARKER, time.time()
        first = json.loads(marker.read_text()) if marker.exists() else {}
        if first.get("job") != job:
            write_atomically(marker, json.dumps({"job": job, "events": len(_events(folder))}))
            return cls(folder, False, 0.0, now)
        spans: list[list[float]] = []
        for event in _events(folder)[first["events"] :]:
            if isinstance(event, events.Created | events.Reopened):
                spans.append([event.time, event.time])
            elif spans:
                spans[-1][1] = event.time
        return cls(folder, bool(spans), sum(end - start for start, end in spans), now)

    def command(self, address: str, run_arguments: Sequence[str]) -> list[str]:
        """A later attempt reads no study file, which may have been edited in the meantime."""
        tuner, where = [sys.executable, "-m", "tuner"], f"--address={address}"
        if self.resumes:
            trust = ["--trust"] * ("--trust" in run_arguments)
            return [*tuner, "resume", where, *trust, "--", str(self.folder)]
        return [*tuner, "run", where, "--resume", f"--out={self.folder}", *run_arguments]

    def environment(self) -> dict[str, str]:
        return {**os.environ, SECONDS_USED: str(self.seconds_used), "PYTHONUNBUFFERED": "1"}

    def made_progress(self) -> bool:
        kept = (events.Checkpointed, events.Ended)
        return any(isinstance(e, kept) and e.time >= self.started for e in _events(self.folder))


def _events(folder: Path) -> list[events.Event]:
    """Without the reports, which are most of a journal."""
    found = journal.read_events(folder) if journal.exists(folder) else ()
    return [event for event in found if not isinstance(event, events.Reported)]
