"""Captures a function of fixed shapes as a CUDA graph, so that a call is a single launch."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

WARM_UPS = 3  # cuBLAS and cuDNN set themselves up at their first calls, which cannot be captured

# A failed capture may leave PyTorch's allocators in a bad state, so no other is tried after it.
_failures: list[str] = []


@cache
def _stream() -> torch.cuda.Stream:
    """The process's only capture stream, because cuBLAS keeps a workspace for each stream."""
    return torch.cuda.Stream()


def capture(function: Callable[[], None], changed: Sequence[Tensor]) -> Callable[[], None]:
    """`changed` are the tensors that `function` writes. Capturing leaves them unchanged."""
    if _failures:
        raise RuntimeError(f"an earlier capture in this process failed with {_failures[0]}")
    saved = [tensor.clone() for tensor in changed]
    graph, side, main = torch.cuda.CUDAGraph(), _stream(), torch.cuda.current_stream()

    def restore() -> None:
        for tensor, before in zip(changed, saved, strict=True):
            tensor.copy_(before)

    side.wait_stream(main)
    try:
        with torch.cuda.stream(side):
            for _ in range(WARM_UPS):
                function()
                restore()
        with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
            function()
    except Exception as error:
        _failures.append(type(error).__name__)
        raise
    finally:
        torch.cuda.set_stream(main)  # a capture that fails leaves its own stream current
        main.wait_stream(side)
        restore()
    return graph.replay
