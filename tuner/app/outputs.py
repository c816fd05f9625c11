"""Writes the files that users name. None is a study's own, and no earlier content is lost."""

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

OF_TRIALS = ("trials", "confirmation")
OF_A_STUDY = (
    f"{journal.FILE_NAME}*",
    files.STUDY,
    files.BEST,
    files.WORKSPACE,
    stopping.REQUEST,
    *OF_TRIALS,
    "checkpoints-*",
    "code-*",
    "wandb",
)
MAY_LIE_WITH_A_TRIAL = (".mp4", ".webm", ".png", ".npz", ".onnx")
IN_STORAGE = re.compile(r"/checkpoints-[0-9a-f]{8}[^/]*/trial-c?\d+/")
DESCRIPTOR = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/[^/]+/fd/\d+")
Outdated = Callable[[bytes], bool]
"""Tells whether a file's content is the tuner's own, unedited, and so needs no backup."""


def write_output(
    path: Path,
    content: str | bytes,
    warn: OnText = ignore,
    *,
    new: bool = False,
    outdated: Outdated | None = None,
) -> None:
    # Text may hold lone surrogates, which stand for a path's stray bytes.
    content = content.encode(errors="replace") if isinstance(content, str) else content
    with _refusing_on_error(path), output_file(path, warn, new=new, outdated=outdated) as draft:
        draft.write_bytes(content)


@contextmanager
def output_file(
    path: Path, warn: OnText = ignore, *, new: bool = False, outdated: Outdated | None = None
) -> Iterator[Path]:
    """Gives a file to write, which becomes `path` unless there is an exception.

    A file that is there is refused with `new`, and is otherwise kept as `path.N.bak`.
    The working directory may change meanwhile.
    """
    with ExitStack() as stack:
        with _refusing_on_error(path):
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
        with _refusing_on_error(path):
            if stream:
                with draft.open("rb") as source, target.open("ab") as sink:
                    shutil.copyfileobj(source, sink)
            elif target.exists():
                _back_up(path, target, draft, outdated, warn)
            stack.close()


def is_stream(path: Path) -> bool:
    """A pipe, a device, or an open descriptor, whatever the shell has put behind it."""
    special = path.exists() and not (path.is_file() or path.is_dir())
    return special or bool(DESCRIPTOR.fullmatch(str(path)))


def check_output(path: Path, new: bool = False) -> None:
    """Refuses what `output_file` would, for a command that has long work to do first."""
    with _refusing_on_error(path):
        # A link may lead into a study, or be a part of one that lies on another disk.
        for spelling in (path.resolve(), Path(os.path.normpath(path.absolute()))):
            if study := _study_that_owns(spelling):
                raise InputError(
                    f"{path}: the study in {study} keeps its own files under that name. "
                    "Name another file."
                )
        if path.is_dir():
            raise InputError(f"{path}: is a folder, not a plain file. Name a file.")
        if path.is_file() and not is_stream(path):
            if new:
                raise InputError(f"{path}: exists already, and is never overwritten. Name another.")
            if not os.access(path, os.W_OK):
                raise InputError(f"{path}: is read-only. Name another file.")


def _study_that_owns(path: Path) -> Path | None:
    if stored := IN_STORAGE.search(str(path)):
        return Path(str(path)[: stored.start()])
    for place in (path, *path.parents):
        name = place.name.lower()  # some file systems ignore case
        if name in OF_TRIALS and path.suffix.lower() in MAY_LIE_WITH_A_TRIAL:
            continue
        is_study = (place.parent / journal.FILE_NAME).is_file()
        if is_study and any(fnmatchcase(name, own) for own in OF_A_STUDY):
            return place.parent
    return None


def _back_up(
    path: Path, target: Path, draft: Path, outdated: Outdated | None, warn: OnText
) -> None:
    """By renaming: that takes no space, and leaves the file's other hard links as they are."""
    atomic.sync(draft)  # a full disk shows here, while the old file still has its name
    shutil.copymode(target, draft)
    if filecmp.cmp(target, draft, shallow=False) or (outdated and outdated(target.read_bytes())):
        return
    names = (target.with_name(f"{target.name}.{number}.bak") for number in count(1))
    backup = target.rename(next(name for name in names if not os.path.lexists(name)))
    shown = backup if path.is_symlink() else path.with_name(backup.name)
    warn(f"{path} held something else, which is now in {shown}.")


@contextmanager
def _refusing_on_error(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:  # the latter for links that form a loop
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"{path}: cannot be written: {cause}. Name another file.") from None
