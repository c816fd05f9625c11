"""Works out importance and trade-offs, which in a large study take too long for each refresh."""

import threading
import time
from dataclasses import dataclass, field
from typing import Any

from tuner.report.analysis.outcome import Outcome
from tuner.report.page import chart_data
from tuner.results.record import StudyRecord
from tuner.web import sampling

IDLE_FACTOR = 20  # it rests this many times as long as it works, to leave the CPU to trials


@dataclass(frozen=True)
class Analysis:
    outcome: Outcome
    data: dict[str, Any]
    """For the charts, of a sample of the trials."""
    whole: dict[str, Any]
    """The same of all trials, by which the table is filtered."""
    made: float = field(default_factory=time.monotonic)


def analyse(record: StudyRecord) -> Analysis:
    whole = chart_data.analysis_data(outcome := Outcome(record))
    return Analysis(outcome, sampling.thinned_analysis(whole, outcome), whole)


class Analyst:
    def __init__(self) -> None:
        self._latest: Analysis | None = None
        self._due, self._working = 0.0, threading.Lock()

    def latest(self, record: StudyRecord, renew: bool) -> Analysis | None:
        """A large study's may be late or missing. With `renew`, a thread works out the next."""
        latest = self._latest
        if latest and latest.outcome.record is record:
            return latest
        if len(record.trials) <= sampling.MAX_DRAWN:
            self._latest = analyse(record)
            return self._latest
        is_due = time.monotonic() >= self._due or record.state != "running"
        if renew and is_due and self._working.acquire(blocking=False):
            threading.Thread(target=self._work, args=[record], daemon=True).start()
        latest = self._latest  # unless another study has taken the folder
        return latest if latest and latest.outcome.record.id == record.id else None

    def _work(self, record: StudyRecord) -> None:
        try:
            started, self._latest = time.monotonic(), analyse(record)
            self._due = self._latest.made + IDLE_FACTOR * (self._latest.made - started)
        finally:
            self._working.release()
