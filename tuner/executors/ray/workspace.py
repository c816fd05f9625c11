"""Packs the user's code and data for a cluster, each file in its place relative to the others."""

import json
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from trainables.common.file_use import fingerprint
from trainables.worker.workplace import FILES, MANIFEST
from tuner.core import words
from tuner.results.credentials import is_credential
from tuner.results.record import StudyRecord
from tuner.results.version import absolute, listed
from tuner.study.inputs.file_tree import FileTree, named_paths
from tuner.study.inputs.script_files import command_paths

MAX_BYTES_FOR_A_JOB = 100 * 2**20  # the dashboard's DASHBOARD_CLIENT_MAX_SIZE
MAX_BYTES_FOR_A_DRIVER = 500 * 2**20  # below Ray's GCS_STORAGE_MAX_SIZE, of 512 MiB
MAX_BYTES_AROUND, MAX_FILES = 200_000_000, 20_000
BYTES_AN_ENTRY, BYTES_SPARE = 200, 20_000  # for the archive's headers and the manifest
MAX_LISTED = 30
Notify = Callable[[str], None]


@dataclass(frozen=True)
class Workspace:
    working_dir: Path
    code_folders: Sequence[Path]
    study: dict[str, Any]
    inputs: Mapping[Path, Path | None] = field(default_factory=dict)
    """What the code imports and reads, and where its content lies. None for a key or password."""
    max_bytes: int = MAX_BYTES_FOR_A_JOB

    @classmethod
    def of(cls, record: StudyRecord) -> "Workspace":
        """A driver's workspace. A file that changed since the study began is sent as stored."""
        version, working_dir = record.version, record.working_dir
        changed, inputs = set(version.changed(working_dir)), dict[Path, Path | None]()
        for name, file in version.files.items():
            path = absolute(working_dir, name)
            if name in changed and (stored := version.stored(record.code_copy, name)):
                inputs[path] = stored.absolute()
            elif not name.startswith("/") and path.is_file():
                secret = not file["copy"] and is_credential(path, imported=file["read"])
                inputs[path] = None if secret else path
        roots = [absolute(working_dir, root) for root in version.roots]
        return cls(working_dir, roots, record.study, inputs, MAX_BYTES_FOR_A_DRIVER)

    def pack(self, folder: Path, notify: Notify, also: Sequence[Path] = ()) -> Path | None:
        """A zip file in `folder`, or None if there is nothing to send."""
        tree = FileTree([*self.code_folders, self.working_dir])
        files = self._files(tree, also, notify)
        self._report_left_out(tree, files, notify)
        if not files:
            return None
        root = Path(os.path.commonpath([self.working_dir, *(file.parent for file in files)]))
        names = {str(file.relative_to(root)): source for file, source in files.items()}
        manifest = {
            "root": str(root),
            "working_dir": str(self.working_dir.relative_to(root)),
            "files": {name: fingerprint(source) for name, source in names.items()},
        }
        path = folder / "workspace.zip"
        with zipfile.ZipFile(path, "w", strict_timestamps=False) as packed:
            packed.writestr(MANIFEST, json.dumps(manifest))
            packed.mkdir(os.path.normpath(Path(FILES, self.working_dir.relative_to(root))))
            for name, source in names.items():
                packed.write(source, f"{FILES}/{name}")
        size = words.size(path.stat().st_size)
        notify(
            f"Sending {words.counted(len(files), 'file')} ({size}) to the cluster: "
            + ", ".join(_by_folder([Path(self._name(file)) for file in files]))
        )
        return path

    def _files(self, tree: FileTree, also: Sequence[Path], notify: Notify) -> dict[Path, Path]:
        """Code may open any file near it, so what is around it goes too, if all of that fits."""
        paths = named_paths(self.study, self.working_dir)
        if "command" in self.study:
            paths = command_paths(self.study, self.code_folders[0])
        named = [path for path, is_absolute in paths.items() if not is_absolute]
        needed = {path: path for path in also}
        needed |= {path: source for path, source in self.inputs.items() if source}
        for place in named:
            own = FileTree([*tree.folders, place], tree.left_out)
            for path in islice(own.files(place), MAX_FILES + 1) if place.is_dir() else [place]:
                needed.setdefault(path, path)
        files = self._fitting(needed, self.max_bytes)
        if too_large := [self._name(path) for path in needed if path not in files]:
            notify(
                f"Ray takes {words.size(self.max_bytes)} here, so this is not sent: "
                f"{listed(too_large)}. Put it on every node, and name it by an absolute path."
            )
        homes = dict.fromkeys(tree.folders if self.code_folders else ())
        near = (path for home in homes for path in tree.files(home, but_ignored=True))
        everything = {path: path for path in islice(near, 2 * MAX_FILES + 1)} | files
        limit = min(self.max_bytes, MAX_BYTES_AROUND)
        if len(self._fitting(everything, limit)) == len(everything):
            return files | everything
        if len(everything) > len(files):
            notify(
                f"The files around this study are over {words.size(limit)} or {MAX_FILES:,} in "
                "number, so only what it names, imports and reads is sent. "
                "Other data must be at the same path on every node."
            )
        return files

    def _fitting(self, files: dict[Path, Path], limit: int) -> dict[Path, Path]:
        fitting, room = dict[Path, Path](), limit - BYTES_SPARE
        for path, source in files.items():
            size = source.stat().st_size + BYTES_AN_ENTRY + 3 * len(json.dumps(str(path)))
            if size <= room and len(fitting) < MAX_FILES:
                fitting[path], room = source, room - size
        return fitting

    def _report_left_out(self, tree: FileTree, sent: Iterable[Path], notify: Notify) -> None:
        secrets = {path: "a key or password" for path, source in self.inputs.items() if not source}
        going = {place for path in sent for place in (path, *path.parents)}
        left_out = (tree.left_out | secrets).items()
        if names := [f"{self._name(path)} ({why})" for path, why in left_out if path not in going]:
            key = "command" if "command" in self.study else "env.kwargs"
            notify(f"Not sent: {listed(names)}. To send one, name it in {key}.")

    def _name(self, path: Path) -> str:
        return os.path.relpath(path, self.working_dir)


def _by_folder(paths: list[Path]) -> Iterator[str]:
    """Every file by name, or where they are many, a count for each folder that has several."""
    folders: dict[Path, list[Path]] = {}
    for path in sorted(paths):
        top = next((one for one in reversed(path.parents) if one.name not in ("", "..")), path)
        folders.setdefault(top if len(paths) > MAX_LISTED else path, []).append(path)
    for folder, within in folders.items():
        yield f"{folder}/ ({len(within):,} files)" if len(within) > 1 else str(within[0])
