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
from tuner.core.clock import TIME_IS_UP
from tuner.core.errors import InputError
from tuner.results import files, recovery, trust
from tuner.results.export import configuration, export_yaml
from tuner.results.journal import FILE_NAME, FORMAT, Journal
from tuner.results.reader import read_record
from tuner.results.record import StudyRecord
from tuner.results.trial_record import UNFINISHED, TrialRecord
from tuner.results.wandb import Mirror

TRIALS_WITH_WEIGHTS = 5


class Recorder:
    """The journal is written first and `record` follows it, so the two never disagree."""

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
        **found: Any,
    ) -> Self:
        """`found` goes into the first event as it is: `caveats` and `repeatable`."""
        if paths := [os.path.relpath(code, folder.resolve()) for code in code_folders]:
            study = study | {"import_path": paths}
        try:
            journal = Journal(folder)
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}. Use another --out.") from None
        here, there = Path.cwd(), folder.resolve()
        ways = {"out": os.path.relpath(here, there), "back": os.path.relpath(there, here)}
        about = {"id": secrets.token_hex(4), "ways": ways, "earlier": earlier} | found
        about["inode"] = folder.stat().st_ino
        created = journal.append(
            "created", format=FORMAT, study=study, versions=_versions(study), **about
        )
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
        """Keeps other drivers from a study that has stopped. `reopen` it before adding to it."""
        read_record(folder)  # what is no study, or a newer one, is not touched
        journal = Journal(folder, new=False)
        recovery.repair(folder, journal, StudyRecord)
        return cls(journal, read_record(folder, alive=False))

    def reopen(self) -> None:
        """Nothing that the study holds is changed."""
        record = self.record
        self._write("reopened", format=FORMAT, versions=_versions(record.study), inode=record.owner)
        self._write_study()
        for trial in record.trials:
            if (self.folder_of(trial) / files.WEIGHTS).exists():
                self._with_weights.add(trial.id)
        self._exported = next((trial.id for trial in record.best_trials()), None)

    def close(self) -> None:
        self._journal.close()
        self._mirror.close()

    def discard(self) -> None:
        """Takes back a new study that could not begin, so that its folder can be used again."""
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
        if "import_path" in changes:
            home = self.record.folder.resolve()
            changes = changes | {
                "import_path": [os.path.relpath(p, home) for p in changes["import_path"]]
            }
        record, place = self.record, self.record.own_place
        if place != record.place or any(record.study.get(k) != v for k, v in changes.items()):
            self._write("changed", study=changes, place=place, inode=record.folder.stat().st_ino)
            self._write_study()

    def discard_checkpoints(self) -> None:
        self._write("discarded", format=FORMAT, inode=self.record.owner)

    def extend_confirmation(self) -> None:
        """Goes on with one that the time limit ended."""
        self._write("extended")

    def note_code(self, **version: Any) -> None:
        """The fields of `Version.apply`."""
        self._write("code", **version)

    def search_again(self) -> None:
        """Sets aside what was concluded from the trials so far."""
        self._write("searching")

    def add_trial(
        self,
        config: dict[str, Any],
        searched: dict[str, Any],
        origin: str,
        point: dict[str, float] | None,
        built: bool = True,
    ) -> TrialRecord:
        number = len(self.record.trials)
        drawn = {"searched": searched, "origin": origin, "point": point}
        self._write("trial", trial=number, config=config, **drawn, built=built)
        return self._furnish(self.record.trials[number])

    def resolve(self, trial: TrialRecord, config: dict[str, Any]) -> None:
        self._write("resolved", trial=trial.key, config=config)
        self._write_config(trial)

    def promote(self, trial: TrialRecord) -> None:
        self._write("promoted", trial=trial.key)

    def requeue(self, trial: TrialRecord) -> None:
        self._write("requeued", trial=trial.key)
        self._furnish(trial)

    def lose(self, trial: TrialRecord, cause: str, counts: bool) -> None:
        self._write("lost", trial=trial.key, cause=cause, counts=counts)

    def end_search(
        self, cut_short: bool, warnings: list[str], bounds: dict[str, list[str]]
    ) -> None:
        self._write("searched", cut_short=cut_short, warnings=warnings, bounds=bounds)

    def plan_confirmation(
        self,
        candidates: list[int],
        baseline: int | None,
        choosing: list[int],
        publishing: list[int],
    ) -> None:
        seeds = {"choosing": choosing, "publishing": publishing}
        self._write("confirming", candidates=candidates, baseline=baseline, **seeds)

    def add_confirmation_run(self, trial: TrialRecord, seed: int, purpose: str) -> TrialRecord:
        self._write("retrial", of=trial.id, seed=seed, purpose=purpose)
        return self._furnish(self.record.confirmation_runs[-1])

    def conclude(self, evidence: dict[str, Any]) -> None:
        """Of the runs' weights, those of the winner stay."""
        self._write("confirmed", evidence=evidence)
        best = self.record.best()
        for run in self.record.confirmation_runs if not self.record.out_of_time else ():
            if best and run.of != best.id:
                (self.folder_of(run) / files.WEIGHTS).unlink(missing_ok=True)

    def start(self, trial: TrialRecord) -> None:
        self._write("started", trial=trial.key)

    def report(self, trial: TrialRecord, message: dict[str, Any]) -> None:
        """Record a message of `trainables.worker.runner.Trial`."""
        trust.note_weights(self.record, message)
        if "restored" in message:
            self._write("restored", trial=trial.key, **message["restored"])
        for name, weights in message.get("saved", {}).items() if trial.of is None else ():
            if not (path := files.saved_weights(self.folder_of(trial), name)).exists():
                atomic.write_atomically(path, weights)
        if "report" in message:
            planned, tasks = trial.config["compile"], isinstance(trial.config["env"], list)
            length = files.append_episodes(
                self.folder_of(trial), trial.seeds, message["episodes"], tasks, trial.episodes_bytes
            )
            self._write("report", trial=trial.key, **message["report"], episodes_bytes=length)
            if trial.config["compile"] != planned:
                self._write_config(trial)
        if "checkpoint" in message:
            atomic.sync(self.folder_of(trial) / files.EPISODES)
            self._write("checkpoint", trial=trial.key, **message["checkpoint"])
        if weights := message.get("weights") or message.get("trained"):
            atomic.write_atomically(self.folder_of(trial) / files.WEIGHTS, weights)
            self._with_weights |= {trial.id} if trial.of is None else set()
        if "end" in message:
            self.end(trial, **message["end"])

    def end(self, trial: TrialRecord, state: str, reason: str, **details: Any) -> None:
        atomic.sync(self.folder_of(trial) / files.EPISODES)
        if state == "pruned" and reason.startswith(TIME_IS_UP):
            details["out_of_time"] = trial.state
        self._write("ended", trial=trial.key, state=state, reason=reason, **details)
        if trial.of is not None:
            return
        exported = [] if self._exported is None else [self._exported]
        # Every other trial that has ended is already known to be behind these.
        leaders = self.record.best_trials({trial.id, *exported, *self._with_weights})
        leaders = [one for one in leaders if one.state not in UNFINISHED]
        most = max(TRIALS_WITH_WEIGHTS, (self.record.study.get("confirm") or {}).get("top") or 0)
        if len(self._with_weights) > most:
            kept = [leader.id for leader in leaders if leader.id in self._with_weights]
            # Confirmation may yet make the baseline the winner.
            spared = [0] if self.record.trials[0].origin == "baseline" else []
            # One that is still evaluating, or that failed there, has no place in the order yet.
            trials = self.record.trials
            spared += [i for i in self._with_weights if trials[i].state in (*UNFINISHED, "failed")]
            for loser in self._with_weights - {*kept[:most], *spared}:
                (files.trial_folder(self.record.folder, loser) / files.WEIGHTS).unlink(True)
                self._with_weights.remove(loser)
        if leaders and leaders[0].state == "completed" and leaders[0].id != self._exported:
            self._export(leaders[0])

    def stop(self, state: str, reason: str | None) -> None:
        """The export comes first, so that no study is finished without one."""
        try:
            if best := self.record.best():
                self._export(best)
            self._write("stopped", state=state, reason=reason)
        finally:
            self.close()

    def folder_of(self, trial: TrialRecord) -> Path:
        return files.trial_folder(self.record.folder, trial.key)

    def _furnish(self, trial: TrialRecord) -> TrialRecord:
        self.folder_of(trial).mkdir(parents=True, exist_ok=True)
        self._write_config(trial)
        return trial

    def _write(self, kind: str, **fields: Any) -> None:
        self.record.apply(event := self._journal.append(kind, **fields))
        trust.note_event(self.record, event)
        self._mirror.follow(event)

    def _write_study(self) -> None:
        atomic.write_atomically(self.record.folder / files.STUDY, files.to_yaml(self.record.study))

    def _write_config(self, trial: TrialRecord) -> None:
        folder = self.folder_of(trial)
        text = files.to_yaml(configuration(self.record, trial, folder))
        atomic.write_atomically(folder / "config.yaml", text)

    def _export(self, trial: TrialRecord) -> None:
        folder = self.record.folder
        atomic.write_atomically(folder / files.BEST, export_yaml(self.record, trial, folder))
        self._exported = trial.id


def _versions(study: dict[str, Any]) -> dict[str, str]:
    named = {re.split("[.:]", name)[0] for name, _ in trust.calls_in(study)}
    return versions.installed(sorted(named))
