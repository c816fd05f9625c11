"""A script's process, under a supervisor, with a pseudo-terminal for both of its streams.

On a terminal, C's stdio and most runtimes write each line at once. Into a pipe they would buffer.
"""

import os
import select
import subprocess
import sys
import termios
import tty
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

SUPERVISOR = Path(__file__).with_name("supervisor.py")
ROWS_AND_COLUMNS = (50, 250)  # wide, as some loggers wrap their lines
THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
    *("NUMEXPR_NUM_THREADS", "NUMBA_NUM_THREADS", "JULIA_NUM_THREADS"),
)


class Process:
    def __init__(self, arguments: list[str], folder: Path, variables: Mapping[str, str]) -> None:
        """`variables` are added to this process's environment."""
        plain = {"TERM": "dumb", "PYTHONUNBUFFERED": "1", "PWD": str(folder), "PATH": search_path()}
        self._terminal, theirs = os.openpty()
        try:
            tty.setraw(theirs)
            termios.tcsetwinsize(theirs, ROWS_AND_COLUMNS)
            self._supervisor = subprocess.Popen(
                [sys.executable, "-P", str(SUPERVISOR), *arguments],
                stdin=subprocess.PIPE,
                stdout=theirs,
                stderr=theirs,
                cwd=folder,
                env={**os.environ, **plain, **variables},
                start_new_session=True,  # Ctrl-C is the driver's to handle
            )
        except BaseException:
            os.close(self._terminal)
            raise
        finally:
            os.close(theirs)
        self._readable = select.poll()
        self._readable.register(self._terminal, select.POLLIN)

    def read(self, seconds: float) -> bytes | None:
        """What it printed within that time. None once it has ended, with all its descendants."""
        has_ended = self._supervisor.poll() is not None
        if not self._readable.poll(0 if has_ended else 1000 * seconds):
            return None if has_ended else b""
        with suppress(OSError):  # how a terminal says that every writer has closed it
            return os.read(self._terminal, 2**16) or None
        return None

    def stop(self) -> None:
        """Does not wait. Keep reading, so that the script can print as it shuts down."""
        assert self._supervisor.stdin
        self._supervisor.stdin.close()

    def close(self) -> int:
        """Returns the exit status, or 128 plus the signal that ended it."""
        self.stop()
        status = self._supervisor.wait()
        os.close(self._terminal)
        return status if status >= 0 else 128 - status


def search_path() -> str:
    """PATH, and after it the tuner's own environment, which may not have been activated."""
    return os.pathsep.join((*os.get_exec_path(), str(Path(sys.executable).parent)))


def resource_variables(threads: int, allow_gpu: bool) -> dict[str, str]:
    """Where a trial has a card, Ray has set CUDA_VISIBLE_DEVICES already."""
    no_gpu = {} if allow_gpu else {"CUDA_VISIBLE_DEVICES": ""}
    return dict.fromkeys(THREAD_VARIABLES, str(threads)) | no_gpu
