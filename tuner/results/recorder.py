"""Writes a study to its folder as it happens."""

import contextlib
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from trainables.common import atomic, versions
from trainables.common.messages import OUT_OF_TIME, Metrics
from tuner.core.errors import InputError
from tuner.results import events, files, recovery, trust
from tuner.results.events import FORMAT
from tuner.results.export import configuration, export_yaml
from tuner.results.journal import FILE_NAME, Journal
from tuner.results.reader import read_record
from tuner.results.record import StudyRecord
from tuner.results.trial_record import UNFINISHED, TrialRecord
from tuner.results.wandb import Mirror

TRIALS_WITH_WEIGHTS = 5


class Recorder:
    """Writes each event to the journal and then applies it to `record`, so the two always agree."""

    def __init__(self, journal: Journal, record: StudyRecord) -> None:
        self._journal, self.record = journal, record
        self._with_weights: set[int] = set()
        self._exported: int | None = None
        self._mirror = Mirror(record)

    @classmethod
    def create(
        cls, folder: Path, study: dict[str, Any], code_folders: Sequence[Path], **findings: Any
    ) -> Self:
        """Starts a new study. `findings` are further fields of `events.Created`."""
        here, there = Path.cwd(), folder.resolve()
        if paths := [os.path.relpath(code, there) for code in code_folders]:
            study = study | {"import_path": paths}
        try:
            journal = Journal(folder)
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}. Use another --out.") from None
        ways = {"out": os.path.relpath(here, there), "back": os.path.relpath(there, here)}
        study_id, inode = secrets.token_hex(4), there.stat().st_ino
        created = journal.append(
            events.Created(FORMAT, study_id, study, _versions(study), ways, inode, **findings)
        )
        recorder = cls(journal, StudyRecord(folder, created))
        with recorder.discarding_if_unwritable():
            recorder._write_study()
            trust.note_event(recorder.record, created)
        return recorder

    @classmethod
    def take(cls, folder: Path) -> Self:
        """Locks a stopped study and repairs its journal. Call `reopen` before adding to it."""
        read_record(folder)  # refuses a folder with no study, or a newer one, before touching it
        journal = Journal(folder, new=False)
        recovery.repair(folder, journal)
        return cls(journal, read_record(folder, alive=False))

    def write(self, event: events.Event) -> None:
        """Journals and applies an event, and updates the files that depend on it."""
        record = self.record
        if isinstance(event, events.Checkpointed | events.Ended):
            atomic.sync(record.folder_of(record.find(event.run)) / files.EPISODES)
        record.apply(event := self._journal.append(event))
        trust.note_event(record, event)
        self._mirror.follow(event)
        match event:
            case events.Reopened() | events.Changed():
                self._write_study()
            case events.TrialAdded() | events.Resolved() | events.Requeued():
                self._write_config(record.find(event.run))
            case events.ConfirmationRunAdded():
                self._write_config(record.confirmation_runs[-1])
            case events.Ended(run=int(number)):
                self._keep_the_best(number)
            case events.Confirmed() if (found := record.confirmed) and not record.out_of_time:
                for run in record.confirmation_runs:
                    if run.of != found["trial"]:
                        record.weights_of(run).unlink(missing_ok=True)

    def reopen(self) -> None:
        record = self.record
        self.write(events.Reopened(FORMAT, _versions(record.study), record.owner))
        self._with_weights = {one.id for one in record.trials if record.weights_of(one).exists()}
        self._exported = next((trial.id for trial in record.best_trials()), None)

    def close(self) -> None:
        self._journal.close()
        self._mirror.close()

    def discard(self) -> None:
        """Removes a new study that could not start, so that its folder can be used again."""
        folder = self.record.folder
        shutil.rmtree(self.record.code_copy, ignore_errors=True)
        for name in (files.STUDY, FILE_NAME):
            (folder / name).unlink(missing_ok=True)
        self.close()
        with contextlib.suppress(OSError):
            folder.rmdir()
            if folder.parent == files.RUNS:
                folder.parent.rmdir()

    @contextlib.contextmanager
    def discarding_if_unwritable(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.discard()
            cause = f"{self.record.folder}: cannot be written: {error.strerror}"
            raise InputError(f"{cause}. Use another --out.") from None

    def change(self, changes: dict[str, Any]) -> None:
        record, place, home = self.record, self.record.own_place, self.record.folder.resolve()
        if "import_path" in changes:
            paths = [os.path.relpath(path, home) for path in changes["import_path"]]
            changes = changes | {"import_path": paths}
        if place != record.place or any(record.study.get(k) != v for k, v in changes.items()):
            self.write(events.Changed(changes, place, home.stat().st_ino))

    def add_report(
        self,
        trial: TrialRecord,
        *,
        episodes: files.Episodes,
        per_seed: Sequence[Metrics] = (),
        **fields: Any,
    ) -> None:
        """Takes the other fields of `events.Reported`."""
        planned = trial.config["compile"], trial.config.get("resources")
        tasks = isinstance(trial.config.get("env"), list)
        length = files.append_episodes(
            self.record.folder_of(trial), trial.seeds, episodes, tasks, trial.episodes_bytes
        )
        if len(per_seed) > 1 or (per_seed and not self.record.is_search):
            names = dict.fromkeys(name for metrics in per_seed for name in metrics)
            fields["per_seed"] = {name: [own.get(name) for own in per_seed] for name in names}
        self.write(events.Reported(trial.key, episodes_bytes=length, **fields))
        if (trial.config["compile"], trial.config.get("resources")) != planned:
            self._write_config(trial)

    def save_weights(self, trial: TrialRecord, weights: bytes, name: str | None = None) -> None:
        """Saves the final weights, or by `name` a milestone's, once and only for a trial."""
        path = self.record.weights_of(trial, name)
        if name is None or (trial.of is None and not path.exists()):
            trust.note_weights(self.record, weights)
            atomic.write_atomically(path, weights)
        if name is None and trial.of is None:
            self._with_weights.add(trial.id)

    def end(
        self,
        trial: TrialRecord,
        state: events.EndState,
        reason: str,
        rung: int | None = None,
        traceback: str | None = None,
    ) -> None:
        """A run that the time limit ends keeps its present state, for a longer limit."""
        out_of_time = trial.state if state == "pruned" and reason.startswith(OUT_OF_TIME) else None
        self.write(events.Ended(trial.key, state, reason, rung, traceback, out_of_time))

    def stop(self, state: events.StopState, reason: str | None) -> None:
        """Exports first, so that every finished study has its `best.yaml`."""
        with contextlib.closing(self):
            if best := self.record.best():
                self._export(best)
            self.write(events.Stopped(state, reason))

    def _keep_the_best(self, ended: int) -> None:
        """Exports a new best trial, and removes the weights of those that have fallen behind."""
        record, exported = self.record, [] if self._exported is None else [self._exported]
        # Every other trial that has ended is already known to be behind these.
        best = record.best_trials({ended, *exported, *self._with_weights})
        best = [one for one in best if one.state not in UNFINISHED]
        most = max(TRIALS_WITH_WEIGHTS, (record.study.get("confirm") or {}).get("top") or 0)
        kept = [trial.id for trial in best if trial.id in self._with_weights][:most]
        for number in self._with_weights - {*kept} if len(self._with_weights) > most else ():
            # The baseline may yet win the confirmation. A trial that is still evaluating, or that
            # failed there, has no rank yet.
            trial = record.trials[number]
            if trial.origin != "baseline" and trial.state not in (*UNFINISHED, "failed"):
                record.weights_of(trial).unlink(missing_ok=True)
                self._with_weights.remove(number)
        if best and best[0].state == "completed" and best[0].id != self._exported:
            self._export(best[0])

    def _write_study(self) -> None:
        atomic.write_atomically(self.record.folder / files.STUDY, files.to_yaml(self.record.study))

    def _write_config(self, trial: TrialRecord) -> None:
        (folder := self.record.folder_of(trial)).mkdir(parents=True, exist_ok=True)
        text = files.json_to_yaml(configuration(self.record, trial, folder))
        atomic.write_atomically(folder / "config.yaml", text)

    def _export(self, trial: TrialRecord) -> None:
        folder = self.record.folder
        atomic.write_atomically(folder / files.BEST, export_yaml(self.record, trial, folder))
        self._exported = trial.id


def _versions(study: dict[str, Any]) -> dict[str, str]:
    named = {re.split("[.:]", name)[0] for name, _ in trust.calls_in(study)}
    return versions.installed(sorted(named))
