"""Environments that are a danger to the process that builds them."""

import ctypes
import os
import time
from pathlib import Path

from toys import Constant

with Path("importers").open("a") as file:
    print(os.getpid(), file=file)


class Trouble(Exception):
    pass


class Hazard(Constant):
    def __init__(self, mode="sound", reward=1.0):
        if mode == "crash":
            ctypes.string_at(0)
        if mode == "hang":
            time.sleep(3600)
        if mode == "illegal" or Path("down").exists():
            raise Trouble("no simulator")
        super().__init__(reward)
