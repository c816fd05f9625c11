"""Selects a trained policy of a study, and loads it for a user's own program."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tuner.results.reader import read_record
from tuner.results.trust import consent

if TYPE_CHECKING:
    from trainables.policy import Policy


class PolicyChoice(NamedTuple):
    """Which weights to load (see `load_policy`), and `--set` overrides of `env` and `eval`."""

    trial: int | None = None
    seed: int | None = None
    task: int | None = None
    saved: str | None = None
    new_code: bool = False
    overrides: Sequence[str] = ()


def load_policy(
    folder: str | os.PathLike[str],
    *,
    trial: int | None = None,
    seed: int | None = None,
    task: int | None = None,
    saved: str | None = None,
    trust: bool = False,
    new_code: bool = False,
) -> "Policy":
    """Loads the winner of a study, or another `trial`, as a function from observation to action.

    `seed` is one of that trial's seeds, by default its first. `task` is an index into the study's
    list of tasks. `saved` names weights saved during training, such as `score-18`. `trust` allows
    the code and pickles of a folder that you did not write. `new_code` uses your code as it is
    now, if it has changed since training.
    """
    from tuner.app.playing.loading import build_policy
    from tuner.engine.stored_code import borrowing_code_of, restoring_imports

    record = read_record(Path(folder).expanduser())
    for notice in record.damage:
        warnings.warn(f"{record.folder}: {notice}", stacklevel=2)
    with consent(trust), _pinning_import_path(), restoring_imports(record):
        _, policy = build_policy(record, PolicyChoice(trial, seed, task, saved, new_code))
    if record.played and not new_code:
        warnings.warn(f"{record.folder}: {record.played}", stacklevel=2)
    record.folder = record.folder.resolve()  # the caller may change directory
    policy.user_code = partial(borrowing_code_of, record)
    return policy


@contextlib.contextmanager
def _pinning_import_path() -> Iterator[None]:
    """Makes a notebook's "" in `sys.path` absolute, as loading enters a folder the study names."""
    indices = [index for index, entry in enumerate(sys.path) if not entry]
    sys.path[:] = [entry or str(Path.cwd()) for entry in sys.path]
    try:
        yield
    finally:
        for index in indices:
            sys.path[index] = ""
