"""The main loop of a worker process, which builds one object and then runs calls on it."""

import contextlib
import os
import pickle
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection
from typing import Any

from trainables.common import code_paths
from trainables.envs.state.global_random import seed_globals

ORPHAN_GRACE_SECONDS = 5.0


def serve() -> None:
    """Answers each request with `(error, result)` until the parent closes the connection."""
    connection = Connection(int(sys.argv[1]))
    os.set_inheritable(connection.fileno(), False)  # or a simulator's child would hold it open
    threading.Thread(target=_exit_when_orphaned, args=[os.getppid()], daemon=True).start()
    target: Any = None
    with contextlib.suppress(EOFError, OSError):
        code_paths.set_import_paths(connection.recv())
        seed_globals(0, "process")
        while True:
            function, arguments = connection.recv()
            try:
                if target is None:
                    target, answer = function(*arguments), (None, None)
                else:
                    answer = None, function(target, *arguments)
            except Exception as error:
                connection.send((_picklable(error), None))
            else:
                connection.send(answer)
    if target is not None:
        target.close()


def _picklable(error: Exception) -> Exception:
    """Replaces an exception of the user's own class, which the parent may not be able to load."""
    trace = traceback.format_exc()
    try:
        pickle.loads(pickle.dumps(error))
        known = type(error).__module__.partition(".")[0] in ("builtins", "trainables")
    except Exception:
        known = False
    sent = error if known else RuntimeError(f"{type(error).__name__}: {error}")
    sent.add_note(f"In the environment's process:\n{trace}")
    return sent


def _exit_when_orphaned(parent: int) -> None:
    """A simulator that hangs in a step would never notice that the connection has closed."""
    while os.getppid() == parent:
        time.sleep(1)
    time.sleep(ORPHAN_GRACE_SECONDS)
    os._exit(1)
