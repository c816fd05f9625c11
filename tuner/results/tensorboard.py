"""TensorBoard files, one for each trial, with environment steps on the horizontal axis."""

import socket
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter, register_writer_factory

from trainables.common.messages import Metrics


def _open_to_append(address: str) -> BinaryIO:
    """By itself, a RecordWriter empties the file that it opens."""
    return Path(address.partition(":")[2]).open("ab")


register_writer_factory("append", SimpleNamespace(open=_open_to_append))


class TensorBoardWriter:
    """Opens a file for each report: a `SummaryWriter` costs each trial two threads and a pipe."""

    def __init__(self) -> None:
        self._name = f"events.out.tfevents.{int(time.time())}.{socket.gethostname()}"

    def write(self, folder: Path, steps: int, metrics: Metrics) -> None:
        path, event = folder / self._name, Event(wall_time=time.time(), step=steps)
        for name, value in metrics.items():
            if value is not None:
                event.summary.value.add(tag=name, simple_value=value)
        header = Event(wall_time=time.time(), file_version="brain.Event:2")
        wanted = [event] if path.exists() else [header, event]
        with closing(RecordWriter(f"append:{path}")) as file:
            for each in wanted:
                file.write(each.SerializeToString())
