"""Keeps all the trials of a study on one version of the user's code and data.

The originals are used for as long as they are unchanged, and from then on the folder's copy.
"""

import contextlib
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from trainables.common import atomic, file_use
from trainables.common.file_use import FileUse
from trainables.common.messages import Checkpointed, Ended, Message, Report, RunId, Weights, find
from trainables.config import TrainingConfig
from trainables.worker import workplace
from trainables.worker.job import View, Workplace
from tuner.core.errors import InputError, TunerError
from tuner.engine.main_module import main_digest
from tuner.engine.stored_code import view_of
from tuner.results import trust
from tuner.results.code_copy import place_in_copy
from tuner.results.events import CodeRecorded
from tuner.results.recorder import Recorder
from tuner.results.version import File, Version, absolute, digest, listed
from tuner.study.inputs.discovery import Inputs, files_used_in_a_step
from tuner.study.inputs.file_tree import named_paths

MAX_COPY_BYTES, MAX_COPY_FILES = 100 * 2**20, 20_000
EDITED = "a file that it reads was changed"
RESULTS = (Report, Checkpointed, Weights, Ended)


class StudyCode:
    def __init__(self, recorder: Recorder, notify: Callable[[str], None], since: float) -> None:
        """A file modified after `since` counts as an output, unless it was known before."""
        self._recorder, self._record = recorder, recorder.record
        self._notify, self._since = notify, since
        self._working_dir = self._record.working_dir
        self._paths: list[Path] = []
        self._view: View | None = None
        self._restored = self._takes_new_code = self._unsaved = False
        self._changed: list[str] = []
        self._read: set[str] = set()
        self._sizes: dict[str, int] = {}
        self._bypassed: set[str] = set()
        """Files that the code reads at their original paths, even from within a view."""
        self._frozen: frozenset[str] = frozenset()
        self._frozen_for: dict[RunId, frozenset[str]] = {}

    @property
    def import_paths(self) -> list[Path]:
        return [self._view.of(path) if self._view else path for path in self._paths]

    def begin(self, paths: Sequence[Path], config: TrainingConfig | None) -> None:
        """Stores a new study's version, or else discards the study. `config` is run for a step."""
        self._paths = list(paths)
        with self._recorder.discarding_if_unwritable():
            self._discover(config, Version())
            self.save()

    def restore(self, first_paths: Sequence[Path] = ()) -> None:
        """Enters the study's working directory and its version. Call it before loading a study."""
        if self._restored:
            return
        record = self._record
        trust.require(record)
        if record.version.main not in (None, main_digest(record.study)) and self._has_scores():
            raise InputError(
                f"{record.folder}: its code is part of a script or a notebook, and is changed or "
                "missing now. Resume from there with the same code, or start a new study with "
                "this one as its warm_start."
            )
        self._restored = True
        file_use.watch()
        self._changed = record.version.changed(self._working_dir)
        self._paths = record.original_paths(first_paths)
        edited = any(self._path(name).exists() for name in self._changed)
        self._takes_new_code = not self._has_scores() and (edited or self._found_in(first_paths))
        if self._takes_new_code:
            self._paths, self._changed = [*first_paths, *record.original_paths()], []
            workplace.forget(record.version.modules)
        self._enter()

    @contextlib.contextmanager
    def loading(self) -> Iterator[None]:
        """A file that changed and has no copy explains best why a study no longer loads."""
        try:
            yield
        except InputError:
            self._refuse_if_lost()
            raise

    def verify(self, config: TrainingConfig) -> None:
        """Checks that the code does not bypass its copy. Call it once the study is loaded."""
        if self._takes_new_code:
            self._discover(config, Version())
            self._notify("No trial has a score yet, so the study takes your code as it is now.")
        elif self._view:
            used, version = files_used_in_a_step(config), self._record.version
            self._bypassed.update(self._names(used.bypassed))
            if outputs := version.files.keys() & self._names(used.written):
                version.update(outputs=outputs)
                self._changed, self._unsaved = version.changed(self._working_dir), True
            self._refuse_if_lost()
            self._report_changes(self._changed)
        elif not self._record.version.journalled:
            self._discover(config, self._record.version)
        self._unsaved = self._unsaved or not self._record.version.journalled

    def save(self) -> None:
        """Journals and copies the version. Call it once the study is open for writing."""
        version = self._record.version
        if (main := main_digest(self._record.study)) not in (None, version.main):
            self._recorder.write(CodeRecorded(main=main))
        if self._unsaved and (version.files or version.roots):
            if self._takes_new_code:
                shutil.rmtree(self._record.code_copy, ignore_errors=True)
            self._store(CodeRecorded(version.roots, dict(version.files), sorted(version.outputs)))
        self._unsaved = False

    def workplace(self, key: RunId) -> Workplace:
        """Where a run that is about to start finds the code."""
        self._check(self._record.version.files)
        self._frozen_for[key] = self._frozen
        return Workplace(self._working_dir, self._paths, self._view)

    def accepts(self, key: RunId, messages: Sequence[Message]) -> bool:
        """Whether a run's messages are valid. If not, it must go back to its last checkpoint."""
        if used := find(FileUse, messages):
            self._adopt(used)
        if used or any(isinstance(one, RESULTS) for one in messages):
            self._check(self._read)
        exposed = self._frozen.intersection(self._changed) - self._frozen_for.get(key, frozenset())
        if not exposed:
            return True
        config = self._record.find(key).config
        if any(not name.endswith(".py") for name in exposed) or _has_processes(config):
            return False
        return not (used and exposed & set(self._names(used.modules)))

    def _refuse_if_lost(self) -> None:
        if lost := self._lost():
            raise InputError(self._no_copy(lost))

    def _has_scores(self) -> bool:
        """Failed trials count too, as they may continue from their checkpoints."""
        return any(score is not None for trial in self._record.trials for _, score in trial.curve)

    def _found_in(self, folders: Sequence[Path]) -> bool:
        names = [name + end for name in self._record.version.modules for end in ("", ".py")]
        return any((folder / name).exists() for folder in folders for name in names)

    def _discover(self, config: TrainingConfig | None, known: Version) -> None:
        homes = [path for path in self._record.own_code_folders if path.exists()]
        inputs = Inputs.of(self._record.study, homes, self._since, config)
        base = inputs.roots[0] if inputs.roots else self._working_dir
        roots = {self._relative(root): place_in_copy(root, base) for root in inputs.roots}
        version = Version(dict(known.files), known.roots or roots, self._record.version.outputs)
        self._record.version, self._unsaved = version, True
        new = self._additions(inputs)
        version.update(new.files, new.outputs)

    def _adopt(self, used: FileUse) -> None:
        """Adds the files that a run reads to the version, and removes those that it writes."""
        version = self._record.version
        if not version.roots:
            return  # the study runs no code of the user's
        inputs = Inputs(self._working_dir, list(map(self._path, version.roots)), self._since)
        read = self._names(paths := list(used.read | used.modules))
        known = {path for path, name in zip(paths, read, strict=True) if name in version.files}
        unknown = replace(used, read=used.read - known, modules=used.modules - known)
        inputs.add_used(unknown, named_paths(self._record.study, self._working_dir))
        new = self._additions(inputs)
        for name in (name for name in read if name in version.files):
            if not version.files[name]["read"]:
                new.files[name] = version.files[name] | {"read": True}
        self._read.update(read)
        # A simulator may write a scratch file an episode, and the journal needs none of those.
        new.outputs = [
            name
            for name in new.outputs
            if name in version.files or (name in self._read and self._path(name).exists())
        ]
        if new.files or new.outputs:
            self._store(new)
        self._bypassed.update(self._names(used.bypassed))

    def _additions(self, inputs: Inputs) -> CodeRecorded:
        version, files = self._record.version, {}
        base = self._path(next(iter(version.roots), "."))
        copied = [name for name, file in version.files.items() if file["copy"]]
        room = MAX_COPY_BYTES - sum(map(self._size, copied))
        for path, kind in inputs.files.items():
            names = {str(path), self._relative(path)}
            known = names & version.files.keys() or names & version.outputs
            if known or not (sha256 := digest(path)):
                continue
            name = str(path) if kind.absolute else self._relative(path)
            size = self._size(name)
            fits = size <= room and len(copied) < MAX_COPY_FILES
            place = None
            if fits and not (kind.absolute or kind.secret):
                place, room = place_in_copy(path, base), room - size
                copied.append(name)
            files[name] = File(sha256=sha256, copy=place, read=kind.read)
        outputs = {name for path in inputs.outputs for name in self._names([str(path)])}
        return CodeRecorded(files=files, outputs=sorted(outputs - version.outputs))

    def _size(self, name: str) -> int:
        if name not in self._sizes:
            self._sizes[name] = path.stat().st_size if (path := self._path(name)).exists() else 0
        return self._sizes[name]

    def _store(self, event: CodeRecorded) -> None:
        """Journals the event, and copies its files into the study's folder."""
        self._recorder.write(event)
        folder = self._record.folder.resolve()
        copy = folder / self._record.code_copy.name
        for name, file in event.files.items():
            source = self._path(name)
            target = (copy / (file["copy"] or "")).resolve()
            if not (file["copy"] and target.is_relative_to(copy)):
                continue  # a journal may be someone else's
            if not target.exists() and digest(source) == file["sha256"]:
                target.parent.mkdir(parents=True, exist_ok=True)
                with atomic.replacing(target, scratch=folder, durable=False) as partial:
                    shutil.copy(source, partial)

    def _check(self, suspects: Collection[str]) -> None:
        """A file that is not among the `suspects` may yet turn out to be an output."""
        before = self._changed
        self._changed = self._record.version.changed(self._working_dir)
        if lost := [name for name in self._lost() if name in suspects]:
            raise TunerError(self._no_copy(lost))
        new = [name for name in self._changed if name not in before]
        stale = any(name not in self._frozen and self._stored(name) for name in self._changed)
        if stale or self._frozen & self._record.version.outputs:
            self._enter()
        if new:
            self._report_changes(new)

    def _enter(self) -> None:
        record = self._record
        if self._changed or self._working_dir != Path.cwd():
            record.folder = record.folder.resolve()
        self._view = view_of(record) if self._changed else None
        self._frozen = frozenset(filter(self._stored, record.version.files if self._view else ()))
        workplace.enter_as_driver(self._working_dir, self._paths, self._view)

    def _stored(self, name: str) -> bool:
        stored = self._record.version.stored(self._record.code_copy, name)
        return stored is not None and name not in self._bypassed

    def _lost(self) -> list[str]:
        files = self._record.version.files
        read = (name for name in self._changed if files[name]["read"] or name in self._bypassed)
        return [name for name in read if not self._stored(name)]

    def _no_copy(self, lost: list[str]) -> str:
        anew = self._record.resume_command("--new-code")
        return (
            f"{listed(lost)}: changed or gone since the study began, and no stored copy can stand "
            "in, as for a file that is large, holds a key, or is read by an absolute path. Put "
            f"back what the trials so far read, or start anew with them as a warm start: {anew}"
        )

    def _report_changes(self, changed: list[str]) -> None:
        anew = self._record.resume_command("--new-code")
        if stored := [name for name in changed if self._stored(name)]:
            self._notify(
                f"Changed or gone since the study began: {listed(stored)}. It continues with its "
                f"stored copy. For a study of the new version: {anew}"
            )
        if unsure := [n for n in changed if n not in stored and n not in self._lost()]:
            self._notify(
                f"Changed or gone since the study began, with no stored copy: {listed(unsure)}. "
                f"Your code was not seen to read that. If it does: {anew}"
            )

    def _path(self, name: str) -> Path:
        return absolute(self._working_dir, name)

    def _relative(self, path: Path) -> str:
        return os.path.relpath(path, self._working_dir)

    def _names(self, paths: Collection[str]) -> list[str]:
        files = self._record.version.files
        return [path if path in files else self._relative(Path(path)) for path in paths]


def _has_processes(config: dict[str, Any]) -> bool:
    """Each of an environment's own processes imports the code anew."""
    envs = env if isinstance(env := config.get("env"), list) else [env]
    return any(one and one.get("processes") for one in (*envs, config.get("eval_env")))
