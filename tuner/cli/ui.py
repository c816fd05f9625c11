import os
import stat
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from typer import Argument, Option

from tuner.cli import printing
from tuner.cli.report import exiting_on_signals
from tuner.results import files


def ui(
    root: Path = Argument(files.RUNS, metavar="[ROOT]", help="A folder of studies, or one study."),
    port: int | None = Option(
        None, min=0, max=65_535, help="By default 8270, or any free one if that is taken."
    ),
) -> None:
    """Serve a live page on which to watch, compare and steer the studies under a folder."""
    from tuner.web.server import serve

    with ExitStack() as stack, exiting_on_signals():

        def announce(address: str) -> None:
            if stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):  # a log, which others may read
                file = stack.enter_context(tempfile.NamedTemporaryFile("w", prefix="tuner-ui-"))
                print(address, file=file, flush=True)
                address = f"the address in {file.name}, which only you can read"
            printing.progress(f"Open {address}")
            printing.progress("Its token lets you steer these studies, so keep it to yourself.")
            printing.progress("Ctrl-C ends the page, and no study.")

        serve(root, port, announce)
