"""Reads scalars from TensorBoard's event files as they grow."""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.types_pb2 import DT_DOUBLE, DT_FLOAT
from tensorboardX.record_writer import masked_crc32c

from trainables.common.settings import suggest
from trainables.script.output import Line
from trainables.script.read import Read
from trainables.script.reader import Reading

HEADER, FOOTER_BYTES = struct.Struct("<QI"), 4  # a record's length and that length's checksum
PACKED = {(DT_FLOAT, 4): "<f", (DT_DOUBLE, 8): "<d"}
MAX_TAGS = 200


class EventFiles:
    def __init__(self, read: Read, own: Path) -> None:
        """`own` is the run's `{dir}`."""
        self._read, self._names = read, read.names_by_tag
        self._folder = Path(str(read.tensorboard).replace("{dir}", str(own)))
        self._offsets = defaultdict[Path, int](int)
        self.tags: set[str] = set()
        """Of the scalars that were seen."""

    def read(self, lines: Iterable[Line] = (), is_due: bool = True) -> list[Reading]:
        """What was added since the last call, in the order of its steps."""
        if not is_due:
            return []
        readings = []
        with suppress(OSError):  # the script may be moving its files
            for path in sorted(self._folder.rglob("*tfevents*")):
                for event in self._new_events(path) if path.is_file() else ():
                    for value in event.summary.value:
                        number = _scalar(value)
                        if number is not None and len(self.tags) < MAX_TAGS:
                            self.tags.add(value.tag)
                        if number is not None and value.tag in self._names:
                            readings.append({"step": event.step, self._names[value.tag]: number})
        return sorted(readings, key=lambda reading: reading["step"])

    def notices(self) -> list[str]:
        return []

    def looked_for(self, redacted: Callable[[str], str]) -> list[str]:
        tag, nothing = self._read.tag, f"No event file in {self._read.tensorboard} has a scalar."
        return [f"read.tag: {tag}", suggest(str(tag), self.tags) if self.tags else nothing]

    def _new_events(self, path: Path) -> Iterator[Any]:
        """Leaves a record that is partly written for the next call."""
        with path.open("rb") as file:
            file.seek(self._offsets[path])
            while len(header := file.read(HEADER.size)) == HEADER.size:
                length, checksum = HEADER.unpack(header)
                if checksum != masked_crc32c(header[:8]):
                    return
                if len(record := file.read(length + FOOTER_BYTES)) < length + FOOTER_BYTES:
                    return
                self._offsets[path] = file.tell()
                with suppress(DecodeError):
                    yield Event.FromString(record[:length])


def _scalar(value: Any) -> float | None:
    """TensorFlow 2 writes a scalar as a tensor, and PyTorch by default as a simple value."""
    if value.HasField("simple_value"):
        return float(value.simple_value)
    tensor = value.tensor
    numbers = [*tensor.float_val, *tensor.double_val, *tensor.int_val, *tensor.int64_val]
    if layout := PACKED.get((tensor.dtype, len(tensor.tensor_content))):
        numbers = list(struct.unpack(layout, tensor.tensor_content))
    return float(numbers[0]) if len(numbers) == 1 else None
