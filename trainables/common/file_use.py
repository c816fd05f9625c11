"""Records which modules a user's code imports, and which files it reads and writes."""

import os
import re
import site
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

PACKAGE = Path(__file__).parents[1]
OWN_PACKAGES = tuple(f"{PACKAGE.with_name(name)}{os.sep}" for name in ("trainables", "tuner"))
SYSTEM = re.compile(r"/(proc|sys|etc|usr/share|(usr/)?lib(\d*|exec)|dev(?!/shm/)|run(?!/media/))/")
"""But for a RAM disk and removable drives, which may hold a project."""
LIBRARIES = tuple(
    f"{folder}{os.sep}"
    for folder in (Path(os.__file__).parent, *site.getsitepackages(), site.getusersitepackages())
)
WRITING = os.O_WRONLY | os.O_RDWR


@dataclass
class FileUse:
    """All paths are absolute."""

    modules: set[str] = field(default_factory=set)
    read: set[str] = field(default_factory=set)
    relative: set[str] = field(default_factory=set)
    """Those of `read` that were opened by a relative path."""
    written: set[str] = field(default_factory=set)
    bypassed: set[str] = field(default_factory=set)
    """Originals that were imported or read while the code ran from a copy."""

    def __bool__(self) -> bool:
        return bool(self.modules or self.read or self.written)


_use: FileUse | None = None
_seen: set[tuple[str, bool]] = set()


def watch() -> None:
    """Starts a new record. Call it before importing the user's modules, which may read files."""
    global _use
    _install()
    _use = FileUse()
    _seen.clear()


def stop() -> None:
    global _use
    _use = None


def take() -> FileUse:
    """Returns what was recorded since the last call."""
    global _use
    if _use is None:
        return FileUse()
    taken, _use = _use, FileUse()
    return taken


def is_user_file(file: str) -> bool:
    others = (*OWN_PACKAGES, *LIBRARIES, "<")
    return not (file.startswith(others) or SYSTEM.match(file) or "-packages/" in file)


@cache
def _install() -> None:
    sys.addaudithook(_audit_hook)


def _audit_hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "exec", "os.rename") or _use is None:
        return
    try:
        if event == "open":
            _record_open(_use, arguments[0], bool(arguments[2] & WRITING), sys._getframe(1))
        elif event == "os.rename":
            _record_open(_use, arguments[1], True, sys._getframe(1))
        elif (file := arguments[0].co_filename).endswith(".py") and is_user_file(file):
            _use.modules.add(os.path.abspath(file))  # noqa: PTH100, as no link is to be followed
    except (OSError, TypeError, ValueError, AttributeError):  # would surface in the user's code
        return


def _record_open(use: FileUse, name: Any, writing: bool, frame: FrameType | None) -> None:
    path = os.path.abspath(given := os.fsdecode(name))  # noqa: PTH100
    if (path, writing) in _seen or not is_user_file(path) or "__pycache__" in path:
        return
    while frame and not is_user_file(frame.f_code.co_filename):
        if frame.f_code.co_filename.startswith(OWN_PACKAGES):
            return
        frame = frame.f_back
    if frame:
        _seen.add((path, writing))
        (use.written if writing else use.read).add(path)
        if not (writing or given.startswith(os.sep)):
            use.relative.add(path)


def fingerprint(path: Path) -> list[int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return [found.st_size, int(found.st_mtime)]
