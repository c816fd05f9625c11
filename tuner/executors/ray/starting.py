"""Starts Ray again if it times out: it gives its agents 15 seconds, which a busy machine misses."""

import contextlib
from collections.abc import Callable
from typing import TypeVar

from tenacity import retry, retry_if_exception, stop_after_attempt

T = TypeVar("T")
MAX_STARTS = 4


def timed_out(error: BaseException) -> bool:
    return "timed out" in str(error).lower()


@retry(retry=retry_if_exception(timed_out), stop=stop_after_attempt(MAX_STARTS), reraise=True)
def start(stack: contextlib.ExitStack, attempt: Callable[[contextlib.ExitStack], T]) -> T:
    """What `attempt` puts on its own stack is undone at once if it fails, or else with `stack`."""
    with contextlib.ExitStack() as own:
        started = attempt(own)
        stack.push(own.pop_all())
        return started
