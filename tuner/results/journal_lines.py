"""One line of a journal: how an event is written, and how damage to it is noticed."""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

Event = dict[str, Any]
FIRST_FORMAT_WITH_CHECKSUMS = 4
START = '{"event": "'
ENDING = re.compile(rb', "seq": (\d+), "crc": "([0-9a-f]{8})"\}\s*\Z')
MAX_ENDING_BYTES = 50
NUMBER, KEY, ANY = (int, float), (int, str), object
FIELDS: dict[str, dict[str, Any]] = {
    "created": {"format": int, "study": {"name": str, "steps": int}, "versions": dict},
    "trial": {
        "trial": int,
        "config": {"steps": int, "seed": int, "seeds": int, "objective": ANY},
        "searched": dict,
        "origin": str,
        "point": ANY,
    },
    "report": {
        "trial": KEY,
        "steps": int,
        "seconds": NUMBER,
        "metrics": {"score": ANY},
        "compiled": ANY,
    },
    "checkpoint": {"trial": KEY, "name": str, "steps": int},
    "restored": {"trial": KEY, "steps": int, "restarted": ANY, "problem": ANY},
    "ended": {
        "trial": KEY,
        "state": re.compile("completed|pruned|paused|failed|diverged"),
        "reason": ANY,
    },
    **{kind: {"trial": KEY} for kind in ("started", "lost", "requeued", "promoted")},
    "changed": {"study": dict},
    "searching": {},
    "searched": {"cut_short": bool, "warnings": list, "bounds": dict},
    "confirming": {"candidates": list, "baseline": ANY, "choosing": list, "publishing": list},
    "retrial": {"of": int, "seed": int, "purpose": str},
    "confirmed": {"evidence": {"trial": int, "scores": list, "interval": ANY, "caveats": list}},
    "reopened": {},
    "stopped": {"state": re.compile("finished|interrupted|failed"), "reason": ANY},
}
"""The events of formats 1 to 3. With no checksum, their shape is all that shows damage."""


def encode(event: Event, seq: int) -> bytes:
    """`seq` counts lines from 1, and `crc` is the CRC-32 of all that comes before its key."""
    fields = {key: value for key, value in event.items() if key not in ("seq", "crc")}
    body = json.dumps(fields | {"seq": seq}, allow_nan=False)[:-1].encode()
    return b'%s, "crc": "%08x"}\n' % (body, zlib.crc32(body))


def verified_seq(line: bytes) -> int | None:
    """The line's number, if it has a checksum and that is right."""
    found = ENDING.search(line, max(0, len(line) - MAX_ENDING_BYTES))
    if found and zlib.crc32(line[: found.end(1)]) == int(found[2], 16):
        return int(found[1])
    return None


def parse(line: str | bytes) -> Event:
    """Faster than `json.loads`, and all events share one copy of each key."""
    try:
        event: Event = from_json(line)
    except ValueError:  # it refuses the lone surrogates that stand for a file name's stray bytes
        event = json.loads(line)
    return event


def decode(line: bytes, format: int) -> Event | None:
    """None for a line that is damaged."""
    try:
        event = parse(line)
    except ValueError:
        return None
    if verified_seq(line):
        return event
    if not _fits(event, {"event": str, "time": NUMBER}) or event.keys() & {"seq", "crc"}:
        return None
    if event["event"] not in FIELDS:
        return event if format >= FIRST_FORMAT_WITH_CHECKSUMS else None
    has_sound_id = _fits(event.get("id", "0"), re.compile("[0-9a-f]+"))
    return event if has_sound_id and _fits(event, FIELDS[event["event"]]) else None


def salvage(line: bytes, format: int) -> Iterator[Event | bytes]:
    """The whole events within a damaged line, and the bytes around them."""
    text, used = line.decode("latin-1"), 0
    for start in (found.start() for found in re.finditer(re.escape(START), text)):
        with suppress(ValueError):
            end = json.JSONDecoder().raw_decode(text, start)[1]
            if start >= used and (event := decode(line[start:end], format)):
                yield from (line[used:start], event)
                used = end
    yield line[used:]


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, re.Pattern):
        return bool(shape.fullmatch(str(value)))
    if not isinstance(shape, dict):
        return isinstance(value, shape)
    return isinstance(value, dict) and all(
        key in value and _fits(value[key], inner) for key, inner in shape.items()
    )
