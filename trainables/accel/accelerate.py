"""Chooses a learner's device and threads, and compiles its functions."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from torch import Tensor

from trainables.accel import cuda_graph
from trainables.accel.native import library
from trainables.accel.native.instructions import TorchFallback
from trainables.accel.native.program import Program

Runner = Callable[[int], None]
"""Runs a function the given number of times."""

NO_COMPILER = "No C++ compiler was found, so updates run eagerly. Install g++ or clang for speed."


class Accelerator:
    def __init__(self, *, compile: bool, threads: int = 1, allow_gpu: bool = True) -> None:
        self.device = torch.device("cuda" if allow_gpu and torch.cuda.is_available() else "cpu")
        self.threads = threads
        self.compiling = compile
        self.compile_seconds = 0.0
        self._left_to_torch = False
        self.notices: list[str] = []
        self._compiler = library.find_compiler()
        if compile and self.device.type == "cpu" and self._compiler is None:
            self.fall_back(NO_COMPILER)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Applies PyTorch's global settings for training and acting."""
        torch.set_num_threads(self.threads)
        with contextlib.ExitStack() as undo:
            torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are slow
            undo.callback(torch.set_flush_denormal, False)
            if self.device.type == "cuda":
                undo.enter_context(_tf32_by_default())
                undo.enter_context(_deterministic_cudnn())
            yield

    @property
    def device_name(self) -> str:
        """`cpu`, or the model of the card."""
        on_gpu = self.device.type == "cuda"
        return str(torch.cuda.get_device_properties(self.device).name) if on_gpu else "cpu"

    @property
    def rows_are_exact(self) -> bool:
        """Whether only our kernels have run. With them no row's bits depend on the other rows."""
        return self.compiling and self.device.type == "cpu" and not self._left_to_torch

    def bind(self, function: Callable[[], None], changed: Sequence[Tensor]) -> Runner:
        """Compiles `function` if that is on and works. It must write only to `changed`."""
        if self.compiling:
            started, on_gpu = time.perf_counter(), self.device.type == "cuda"
            try:
                if on_gpu:
                    return partial(_repeat, cuda_graph.capture(function, changed))
                program = Program(function, library.load(self._compiler))
                self._left_to_torch |= any(
                    isinstance(i, TorchFallback) for i in program.instructions
                )
                return program
            except torch.OutOfMemoryError:
                raise  # the run waits for room, and is not slow for the rest of its steps
            except Exception as error:  # a broken toolchain must not fail the trial
                what = "Capturing a CUDA graph" if on_gpu else "Compiling"
                cause = f"{type(error).__name__}: {error}".splitlines()[0]
                self.fall_back(f"{what} failed, so updates run eagerly ({cause}).")
            finally:
                self.compile_seconds += time.perf_counter() - started
        return partial(_repeat, function)

    def fall_back(self, notice: str) -> None:
        self.compiling = False
        self.notices.append(notice)


@contextlib.contextmanager
def _tf32_by_default() -> Iterator[None]:
    """Leaves alone a precision that a user's code chooses. cuDNN uses TF32 without being asked.

    Reading `allow_tf32` raises whenever it disagrees with `fp32_precision`. Setting it sets both,
    so it is only ever set here, and a user's code can read either.
    """
    matmul = torch.backends.cuda.matmul
    if matmul.fp32_precision != "none":
        yield
        return
    matmul.allow_tf32 = True
    try:
        yield
    finally:
        after = "none" if matmul.fp32_precision == "tf32" else matmul.fp32_precision
        matmul.allow_tf32 = False
        matmul.fp32_precision = after


@contextlib.contextmanager
def _deterministic_cudnn() -> Iterator[None]:
    """`cudnn.flags` would read `allow_tf32`."""
    cudnn = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.benchmark
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        yield
    finally:
        cudnn.deterministic, cudnn.benchmark = before


def _repeat(function: Callable[[], None], times: int) -> None:
    for _ in range(times):
        function()
