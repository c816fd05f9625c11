"""Describes the requests that steered a study."""

import shlex

from tuner.results.events import Request
from tuner.results.record import StudyRecord

MAX_LISTED = 10


def request_lines(record: StudyRecord) -> list[str]:
    earlier = len(record.requests) - MAX_LISTED
    lines = [f"  {one['number']}. {described(one)}" for one in record.requests[-MAX_LISTED:]]
    heading = f"Requests, after {earlier} earlier:" if earlier > 0 else "Requests:"
    return [heading, *lines] if lines else []


def described(request: Request) -> str:
    trial = [] if request["trial"] is None else [f"trial {request['trial']}"]
    settings = [shlex.join(request["settings"])] if request["settings"] else []
    return f"{request['command']} {': '.join(trial + settings)}"
