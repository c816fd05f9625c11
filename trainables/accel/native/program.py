"""A compiled function: its instructions, with memory allocated and addresses linked."""

import ctypes
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import groupby

import torch

from trainables.accel.native.fuse import fuse
from trainables.accel.native.instructions import (
    Instruction,
    Linker,
    Product,
    TorchFallback,
    Unfused,
    touched,
)
from trainables.accel.native.lower import lower
from trainables.accel.native.record import record
from trainables.accel.native.shared_patches import lower_stacks
from trainables.accel.native.tiling import planned

MAX_MULTIPLICATIONS_PER_CALL = 10**9  # a few hundredths of a second: signals wait for a call to end


class Program:
    """`program(n)` has the same effect as `n` calls of `function`."""

    def __init__(self, function: Callable[[], None], library: ctypes.CDLL) -> None:
        calls, lanes = record(function), library.lanes()
        stacked = lower_stacks(calls, lanes)
        each = (stacked[id(c)] if id(c) in stacked else lower(c, library) for c in calls)
        self.instructions = planned(fuse([one for lowered in each for one in lowered]), lanes)
        _allocate(self.instructions)
        work = sum(i.multiplications for i in self.instructions if isinstance(i, Product | Unfused))
        self._max_repeats = max(1, MAX_MULTIPLICATIONS_PER_CALL // max(work, 1))
        self._link = link = Linker(library)
        self._parts: list[Callable[[], object]] = []
        self._repeat: Callable[[int], bool] | None = None
        for _, group in groupby(self.instructions, lambda one: isinstance(one, TorchFallback)):
            words = []
            for one in group:
                if isinstance(one, TorchFallback):
                    self._parts.append(one.bound())
                else:
                    words.append(link.instruction(one))
            if words:
                run = partial(library.run, link.array(words), len(words))
                self._parts.append(partial(run, 1))
                if len(words) == len(self.instructions):
                    self._repeat = run

    def __call__(self, times: int = 1) -> None:
        limit = self._max_repeats
        if self._repeat is not None and times <= limit:
            in_range = self._repeat(times)
        elif self._repeat is not None:
            in_range = all(self._repeat(min(limit, left)) for left in range(times, 0, -limit))
        else:
            in_range = all(part() is not False for _ in range(times) for part in self._parts)
        if not in_range:
            raise IndexError("an index is out of range")


def _allocate(program: list[Instruction]) -> None:
    """Gives each temporary the memory that was freed last, as that is likeliest to be cached."""
    uses = [[buffer for buffer in touched(one) if buffer.temporary] for one in program]
    last_use = {buffer: position for position, used in enumerate(uses) for buffer in used}
    free: defaultdict[int, list[torch.UntypedStorage]] = defaultdict(list)
    for position, used in enumerate(uses):
        for buffer in used:
            if buffer.storage is None:
                spare = free[buffer.size]
                buffer.storage = spare.pop() if spare else torch.UntypedStorage(buffer.size)
        for buffer in used:
            if last_use[buffer] == position and buffer.storage is not None:
                free[buffer.size].append(buffer.storage)
