"""Turns what a script writes into plain lines, in bounded memory and without its secrets."""

import codecs
import os
import re
from typing import NamedTuple

from trainables.common.command_line import Command
from trainables.envs.variables import redact

MAX_LINE, MAX_UNSENT, MAX_TAIL = 32_000, 64_000, 16_000  # characters
LAST_LINES, MAX_SHOWN_LINE = 20, 400
LEFT_OUT = "[...]"
# Colours and cursor moves, titles and links, other escapes, and control characters.
NOT_TEXT = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
)
SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|_PASS|_PWD)$", re.IGNORECASE)
MIN_SECRET = 8  # characters; a shorter value is a switch, whose text would be common in a log


class Line(NamedTuple):
    text: str
    redrawn: bool
    """Whether it overwrote another after a carriage return, as a progress bar does."""


class Output:
    def __init__(self, command: Command) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._partial = self._unsent = self._tail = ""
        secret = (name for name in os.environ if SECRET_NAME.search(name))
        names = [f"${{{name}}}" for name in secret if len(os.environ[name]) >= MIN_SECRET]
        self._secrets = [command, *names]

    def feed(self, written: bytes) -> list[Line]:
        """Returns the lines that are complete now. Of redrawn ones, only the last is kept."""
        text = self._partial + self._decoder.decode(written)
        decided = text.rstrip("\r")  # a line feed may follow
        cut = max(decided.rfind("\n") + 1, decided.rfind("\r"))
        self._partial = _shortened(text[cut:], MAX_LINE)
        rows = [row.rstrip("\r").split("\r") for row in NOT_TEXT.sub("", text[:cut]).split("\n")]
        self.keep("".join(f"{row[-1]}\n" for row in rows[:-1]))
        return [Line(one, at > 0) for row in rows for at, one in enumerate(row) if one]

    def end(self) -> list[Line]:
        return self.feed(b"\n") if self._partial else []

    def keep(self, lines: str) -> None:
        self._tail = (self._tail + lines)[-MAX_TAIL:]
        self._unsent += lines
        if len(self._unsent) > 2 * MAX_UNSENT:
            self._unsent = _shortened(self.redacted(self._unsent), MAX_UNSENT)

    def take(self) -> str:
        """The lines since the last call, or the first and last of them if they are many."""
        unsent, self._unsent = self._unsent, ""
        return unsent and self.redacted(unsent)

    def last_lines(self) -> list[str]:
        lines = self.redacted(self._tail + NOT_TEXT.sub("", self._partial)).splitlines()
        return [_shortened(line, MAX_SHOWN_LINE) for line in lines if line.strip()][-LAST_LINES:]

    def redacted(self, text: str) -> str:
        return str(redact(text, self._secrets))


def _shortened(text: str, length: int) -> str:
    half = length // 2
    return text if len(text) <= length else f"{text[:half]} {LEFT_OUT} {text[-half:]}"
