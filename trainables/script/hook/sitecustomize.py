"""Lists the files that a Python script runs, reads and writes. It changes nothing else.

It runs in the script's own interpreter, so it keeps to old syntax and the standard library.
"""

# Importing pathlib would slow every start.
# ruff: noqa: PTH100, PTH110, PTH117, PTH120, PTH123
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LIBRARY = os.path.dirname(os.__file__) + os.sep


def watch(log: str) -> None:
    seen = {"w" + log}

    def note(kind: str, name: "Any") -> None:
        name = os.fsdecode(name)
        entry = kind + os.path.abspath(name)
        if entry not in seen and not (name.startswith(LIBRARY) or "-packages/" in name):
            seen.add(entry)
            with open(log, "ab", 0) as file:  # never kept open, as a daemon reuses descriptors
                file.write(os.fsencode(("/" if os.path.isabs(name) else ".") + entry) + b"\0")

    def hook(event: str, arguments: "Any") -> None:
        try:
            if event == "open":
                note("w" if arguments[2] & (os.O_WRONLY | os.O_RDWR) else "r", arguments[0])
            elif event == "os.rename":
                note("w", arguments[1])
            elif event == "exec" and arguments[0].co_filename.endswith(".py"):
                note("x", arguments[0].co_filename)
        except Exception:  # it would surface in the script
            return

    sys.addaudithook(hook)


if __name__ == "sitecustomize":
    sys.path.remove(os.path.dirname(__file__))
    if hasattr(sys, "addaudithook") and os.path.exists(os.getenv("TUNER_FILES_USED", "")):
        watch(os.environ["TUNER_FILES_USED"])
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # the one that this one hides
    except ImportError:
        sys.modules[__name__] = this
