"""The folders that hold today's code and the first release's."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "b9a8759"
PACKAGES = ("tuner", "trainables", "search_spaces")


def holds_the_release(folder: Path) -> bool:
    return (folder / "trainables" / "training.py").is_file()


@contextlib.contextmanager
def unpacked_release() -> Iterator[Path | None]:
    """None without git, or in a checkout that lacks the commit."""
    with tempfile.TemporaryDirectory(prefix="speed-release-") as scratch:
        folder = Path(scratch).resolve()
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            archive = ["git", "-C", str(ROOT), "archive", RELEASE, *PACKAGES]
            packed = subprocess.check_output(archive, stderr=subprocess.DEVNULL)
            subprocess.run(["tar", "-x", "-C", folder], input=packed, check=True)
        yield folder if holds_the_release(folder) else None
