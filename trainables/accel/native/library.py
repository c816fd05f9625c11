"""Builds the kernels for this processor, once, in a cache that any number of workers share."""

import contextlib
import ctypes
import hashlib
import os
import shutil
import subprocess
import tempfile
import threading
import uuid
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from trainables.common import atomic

SOURCES = Path(__file__).with_name("kernels")
FLAGS = (
    *("-std=c++17", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-fopenmp-simd"),
    # These let loops be vectorised. Unlike -ffast-math, they keep NaN and the order of sums.
    *("-fno-math-errno", "-fno-trapping-math", "-ffp-contract=fast"),
)
# The flag for this processor depends on the compiler and architecture. The first that works wins.
NATIVE_FLAGS = (
    ("-march=native", "-mprefer-vector-width=512"),
    ("-mcpu=native",),
    (),
)
SECONDS_TO_WAIT = 60  # for another worker's build, before starting a second one


class BuildError(RuntimeError):
    pass


def find_compiler() -> tuple[str, ...] | None:
    """The compiler's command. `CXX` may have several words, such as `ccache g++`."""
    given = os.environ.get("CXX", "").strip()
    commands = [[given], given.split()] if given else [["g++"], ["clang++"], ["c++"]]
    found = ((shutil.which(name), options) for name, *options in commands)
    return next(((path, *options) for path, options in found if path), None)


def cache_folder() -> Path:
    if chosen := os.environ.get("TUNER_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rl-tuner")


def build_in_background() -> None:
    """Fills an empty cache while workers start. They meet any error again, and report it."""

    def build() -> None:
        with contextlib.suppress(OSError, BuildError):
            if compiler := find_compiler():
                _load(compiler, folder)

    folder = cache_folder()  # now, as the home folder is another while Ray starts
    threading.Thread(target=build, name="building kernels").start()


@cache
def load(compiler: tuple[str, ...]) -> ctypes.CDLL:
    return _load(compiler, cache_folder())


def _load(compiler: tuple[str, ...], cache: Path) -> ctypes.CDLL:
    command, features = _command(compiler)
    # A cluster's nodes may share a home folder and yet have different processors.
    digest = hashlib.sha256(repr((command, features)).encode())
    for source in sorted(SOURCES.iterdir()):
        digest.update(source.read_bytes())
    try:
        return _load_or_build(command, cache / f"kernels-{digest.hexdigest()[:24]}.so")
    except OSError:  # a cache that is read-only, full, or mounted with noexec
        with tempfile.TemporaryDirectory(prefix="tuner-kernels-") as folder:
            return _load_or_build(command, Path(folder, "kernels.so"))


def _command(compiler: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The full command, and the macros that identify the compiler and the processor."""
    for target in NATIVE_FLAGS:
        asked = _run([*compiler, *target, "-dM", "-E", "-x", "c++", os.devnull])
        if asked.returncode == 0:
            return [*compiler, *target, *FLAGS], sorted(asked.stdout.splitlines())
    raise BuildError(_error_line(asked))


def _load_or_build(command: list[str], path: Path) -> ctypes.CDLL:
    if not _is_intact(path):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        # The lock only avoids duplicate builds. The atomic write makes sharing safe.
        with contextlib.ExitStack() as held:
            with contextlib.suppress(Timeout, NotImplementedError):
                held.enter_context(FileLock(path.with_suffix(".lock"), timeout=SECONDS_TO_WAIT))
            if not _is_intact(path):
                _build(command, path)
    library = ctypes.CDLL(str(path.absolute()))
    library.run.argtypes = (ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
    library.run.restype = ctypes.c_bool
    return library


def _build(command: list[str], path: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="tuner-build-") as folder:
        built = _run([*command, str(SOURCES / "kernels.cpp"), "-o", str(Path(folder, path.name))])
        if built.returncode:
            raise BuildError(_error_line(built))
        code = Path(folder, path.name).read_bytes()
    atomic.write_atomically(path, code + hashlib.sha256(code).digest(), f".{uuid.uuid4().hex}")


def _is_intact(path: Path) -> bool:
    """Loading a truncated library would crash, so each library ends with its own digest."""
    content = path.read_bytes() if path.exists() else b""
    return hashlib.sha256(content[:-32]).digest() == content[-32:]


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)


def _error_line(outcome: subprocess.CompletedProcess[str]) -> str:
    lines = outcome.stderr.splitlines() or [f"{outcome.args[0]} exited with {outcome.returncode}"]
    return next((line for line in lines if "error" in line), lines[0])
