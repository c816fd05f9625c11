"""A recorder that keeps a study in memory, as its files cost more than a replayed run."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trainables.common.messages import Metrics
from tuner.results import events, files
from tuner.results.record import StudyRecord
from tuner.results.recorder import Recorder
from tuner.results.trial_record import TrialRecord


class MemoryRecorder(Recorder):
    def __init__(self, folder: Path, study: dict[str, Any], **findings: Any) -> None:
        created = events.Created(events.FORMAT, "replay", study, {}, None, 0, **findings)
        created.time, created.inode = time.time(), folder.stat().st_ino
        self.record = StudyRecord(folder, created)

    def write(self, event: events.Event) -> None:
        event.time = time.time()
        self.record.apply(event)

    def add_report(
        self,
        trial: TrialRecord,
        *,
        episodes: files.Episodes,
        per_seed: Sequence[Metrics] = (),
        **fields: Any,
    ) -> None:
        if len(per_seed) > 1:
            fields["per_seed"] = {name: [own[name] for own in per_seed] for name in per_seed[0]}
        self.write(events.Reported(trial.key, **fields))

    def stop(self, state: events.StopState, reason: str | None) -> None:
        self.write(events.Stopped(state, reason))
