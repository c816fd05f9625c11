"""Where and how an update runs: the device, the threads, and compilation."""

import contextlib
import os
import shutil
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from trainables.data import Array, Batch

Update = Callable[[dict[str, Tensor], Batch[Tensor]], None]

NO_COMPILER = "No C++ compiler was found, so updates run eagerly. Install g++ or clang for speed."

# Compiled updates by their traced code and shapes, for the later trials of a reused worker.
_compiled: dict[str, Callable[..., object]] = {}


def has_compiler() -> bool:
    usual = {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++")  # where Inductor looks
    return shutil.which(os.environ.get("CXX", usual)) is not None


class DeviceArray:
    """A tensor at a fixed address that NumPy arrays are copied into.

    The last bits of a BLAS result can depend on its inputs' alignment, which NumPy leaves to
    chance. Going through PyTorch's aligned memory is what lets a trial repeat exactly.
    """

    def __init__(self, like: Array, device: torch.device) -> None:
        self.tensor = torch.empty(like.shape, dtype=torch.from_numpy(like).dtype, device=device)
        self._view = self.tensor.numpy() if device.type == "cpu" else None

    def set(self, values: Array) -> None:
        if self._view is not None:
            self._view[...] = values
        else:
            self.tensor.copy_(torch.from_numpy(values))


class Accelerator:
    def __init__(self, *, compile: bool, threads: int = 1, allow_gpu: bool = True) -> None:
        self.device = torch.device("cuda" if allow_gpu and torch.cuda.is_available() else "cpu")
        self.threads = threads
        self.compiling = compile
        self.compile_seconds = 0.0
        self.notices: list[str] = []
        if compile and not has_compiler():
            self._fall_back(NO_COMPILER)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """The settings under which all training and acting runs."""
        torch.set_num_threads(self.threads)
        torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are slow
        try:
            yield
        finally:
            torch.set_flush_denormal(False)

    def array_like(self, like: Array) -> DeviceArray:
        return DeviceArray(like, self.device)

    def bind(
        self, update: Update, state: dict[str, Tensor], batch: Batch[Tensor]
    ) -> Callable[[], None]:
        """A call of `update` on these very tensors, compiled if that was asked for and works."""
        if self.compiling:
            started = time.perf_counter()
            try:
                return _compile(update, state, batch)
            except Exception as error:  # a broken toolchain must not cost the trial
                cause = f"{type(error).__name__}: {error}".splitlines()[0]
                self._fall_back(f"Compiling failed, so updates run eagerly ({cause}).")
            finally:
                self.compile_seconds += time.perf_counter() - started
        return partial(update, state, batch)

    def _fall_back(self, notice: str) -> None:
        self.compiling = False
        self.notices.append(notice)


def trace(update: Update, state: dict[str, Tensor], batch: Batch[Tensor]) -> torch.fx.GraphModule:
    """`update` as one graph, gradients included. Raises if it reads a tensor's value."""
    from torch.fx.experimental.proxy_tensor import make_fx

    def flat(*tensors: Tensor) -> tuple[()]:
        update(dict(zip(state, tensors, strict=False)), Batch(*tensors[len(state) :]))
        return ()

    graph = make_fx(flat)(*(tensor.clone() for tensor in (*state.values(), *batch)))
    for node in graph.graph.nodes:
        node.meta.clear()  # the tracer's stand-in tensors would clash with Inductor's own
    return graph


def _compile(update: Update, state: dict[str, Tensor], batch: Batch[Tensor]) -> Callable[[], None]:
    """Hands the graph straight to Inductor.

    `torch.compile` would check its guards at every call, which for a small network costs as much
    as the update. Shapes are static: code made for dynamic ones depends on the sizes that it first
    met, so a trial's result would depend on the trial before it.
    """
    import torch._inductor

    tensors = [*state.values(), *batch]
    graph = trace(update, state, batch)
    key = repr(
        (graph.code, [(t.shape, t.dtype, t.device) for t in tensors], torch.get_num_threads())
    )
    if key not in _compiled:
        options = {
            "cpp_wrapper": tensors[0].device.type == "cpu",
            "size_asserts": False,
            "compile_threads": 1,  # a pool of compilers would take cores that are not this trial's
        }
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            compiled = torch._inductor.compile(graph, tensors, options)  # type: ignore[arg-type]
            compiled(*(tensor.clone() for tensor in tensors))  # some failures wait for a first call
        _compiled[key] = compiled
    return partial(_compiled[key], *tensors)  # type: ignore[return-value]
