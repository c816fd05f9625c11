"""`doctor`: checks this machine and installation, and suggests a fix for what is missing."""

import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from importlib.util import find_spec
from typing import Literal, NamedTuple

from packaging.requirements import Requirement

from trainables.common.extras import EXTRAS
from trainables.common.settings import install
from tuner.core import words
from tuner.core.machine import usable_cores, usable_memory

SHOWN_PACKAGES = ("torch", "ray", "gymnasium", "ale-py", "hyperopt", "numpy")
MIN_BYTES = 2e9


class Finding(NamedTuple):
    """`absent` marks an optional part, `warning` costs speed or space, `problem` stops a study."""

    name: str
    found: str
    state: Literal["ok", "absent", "warning", "problem"] = "ok"
    fix: str | None = None


def check_installation() -> Iterator[Finding]:
    yield Finding("python", f"{platform.python_version()} at {sys.executable}")
    yield from _packages()
    yield Finding("cores", f"{usable_cores()} usable, on {platform.system()} {platform.machine()}")
    for name, size, state, fix in (
        ("memory", usable_memory(), "usable", "Ray and one trial need 2 GB. Add memory."),
        ("disk", shutil.disk_usage(".").free, "free here", "Give --out a folder on another disk."),
    ):
        found = f"{words.size(size)} {state}"
        yield Finding(name, found) if size >= MIN_BYTES else Finding(name, found, "warning", fix)
    for part in (_gpus, _compiler, _extras):
        try:
            yield from part()
        except Exception as error:  # a broken installation is what this command is for
            cause = f"cannot be checked: {type(error).__name__}: {error}"
            yield Finding(part.__name__[1:], cause, "problem", "In the checkout: pip install .")


def _packages() -> Iterator[Finding]:
    try:
        yield Finding("rl-tuner", metadata.version("rl-tuner"))
        required = [Requirement(line) for line in metadata.requires("rl-tuner") or ()]
    except metadata.PackageNotFoundError:
        yield Finding("rl-tuner", "not installed", "warning", "In the checkout: pip install .")
        required = [Requirement(name) for name in SHOWN_PACKAGES]
    for one in (one for one in required if not one.marker):
        try:
            version = metadata.version(one.name)
        except metadata.PackageNotFoundError:
            version = None
        if version is None or not one.specifier.contains(version, prereleases=True):
            found = f"{version}, which is not supported" if version else "not installed"
            yield Finding(one.name, found, "problem", f"pip install '{one}'")
        elif one.name in SHOWN_PACKAGES:
            yield Finding(one.name, version)


def _gpus() -> Iterator[Finding]:
    import torch

    from trainables.accel.gpus import GpuUnusable, usable_cards

    try:
        cards = usable_cards()
    except GpuUnusable as error:
        if not (count := _count_driver_gpus() or torch.cuda.device_count()):
            yield Finding("gpus", "none, so trials run on the CPU", "absent")
            return
        fix = "Install a PyTorch for CUDA: see pytorch.org."
        if torch.version.cuda:
            fix = (
                f"Install a driver for CUDA {torch.version.cuda}, or a PyTorch for this driver and "
                "card. To leave out one card, list the others in CUDA_VISIBLE_DEVICES."
            )
        yield Finding("gpus", f"{count}, which PyTorch cannot use: {error}", "warning", fix)
    else:
        yield Finding("gpus", ", ".join(f"{one.name} ({words.size(one.memory)})" for one in cards))


def _count_driver_gpus() -> int:
    try:
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return 0
    return sum(line.startswith(b"GPU") for line in listed.stdout.splitlines())


def _compiler() -> Iterator[Finding]:
    """Builds the kernels, as only that proves that the compiler works."""
    from trainables.accel.native.library import BuildError, find_compiler, load

    fix = "Training is several times slower. Install one (apt install g++), or name one in CXX."
    if (compiler := find_compiler()) is None:
        yield Finding("compiler", "no C++ compiler", "warning", fix)
        return
    try:
        load(compiler)
        yield Finding("compiler", f"{' '.join(compiler)} builds the kernels")
    except (BuildError, OSError) as error:
        yield Finding("compiler", f"{compiler[0]} cannot build: {error}", "warning", fix)


def _extras() -> Iterator[Finding]:
    installed = [name for name, extra in EXTRAS.items() if all(map(find_spec, extra.modules))]
    yield Finding("extras", ", ".join(installed) or "none")
    for name in (name for name in EXTRAS if name not in installed):
        yield Finding(name, f"not installed; for {EXTRAS[name].purpose}", "absent", install(name))
