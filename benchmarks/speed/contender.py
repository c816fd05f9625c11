"""The base class of the libraries being compared, which times a slice of training."""

import resource
import sys
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Progress:
    """The library's own counters."""

    steps: int
    updates: int
    compile_seconds: float


class Contender(ABC):
    """Results are plain dictionaries, so the process that reads them needs no PyTorch."""

    def __init__(self, device: str) -> None:
        self.device = device

    @abstractmethod
    def train(self, steps: int) -> None: ...

    @abstractmethod
    def progress(self) -> Progress: ...

    def notices(self) -> list[str]:
        return []

    def finish(self) -> None:
        """Waits for queued work, which would otherwise run in the next contender's time."""
        if self.device == "cuda":
            torch.cuda.synchronize()

    def take_turn(self, steps: int) -> dict[str, float]:
        before, cpu_before, started = self.progress(), time.process_time(), time.perf_counter()
        self.train(steps)
        self.finish()
        seconds, cpu_after = time.perf_counter() - started, time.process_time()
        after = self.progress()
        return {
            "seconds": seconds,
            "cpu_seconds": cpu_after - cpu_before,
            "steps": after.steps - before.steps,
            "updates": after.updates - before.updates,
            "compile_seconds": after.compile_seconds - before.compile_seconds,
        }

    def costs(self) -> dict[str, object]:
        unit = 1 if sys.platform == "darwin" else 1024
        return {
            "compile_seconds": self.progress().compile_seconds,
            "peak_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit,
            "device_bytes": torch.cuda.max_memory_reserved() if self.device == "cuda" else None,
            "notices": self.notices(),
        }
