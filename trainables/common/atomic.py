"""Atomic file writes: a reader finds the old content or the new, never a part."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(
    path: Path, tag: str = "", *, scratch: Path | None = None, durable: bool = True
) -> Iterator[Path]:
    """Yields a temporary file to write, which replaces `path` unless the block raises.

    Concurrent writers must differ in `tag`. The temporary file lies in `scratch`, by default beside
    `path`. A `durable` write also survives a power cut, at the price of an fsync.
    """
    partial = (scratch or path.parent) / f".{path.name[:50]}{tag}.partial"
    partial.unlink(missing_ok=True)  # a leftover link would redirect the write
    try:
        yield partial
        if durable:
            sync(partial)
        partial.replace(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, content: str | bytes, tag: str = "") -> None:
    """An `OSError` names `path`, not the temporary file."""
    try:
        with replacing(path, tag) as partial:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def sync(path: Path) -> None:
    """Flushes a file to the disk, if it exists."""
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        os.fsync(file.fileno())
