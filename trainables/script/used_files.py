"""Tells which files a script uses, so that a study can keep to one version of them.

Only the running script shows what is an input and what is an output. So an audit hook enters each
of its Python processes as `sitecustomize`, and lists them in a file.
"""

import os
from pathlib import Path

from trainables.common.file_use import FileUse, is_user_file

HOOK = Path(__file__).with_name("hook")


class UsedFiles:
    def __init__(self, log: Path, start: Path, own: Path) -> None:
        """The script starts in the folder `start`, and writes to `own`."""
        log.touch()
        self._log, self._start, self._own, self._offset = log, start.resolve(), own, 0
        path = os.pathsep.join(filter(None, (str(HOOK), os.getenv("PYTHONPATH"))))
        self.variables = {"PYTHONPATH": path, "TUNER_FILES_USED": str(log)}

    def add_to(self, use: FileUse) -> None:
        """Adds the files that were used since the last call."""
        with self._log.open("rb") as file:
            file.seek(self._offset)
            entries = file.read().split(b"\0")[:-1]
        self._offset += sum(len(entry) + 1 for entry in entries)
        for entry in map(os.fsdecode, entries):
            is_relative, kind, name = entry[0] == ".", entry[1], entry[2:]
            path = Path(name)
            below = Path(os.path.relpath(path, self._start)).parts
            is_hidden = any(part.startswith((".", "__pycache__")) for part in below if part != "..")
            is_near = is_relative or kind == "x" or ".." not in below
            if is_near and is_user_file(name) and not (is_hidden or path.is_relative_to(self._own)):
                {"x": use.modules, "r": use.read, "w": use.written}[kind].add(name)
                use.relative.update([name] * (is_relative and kind == "r"))
