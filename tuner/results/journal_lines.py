"""Encodes an event as a journal line with a checksum, and decodes lines, damaged ones included."""

import json
import operator
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, reduce
from typing import Any

import msgspec

from tuner.results import migrations
from tuner.results.events import KINDS, Event, name_of

START = '{"event": "'
ENDING = re.compile(rb', "seq": (\d+), "crc": "([0-9a-f]{8})"\}\s*\Z')
MAX_ENDING_BYTES = 50

_ANY_EVENT: Any = reduce(operator.or_, KINDS)
_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(_ANY_EVENT)
_fields = cache(msgspec.structs.fields)


def encode(event: Event, seq: int) -> bytes:
    return with_checksum(as_data(event), seq)


def as_data(event: Event) -> dict[str, Any]:
    """The JSON object of an event's line. Optional fields that are None are left out."""
    data = {"event": name_of(type(event)), "time": event.time}
    for field in _fields(type(event)):
        if (value := getattr(event, field.name)) is not None or field.required:
            data[field.encode_name] = value
    return data


def with_checksum(data: dict[str, Any], seq: int) -> bytes:
    """`seq` counts lines from 1, and `crc` is the CRC-32 of all that comes before its key."""
    fields = {key: value for key, value in data.items() if key not in ("seq", "crc")}
    body = json.dumps(fields | {"seq": seq}, allow_nan=False)[:-1].encode()
    return b'%s, "crc": "%08x"}\n' % (body, zlib.crc32(body))


def verified_seq(line: bytes) -> int | None:
    """The line's number, if it has a correct checksum."""
    found = ENDING.search(line, max(0, len(line) - MAX_ENDING_BYTES))
    if found and zlib.crc32(line[: found.end(1)]) == int(found[2], 16):
        return int(found[1])
    return None


def decode(line: bytes) -> Event | None:
    """None for a damaged line. Raises `ValidationError` for an intact one that is no event."""
    if verified_seq(line):
        try:
            return _DECODER.decode(line)
        except msgspec.DecodeError:  # as for the lone surrogates of a file name that is not UTF-8
            return from_data(json.loads(line))
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        if not (data := json.loads(line)).keys() & {"seq", "crc"}:
            return from_data(data)
    return None


def from_data(data: dict[str, Any]) -> Event:
    """Validates a line's JSON object, of any format."""
    event: Event = msgspec.convert(migrations.upgrade(data), _ANY_EVENT)
    return event


def salvage(line: bytes) -> Iterator[Event | bytes]:
    """The whole events within a damaged line, and the bytes around them."""
    text, used = line.decode("latin-1"), 0
    for start in (found.start() for found in re.finditer(re.escape(START), text)):
        with suppress(ValueError):
            end = json.JSONDecoder().raw_decode(text, start)[1]
            if start >= used and (event := decode(line[start:end])):
                yield from (line[used:start], event)
                used = end
    yield line[used:]
