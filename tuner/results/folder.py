"""Where a study's folder lies, and the paths of its code and checkpoints."""

import os
from collections.abc import Sequence
from pathlib import Path

from tuner.core import words
from tuner.results import code_copy, migrations
from tuner.results.events import Created
from tuner.results.version import absolute


class StudyFolder:
    """The part of a `StudyRecord` that depends on where the folder is read."""

    def __init__(self, folder: Path, created: Created) -> None:
        self.folder, self.id, self.study = folder, created.id, created.study
        self.format, self.updated = created.format, created.time
        self.ways, self._inode, self._read_in = created.ways, created.inode, Path.cwd()
        self.place = self.id
        """Names the study's checkpoints under `storage`."""
        self.version = migrations.initial_version(
            created, self.code_copy, self.own_code_folders, self.working_dir
        )
        self.view: Path | None = None
        """Where a policy finds the stored code, if the user's own has changed."""
        self.played: str | None = None
        """A notice of whether a policy uses the stored or the changed code."""
        self.address: str | None = None
        """The dashboard of the cluster that has the folder, if this machine does not."""
        self.local = False
        """Whether the present command runs the search without Ray."""

    def resume_command(self, *options: str) -> str:
        where = ["--address", self.address] if self.address else ["--local"] * self.local
        return words.command("resume", self.folder, *where, *options)

    def edit_command(self, settings: Sequence[str]) -> str:
        where = ["--address", self.address] if self.address else []
        sets = (word for setting in settings for word in ("--set", setting))
        return words.command("edit", self.folder, *where, *sets)

    @property
    def working_dir(self) -> Path:
        """The base of relative paths: where the study began, unless the folder has moved."""
        if self.ways:
            origin = (self.folder / self.ways["out"]).resolve()
            if (origin / self.ways["back"]).resolve() == self.folder.resolve():
                return origin
        return self._read_in

    @property
    def playing_dir(self) -> Path:
        """The working directory of a policy."""
        return code_copy.within(self.view, self.working_dir) if self.view else self.working_dir

    @property
    def code_copy(self) -> Path:
        return self.folder / f"code-{self.id}"

    @property
    def own_code_folders(self) -> list[Path]:
        return [(self.folder / code).resolve() for code in self.study.get("import_path", ())]

    @property
    def code_folders(self) -> list[Path]:
        """Where the modules used in training are. The copy comes first if they have changed."""
        version, copy = self.version, self.code_copy
        changed = (name for name in version.changed(self.working_dir) if version.stored(copy, name))
        below = (os.path.relpath(name, root) for name in changed for root in version.roots)
        if all(path.startswith("..") for path in below):
            return self.own_code_folders
        stored = [(copy / root).resolve() for root in version.roots.values()]
        return list(dict.fromkeys([*stored, *self.own_code_folders]))

    @property
    def import_paths(self) -> list[Path]:
        return [*self.code_folders, self.working_dir]

    @property
    def roots(self) -> list[Path]:
        """The folders that the version's modules were imported from."""
        return [absolute(self.working_dir, root) for root in self.version.roots]

    def original_paths(self, others: Sequence[Path] = ()) -> list[Path]:
        """The import paths of the user's own code, starting with the version's roots."""
        return list(dict.fromkeys([*self.roots, *others, *self.own_code_folders, self.working_dir]))

    @property
    def owner(self) -> int:
        """The inode of the folder that `place` belongs to. A move keeps it, and a copy does not."""
        if self._inode is None:
            self._inode = migrations.infer_inode(self.folder, self.updated)
        return self._inode

    @property
    def own_place(self) -> str:
        inode = self.folder.stat().st_ino
        return self.place if inode == self.owner else f"{self.id}-{inode:x}"

    def mark_remote(self, folder: Path, address: str) -> None:
        """For a study on a cluster. Its code is assumed to have the same relative paths here."""
        origin = self.folder / (self.ways or {"out": "."})["out"]
        here = [os.path.relpath(code, origin) for code in self.code_folders]
        self.folder, self.address = folder, address
        self.study["import_path"] = [str(Path(code).resolve()) for code in here]
