"""Serves the application on loopback."""

import errno
import gc
import logging
import secrets
import socket
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import waitress

from tuner.core.errors import InputError
from tuner.results import files
from tuner.web.application import create_app
from tuner.web.videos import Videos

HOST, USUAL_PORT = "127.0.0.1", 8270
THREADS = 8  # stopping a study and recording a video each hold one while they wait
OBJECTS_BETWEEN_COLLECTIONS = 100_000  # at the default, collecting takes as long as reading


def serve(root: Path, port: int | None, announce: Callable[[str], None]) -> None:
    """Runs until it is interrupted. `announce` gets the address to open, with its token."""
    if not root.is_dir() and root != files.RUNS:  # which the first study makes
        raise InputError(f"{root}: is not a folder. Name the one that holds your studies.")
    token = secrets.token_urlsafe(32)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a busy moment is no fault
    with _listening(port) as listener, closing(Videos()) as videos:
        app = create_app(root, token, videos)
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        announce(f"http://{HOST}:{listener.getsockname()[1]}/?token={token}")
        waitress.serve(app, sockets=[listener], threads=THREADS, _quiet=True)


def _listening(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listening(0)
        cause = "is in use" if error.errno == errno.EADDRINUSE else "cannot be opened"
        raise InputError(f"--port {port}: {cause}. Name another, or leave it out.") from None
