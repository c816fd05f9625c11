"""An environment whose troubles are set off by files in the folder that `TROUBLES` names."""

import contextlib
import ctypes
import os
import sys
import time
from pathlib import Path

from toys import Wanderer

BONUS = 0.0
LEAKED = []


def is_on(trouble):
    return Path(os.environ["TROUBLES"], trouble).exists()


def strikes(trouble):
    """Once, in one worker."""
    with contextlib.suppress(FileNotFoundError):
        if "tuner.cli" not in sys.modules:
            Path(os.environ["TROUBLES"], trouble).unlink()
            return True
    return False


class Troubled(Wanderer):
    def __init__(self, prize):
        if is_on("outage"):
            raise ConnectionError("the simulator is down")
        super().__init__()
        self.prize = float(Path(prize).read_text())

    def step(self, action):
        time.sleep(0 if is_on("hurry") else 0.1 if is_on("crawl") else 0.004)
        if is_on("outage") or strikes("exception"):
            raise ConnectionError("the simulator is down")
        if strikes("segfault"):
            ctypes.string_at(0)
        if strikes("hang"):
            time.sleep(3600)
        if strikes("leak"):
            LEAKED.append(b"x" * 10**9)
        seen, reward, *rest = super().step(action)
        return seen, reward * self.prize + BONUS, *rest
