"""Packs the user's code and data for a cluster, each file in its place relative to the others."""

import json
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trainables.loaded import loaded_sources
from trainables.workplace import FILES, MANIFEST, fingerprint
from tuner.report import words
from tuner.results.journal import FILE_NAME

MOST_BYTES, MOST_FILES = 200_000_000, 20_000
NOT_THE_USERS_OWN = ("pyvenv.cfg", "conda-meta", FILE_NAME)  # a folder that has one of these
NEVER_SENT = ("__pycache__", "node_modules", "site-packages")


@dataclass(frozen=True)
class Workspace:
    working_dir: Path
    code_folders: Sequence[Path]
    study: dict[str, Any]

    def pack(
        self, folder: Path, notify: Callable[[str], None], also: Sequence[Path] = ()
    ) -> Path | None:
        """A zip file in `folder`, or None if there is nothing to send."""
        files = list(dict.fromkeys([*also, *self._files(notify)]))
        if not files:
            return None
        root = Path(os.path.commonpath([self.working_dir, *(file.parent for file in files)]))
        names = {str(file.relative_to(root)): file for file in files}
        manifest = {
            "root": str(root),
            "working_dir": str(self.working_dir.relative_to(root)),
            "files": {name: fingerprint(file) for name, file in names.items()},
        }
        path = folder / "workspace.zip"
        with zipfile.ZipFile(path, "w", strict_timestamps=False) as packed:
            packed.writestr(MANIFEST, json.dumps(manifest))
            packed.mkdir(os.path.normpath(Path(FILES, self.working_dir.relative_to(root))))
            for name, file in names.items():
                packed.write(file, f"{FILES}/{name}")
        size = words.size(path.stat().st_size)
        notify(f"Sending {words.counted(len(files), 'file')} ({size}) to the cluster.")
        return path

    def _files(self, notify: Callable[[str], None]) -> list[Path]:
        """Code may open any file near it, so its whole folder goes if that is not too large."""
        given = [self.study.get(key) for key in ("env", "eval_env", "start_from", "prefill")]
        named = list(self._named(given))
        sources = list(loaded_sources(self.code_folders))
        around = [*self.code_folders, self.working_dir] if self.code_folders else []
        if (files := _within_limits([*sources, *named, *around])) is not None:
            return files
        files = _within_limits([*sources, *named])
        sent = "only its modules are" if files is None else "only what it names and imports is"
        notify(
            f"The files around this study are over {MOST_BYTES / 1e6:,.0f} MB or {MOST_FILES:,} in "
            f"number, so {sent} sent. Other data must be at the same path on every node."
        )
        return sources if files is None else files

    def _named(self, value: Any) -> Iterator[Path]:
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                yield from self._named(item)
        elif isinstance(value, str) and value.strip("./") and not value.startswith("/"):
            path = os.path.normpath(self.working_dir / value)
            if os.path.exists(path):  # noqa: PTH110, as it takes any text without raising
                yield Path(path)


def _within_limits(places: Iterable[Path]) -> list[Path] | None:
    sizes: dict[Path, int] = {}
    total = 0
    for file in (file for place in places for file in _walk(place) if file not in sizes):
        sizes[file] = file.stat().st_size
        total += sizes[file]
        if total > MOST_BYTES or len(sizes) > MOST_FILES:
            return None
    return list(sizes)


def _walk(place: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Leaves out hidden files, which is where keys are kept, and environments and studies."""
    if not os.access(place, os.R_OK):
        return
    if place.is_file():
        yield place
    elif place.is_dir() and place.resolve() not in above:
        if above and any((place / sign).exists() for sign in NOT_THE_USERS_OWN):
            return
        for entry in sorted(place.iterdir()):
            if not entry.name.startswith(".") and entry.name not in NEVER_SENT:
                yield from _walk(entry, (*above, place.resolve()))
