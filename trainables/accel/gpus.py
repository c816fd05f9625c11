"""Finds out whether PyTorch can use this process's GPUs, and what an error says about them."""

import enum
import re
from typing import NamedTuple

import torch

CONTEXT_BYTES = 1_000_000_000  # an allowance for a process's CUDA context, cuBLAS and cuDNN
WHOLE_CARD = 0.8  # of its memory. The context and a display take some of the rest
CUDA_ERROR = re.compile(r"CUDA (driver )?error|cuDNN error|CU(BLAS|DNN|SOLVER)_STATUS_")
NO_MEMORY = re.compile(r"out of memory|ALLOC(ATION)?_FAILED|busy or unavailable")
REQUEST = re.compile(r"Tried to allocate ([\d.]+) ([KMG])iB")


class Card(NamedTuple):
    name: str
    memory: int


class GpuUnusable(Exception):
    """Says why PyTorch cannot compute on a GPU here."""


class GpuFault(enum.Enum):
    UNAVAILABLE = enum.auto()
    """The card does not work, or others have filled it. That says nothing about the run."""
    ERROR = enum.auto()
    """The run may be the cause: it needs more than the card has, or a kernel failed."""


def usable_cards(limit: int | None = None) -> list[Card]:
    """Computes on each of the first `limit` cards. Raises `GpuUnusable` if any fails or none is.

    Counting cards is not enough: one may be too old for PyTorch's kernels, or its driver may be.
    """
    if not torch.cuda.is_available() and not torch.backends.cuda.is_built():
        raise GpuUnusable(f"PyTorch {torch.__version__} is a CPU build")
    cards, which = [], ""
    try:
        torch.cuda.init()
        for index in range(torch.cuda.device_count())[:limit]:
            properties = torch.cuda.get_device_properties(index)
            which = f"card {index}, {properties.name}: "
            torch.ones(1, device=f"cuda:{index}").add(1).item()
            cards.append(Card(properties.name, properties.total_memory))
    except Exception as error:
        raise GpuUnusable(which + str(error).strip().partition("\n")[0].rstrip(".")) from error
    return cards


def gpu_fault(error: BaseException | None) -> GpuFault | None:
    """None if neither `error` nor any of its causes came from a GPU."""
    if error is None:
        return None
    if isinstance(error, GpuUnusable):
        return GpuFault.UNAVAILABLE
    if isinstance(error, torch.OutOfMemoryError):
        return GpuFault.ERROR if _needs_the_whole_card(str(error)) else GpuFault.UNAVAILABLE
    if isinstance(error, RuntimeError) and CUDA_ERROR.search(str(error)):
        return GpuFault.UNAVAILABLE if NO_MEMORY.search(str(error)) else GpuFault.ERROR
    return gpu_fault(error.__cause__)


def _needs_the_whole_card(message: str) -> bool:
    """Whether what this process holds, and what it was refused, would fill an empty card."""
    if not torch.cuda.is_available():
        return True
    request = REQUEST.search(message)
    refused = float(request[1]) * 1024 ** (1 + "KMG".index(request[2])) if request else 0
    total = torch.cuda.get_device_properties().total_memory
    return bool(torch.cuda.memory_reserved() + refused > WHOLE_CARD * total)
