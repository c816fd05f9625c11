"""Lets a study run inside a user's own program or notebook."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from trainables.common import file_use
from trainables.training import dry_run, probe
from trainables.training.diagnostics import copy_limits, env_info
from trainables.worker import workplace


@contextlib.contextmanager
def as_a_new_process() -> Iterator[None]:
    """The study sees the user's code as it is on disk, and leaves the caller's state as it was."""
    modules, path, threads = dict(sys.modules), list(sys.path), torch.get_num_threads()
    copy_limits.detected.clear()  # the same names may now mean other environments
    for value in (*vars(probe).values(), *vars(dry_run).values(), *vars(env_info).values()):
        if hasattr(value, "cache_clear"):
            value.cache_clear()
    workplace.forget(_user_packages())
    try:
        with contextlib.chdir(Path.cwd()):
            yield
    finally:
        file_use.stop()
        workplace.import_from([], None)
        workplace.forget(_user_packages())
        sys.path[:] = path
        sys.modules.update(modules)
        torch.set_num_threads(threads)


def _user_packages() -> list[str]:
    """Those in pure Python, as a compiled module may not survive a second import."""
    pure, compiled = set[str](), {"__main__", "__mp_main__"}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and file_use.is_user_file(file):
            (pure if file.endswith(".py") else compiled).add(name.partition(".")[0])
    return sorted(pure - compiled)
