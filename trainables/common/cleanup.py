"""Releases what a constructor has opened, if it fails half-way."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def on_error(close: Callable[[], object]) -> Iterator[None]:
    try:
        yield
    except BaseException:
        close()
        raise
