"""TensorBoard files, one for each trial, with environment steps on the horizontal axis."""

import socket
import struct
import time
from pathlib import Path

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import masked_crc32c


class TensorBoardWriter:
    """Appends to the files itself: a `SummaryWriter` costs each trial two threads and a pipe."""

    def __init__(self) -> None:
        self._name = f"events.out.tfevents.{int(time.time())}.{socket.gethostname()}"

    def write(self, folder: Path, steps: int, metrics: dict[str, float | None]) -> None:
        event = Event(wall_time=time.time(), step=steps)
        for name, value in metrics.items():
            if value is not None:
                event.summary.value.add(tag=name, simple_value=value)
        with (folder / self._name).open("ab") as file:
            if file.tell() == 0:
                file.write(_framed(Event(wall_time=event.wall_time, file_version="brain.Event:2")))
            file.write(_framed(event))


def _framed(event: Event) -> bytes:
    """A TFRecord: the length and then the data, each followed by its checksum."""
    data = event.SerializeToString()
    parts = (struct.pack("<Q", len(data)), data)
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in parts)
