"""The hardware and the versions that a result was measured on."""

import contextlib
import os
import platform
import subprocess
import sys
from importlib import metadata
from pathlib import Path

PACKAGES = ("torch", "numpy", "gymnasium", "ale-py", "mujoco", "stable-baselines3", "sbx-rl", "jax")


def cores() -> list[int]:
    """The cores that a process can be pinned to, which works only on Linux."""
    return sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []


def gpu() -> str | None:
    """Asks a separate process: importing PyTorch here would inflate the workers' peak memory."""
    script = "import torch; torch.cuda.is_available() and print(torch.cuda.get_device_name())"
    answer = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True)
    return answer.stdout.strip() or None


def describe(core: int | None, gpu_name: str | None) -> dict[str, str]:
    facts = {
        "CPU": processor(),
        "core": "not pinned" if core is None else f"{core} of {os.cpu_count()}",
        "cores of a search": str(len(cores()) or os.cpu_count()),
        **({"GPU": gpu_name} if gpu_name else {}),
        "system": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
    }
    for package in PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            facts[package] = metadata.version(package)
    return facts


def processor(info: Path = Path("/proc/cpuinfo")) -> str:
    """With its generation, which a virtual machine leaves out of the name."""
    with contextlib.suppress(OSError, KeyError):
        pairs = (line.partition(":") for line in info.read_text().splitlines())
        facts = {name.strip(): value.strip() for name, _, value in pairs}
        return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"
    return platform.processor() or "unknown"
