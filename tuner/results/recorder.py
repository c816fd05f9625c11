"""Writes a study to its folder as it happens."""

import contextlib
import os
import re
import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from trainables.common import atomic, versions
from trainables.common.messages import Metrics
from tuner.core.clock import TIME_IS_UP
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
        cls,
        folder: Path,
        study: dict[str, Any],
        code_folders: Sequence[Path],
        earlier: dict[str, Any] | None = None,
        **findings: Any,
    ) -> Self:
        """Starts a new study. `findings` are the `caveats` and `repeatable` of `events.Created`."""
        here, there = Path.cwd(), folder.resolve()
        if paths := [os.path.relpath(code, there) for code in code_folders]:
            study = study | {"import_path": paths}
        try:
            journal = Journal(folder)
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}. Use another --out.") from None
        ways = {"out": os.path.relpath(here, there), "back": os.path.relpath(there, here)}
        about = (FORMAT, secrets.token_hex(4), study, _versions(study), ways, there.stat().st_ino)
        created = journal.append(events.Created(*about, earlier, **findings))
        recorder = cls(journal, StudyRecord(folder, created))
        try:
            recorder._write_study()
            trust.note_event(recorder.record, created)
        except OSError as error:
            recorder.discard()
            raise InputError(
                f"{folder}: cannot be written: {error.strerror}. Use another --out."
            ) from None
        return recorder

    @classmethod
    def take(cls, folder: Path) -> Self:
        """Locks a stopped study and repairs its journal. Call `reopen` before adding to it."""
        read_record(folder)  # refuses a folder with no study, or a newer one, before touching it
        journal = Journal(folder, new=False)
        recovery.repair(folder, journal)
        return cls(journal, read_record(folder, alive=False))

    def reopen(self) -> None:
        record = self.record
        self._write(events.Reopened(FORMAT, _versions(record.study), record.owner))
        self._write_study()
        stored = (one for one in record.trials if (self.folder_of(one) / files.WEIGHTS).exists())
        self._with_weights = {trial.id for trial in stored}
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

    def change(self, changes: dict[str, Any]) -> None:
        record, place, home = self.record, self.record.own_place, self.record.folder.resolve()
        if "import_path" in changes:
            paths = [os.path.relpath(path, home) for path in changes["import_path"]]
            changes = changes | {"import_path": paths}
        if place != record.place or any(record.study.get(k) != v for k, v in changes.items()):
            self._write(events.Changed(changes, place, home.stat().st_ino))
            self._write_study()

    def discard_checkpoints(self) -> None:
        self._write(events.CheckpointsDiscarded(FORMAT, self.record.owner))

    def note_code(self, **version: Any) -> None:
        """Takes the fields of `events.CodeRecorded`."""
        self._write(events.CodeRecorded(**version))

    def search_again(self) -> None:
        self._write(events.SearchResumed())

    def add_trial(
        self,
        config: dict[str, Any],
        searched: dict[str, Any],
        origin: str,
        point: dict[str, float] | None,
        built: bool = True,
    ) -> TrialRecord:
        number = len(self.record.trials)
        self._write(events.TrialAdded(number, config, searched, origin, point, built))
        return self._write_config(self.record.trials[number])

    def resolve(self, trial: TrialRecord, config: dict[str, Any]) -> None:
        self._write(events.Resolved(trial.key, config))
        self._write_config(trial)

    def start(self, trial: TrialRecord) -> None:
        self._write(events.Started(trial.key))

    def promote(self, trial: TrialRecord) -> None:
        self._write(events.Promoted(trial.key))

    def requeue(self, trial: TrialRecord) -> None:
        self._write(events.Requeued(trial.key))
        self._write_config(trial)

    def lose(self, trial: TrialRecord, cause: str, counts: bool) -> None:
        self._write(events.Lost(trial.key, cause, counts))

    def add_report(
        self,
        trial: TrialRecord,
        *,
        episodes: files.Episodes,
        per_seed: Sequence[Metrics] = (),
        **fields: Any,
    ) -> None:
        """Takes the other fields of `events.Reported`."""
        planned, tasks = trial.config["compile"], isinstance(trial.config["env"], list)
        length = files.append_episodes(
            self.folder_of(trial), trial.seeds, episodes, tasks, trial.episodes_bytes
        )
        if len(per_seed) > 1 or (per_seed and not self.record.is_search):
            names = dict.fromkeys(name for metrics in per_seed for name in metrics)
            fields["per_seed"] = {name: [own.get(name) for own in per_seed] for name in names}
        self._write(events.Reported(trial.key, episodes_bytes=length, **fields))
        if trial.config["compile"] != planned:
            self._write_config(trial)

    def add_checkpoint(self, trial: TrialRecord, name: str, steps: int, seconds: float) -> None:
        atomic.sync(self.folder_of(trial) / files.EPISODES)
        self._write(events.Checkpointed(trial.key, name, steps, seconds))

    def add_restoration(
        self, trial: TrialRecord, steps: int, restarted: int, problem: str | None
    ) -> None:
        self._write(events.Restored(trial.key, steps, restarted, problem))

    def save_weights(self, trial: TrialRecord, weights: bytes, name: str | None = None) -> None:
        """Saves the final weights, or by `name` a milestone's, once and only for a trial."""
        path = files.saved_weights(self.folder_of(trial), name)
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
        **details: Any,
    ) -> None:
        """`details` are further fields of `events.Ended`, such as `traceback`."""
        atomic.sync(self.folder_of(trial) / files.EPISODES)
        if state == "pruned" and reason.startswith(TIME_IS_UP):
            details["out_of_time"] = trial.state
        self._write(events.Ended(trial.key, state, reason, rung, **details))
        if trial.of is not None:
            return
        exported = [] if self._exported is None else [self._exported]
        # Every other trial that has ended is already known to be behind these.
        best = self.record.best_trials({trial.id, *exported, *self._with_weights})
        best = [one for one in best if one.state not in UNFINISHED]
        self._remove_spare_weights(best)
        if best and best[0].state == "completed" and best[0].id != self._exported:
            self._export(best[0])

    def _remove_spare_weights(self, best: list[TrialRecord]) -> None:
        most = max(TRIALS_WITH_WEIGHTS, (self.record.study.get("confirm") or {}).get("top") or 0)
        if len(self._with_weights) <= most:
            return
        kept = [trial.id for trial in best if trial.id in self._with_weights][:most]
        for trial in [self.record.trials[number] for number in self._with_weights - {*kept}]:
            # The baseline may yet win the confirmation. A trial that is still evaluating, or that
            # failed there, has no rank yet.
            if trial.origin != "baseline" and trial.state not in (*UNFINISHED, "failed"):
                (self.folder_of(trial) / files.WEIGHTS).unlink(missing_ok=True)
                self._with_weights.remove(trial.id)

    def end_search(
        self, cut_short: bool, warnings: list[str], bounds: dict[str, list[str]]
    ) -> None:
        self._write(events.SearchEnded(cut_short, warnings, bounds))

    def plan_confirmation(self, plan: events.ConfirmationPlanned) -> None:
        self._write(plan)

    def extend_confirmation(self) -> None:
        self._write(events.ConfirmationExtended())

    def add_confirmation_run(self, trial: TrialRecord, seed: int, purpose: str) -> TrialRecord:
        self._write(events.ConfirmationRunAdded(trial.id, seed, purpose))
        return self._write_config(self.record.confirmation_runs[-1])

    def conclude(self, evidence: dict[str, Any]) -> None:
        """Records a confirmation's result, and removes the weights of the losers' runs."""
        self._write(events.Confirmed(evidence))
        best = self.record.best()
        for run in self.record.confirmation_runs if not self.record.out_of_time else ():
            if best and run.of != best.id:
                (self.folder_of(run) / files.WEIGHTS).unlink(missing_ok=True)

    def stop(self, state: events.StopState, reason: str | None) -> None:
        """Exports first, so that every finished study has its `best.yaml`."""
        try:
            if best := self.record.best():
                self._export(best)
            self._write(events.Stopped(state, reason))
        finally:
            self.close()

    def folder_of(self, trial: TrialRecord) -> Path:
        return files.trial_folder(self.record.folder, trial.key)

    def _write(self, event: events.Event) -> None:
        self.record.apply(event := self._journal.append(event))
        trust.note_event(self.record, event)
        self._mirror.follow(event)

    def _write_study(self) -> None:
        atomic.write_atomically(self.record.folder / files.STUDY, files.to_yaml(self.record.study))

    def _write_config(self, trial: TrialRecord) -> TrialRecord:
        (folder := self.folder_of(trial)).mkdir(parents=True, exist_ok=True)
        text = files.to_yaml(configuration(self.record, trial, folder))
        atomic.write_atomically(folder / "config.yaml", text)
        return trial

    def _export(self, trial: TrialRecord) -> None:
        folder = self.record.folder
        atomic.write_atomically(folder / files.BEST, export_yaml(self.record, trial, folder))
        self._exported = trial.id


def _versions(study: dict[str, Any]) -> dict[str, str]:
    named = {re.split("[.:]", name)[0] for name, _ in trust.calls_in(study)}
    return versions.installed(sorted(named))
