"""The parent of a user's script, run as a program. It lets no descendant outlive the run.

The run is over once the script exits, or standard input closes, as it does however the worker ends.
"""

import ctypes
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

SECONDS_TO_EXIT = 3.0  # between SIGTERM and SIGKILL
SECONDS_BETWEEN_LOOKS = 0.05
PR_SET_CHILD_SUBREAPER = 36
CANNOT_START = 127  # as in a shell


def main(arguments: list[str]) -> int:
    """Returns the script's exit status, or 128 plus the signal that ended it."""
    requests: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: requests.append(received))
    if child := os.fork():  # a Ray worker kills its own children as it exits, but not theirs
        return _status(os.waitpid(child, 0)[1])
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that daemons stay descendants
    try:
        script = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        print(f"{arguments[0]} cannot be started: {error.strerror}")
        return CANNOT_START
    ended: dict[int, int] = {}
    while not requests and _reap(ended) and script.pid not in ended:
        if select.select([sys.stdin], [], [], SECONDS_BETWEEN_LOOKS)[0]:
            requests.append(signal.SIGTERM)
    # A script may answer SIGTERM by exiting with 0, which must not pass for a finished training.
    status = 128 + requests[0] if requests else ended[script.pid]
    _signal_all(signal.SIGTERM)
    deadline = time.monotonic() + SECONDS_TO_EXIT
    while _reap({}):
        if time.monotonic() > deadline:
            _signal_all(signal.SIGKILL)
        time.sleep(SECONDS_BETWEEN_LOOKS / 5)
    return status


def _reap(ended: dict[int, int]) -> bool:
    """Notes the status of each child that has ended, and returns whether any is left."""
    try:
        while (found := os.waitpid(-1, os.WNOHANG))[0]:
            ended[found[0]] = _status(found[1])
    except ChildProcessError:
        return False
    return True


def _signal_all(number: int) -> None:
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.send_signal(number)


def _status(waited: int) -> int:
    code = os.waitstatus_to_exitcode(waited)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
