"""Writes output files atomically. It refuses a study's own files, and backs up what it replaces."""

import filecmp
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path

from trainables.common import atomic
from tuner.app.callbacks import OnText, ignore
from tuner.core.errors import InputError
from tuner.results import files, journal, stopping

RUN_FOLDERS = ("trials", "confirmation")
RECORDS = (f"{journal.FILE_NAME}*", files.STUDY, files.BEST, stopping.REQUEST)
STUDY_FILES = (*RECORDS, *RUN_FOLDERS, files.WORKSPACE, "checkpoints-*", "code-*", "wandb")
ALLOWED_IN_RUN_FOLDERS = (".mp4", ".webm", ".png", ".npz", ".onnx")
CHECKPOINT_PATH = re.compile(r"/checkpoints-[0-9a-f]{8}[^/]*/trial-c?\d+/")
DESCRIPTOR = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/[^/]+/fd/\d+")
Disposable = Callable[[bytes], bool]
"""Whether a file's content is unedited output of the tuner, which needs no backup."""


def write_output(
    path: Path,
    content: str | bytes,
    warn: OnText = ignore,
    *,
    new: bool = False,
    disposable: Disposable | None = None,
) -> None:
    # Text may hold lone surrogates, which stand for a path's stray bytes.
    content = content.encode(errors="replace") if isinstance(content, str) else content
    with _as_input_error(path), output_file(path, warn, new=new, disposable=disposable) as draft:
        draft.write_bytes(content)


@contextmanager
def output_file(
    path: Path, warn: OnText = ignore, *, new: bool = False, disposable: Disposable | None = None
) -> Iterator[Path]:
    """Yields a temporary file, which becomes `path` unless there is an exception.

    An existing file is refused with `new`, and is otherwise kept as `path.N.bak`.
    The working directory may change meanwhile.
    """
    with ExitStack() as stack:
        with _as_input_error(path):
            check_output(path, new)
            if stream := is_stream(path):
                target = path.absolute()
                draft = Path(stack.enter_context(tempfile.TemporaryDirectory()), "draft")
            else:
                target = path.resolve()
                target.parent.mkdir(parents=True, exist_ok=True)
                draft = stack.enter_context(atomic.replacing(target, tag=f".{os.getpid()}"))
            draft.touch()
        yield draft
        with _as_input_error(path):
            if stream:
                with draft.open("rb") as source, target.open("ab") as sink:
                    shutil.copyfileobj(source, sink)
            elif target.exists():
                _back_up(path, target, draft, disposable, warn)
            stack.close()


def set_aside(path: Path) -> Path:
    """Keeps an outdated file only as a backup, and returns that."""
    with _as_input_error(path):
        return _rename_to_backup(path)


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe, a device or an open descriptor, even one redirected to a file."""
    special = path.exists() and not (path.is_file() or path.is_dir())
    return special or bool(DESCRIPTOR.fullmatch(str(path)))


def check_output(path: Path, new: bool = False) -> None:
    """Raises what `output_file` would, so that a command can fail before its slow part."""
    with _as_input_error(path):
        # A link may lead into a study, or be part of a study and lead to another disk.
        for variant in (path.resolve(), Path(os.path.normpath(path.absolute()))):
            if study := _owning_study(variant):
                cause = f"the study in {study} keeps its own files under that name"
                raise InputError(f"{path}: {cause}. Name another file.")
        if path.is_dir():
            raise InputError(f"{path}: is a folder, not a plain file. Name a file.")
        if path.is_file() and not is_stream(path):
            if new:
                raise InputError(f"{path}: exists already, and is never overwritten. Name another.")
            if not os.access(path, os.W_OK):
                raise InputError(f"{path}: is read-only. Name another file.")


def _owning_study(path: Path) -> Path | None:
    if stored := CHECKPOINT_PATH.search(str(path)):
        return Path(str(path)[: stored.start()])
    for place in (path, *path.parents):
        name = place.name.lower()  # some file systems ignore case
        if name in RUN_FOLDERS and path.suffix.lower() in ALLOWED_IN_RUN_FOLDERS:
            continue
        is_study = (place.parent / journal.FILE_NAME).is_file()
        if is_study and any(fnmatchcase(name, own) for own in STUDY_FILES):
            return place.parent
    return None


def _back_up(
    path: Path, target: Path, draft: Path, disposable: Disposable | None, warn: OnText
) -> None:
    """Renames the old file, which takes no space and leaves its other hard links intact."""
    atomic.sync(draft)  # a full disk shows here, while the old file still has its name
    shutil.copymode(target, draft)
    unchanged = filecmp.cmp(target, draft, shallow=False)
    if unchanged or (disposable and disposable(target.read_bytes())):
        return
    backup = _rename_to_backup(target)
    shown = backup if path.is_symlink() else path.with_name(backup.name)
    warn(f"{path} was replaced. The old file is now {shown}.")


def _rename_to_backup(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    return path.rename(next(name for name in names if not os.path.lexists(name)))


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:  # the latter for links that form a loop
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"{path}: cannot be written: {cause}. Name another file.") from None
