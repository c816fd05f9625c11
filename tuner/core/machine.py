"""The cores and memory that this process may use, which can be less than the machine has."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

CONTROL_GROUPS = Path("/sys/fs/cgroup")
OWN_GROUPS = Path("/proc/self/cgroup")


def usable_cores() -> int:
    """The fewest that CPU affinity, a container's quota or SLURM allows."""
    import joblib  # here, as it imports NumPy

    slurm = (os.getenv(name, "") for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"))
    granted = [int(count) for count in slurm if count.isdecimal() and int(count)]
    # joblib reads only the root control group, and rounds its quota up.
    quotas = [max(1, quota // period) for quota, period in _limits("cpu.max")]
    return min([int(joblib.cpu_count()), *granted, *quotas])


def usable_memory() -> int:
    limits = (*_limits("memory.max"), *_limits("memory/memory.limit_in_bytes"))
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


def _limits(name: str) -> Iterator[list[int]]:
    """Reads a limit of this process's control group and of its parents. `max` is no limit."""
    own = Path()
    with contextlib.suppress(OSError):
        own = Path(OWN_GROUPS.read_text().rpartition("0::/")[2].strip())
    for group in (own, *own.parents):
        with contextlib.suppress(OSError, ValueError):
            if numbers := [int(n) for n in (CONTROL_GROUPS / group / name).read_text().split()]:
                yield numbers
