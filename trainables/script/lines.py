"""Finds the numbers that `read.pattern` names in a script's lines."""

import re
from collections.abc import Callable, Iterable, Iterator

from trainables.script.output import Line
from trainables.script.reader import Reading

# As scripts print one: [22.], tensor(22., np.float32(22.0), 1,024, 10.0k, or before a comma.
NUMBER = re.compile(
    r"""(?:[\s\['"]|[\w.]*\()*
    (?P<digits> [-+]? (?: (?: (?:[1-9]\d{0,2}(?:[,_]\d{3})+ | \d+) (?:\.\d*)? | \.\d+ )
                          (?:[eE][-+]?\d+)? | (?i:nan|inf(?:inity)?) ))
    (?P<unit>[kKM])? [\s\])}'",;:|%.]*""",
    re.VERBOSE,
)
UNITS = {None: 1, "k": 1e3, "K": 1e3, "M": 1e6}
MAX_CHARACTERS = 80


class LineReader:
    def __init__(self, pattern: str) -> None:
        self._pattern, self._search = pattern, re.compile(pattern).search
        self._previous: Reading = {}
        self.unreadable: dict[str, str] = {}
        """For each group, the first text that it matched and that is no number."""

    def read(self, lines: Iterable[Line], is_due: bool = True) -> Iterator[Reading]:
        for text, redrawn in lines:
            if not (found := self._search(text)):
                continue
            groups = {name: one for name, one in found.groupdict().items() if one is not None}
            reading = {k: number for k, one in groups.items() if (number := parse(one)) is not None}
            for name in groups.keys() - reading.keys():
                self.unreadable.setdefault(name, groups[name][:MAX_CHARACTERS])
            if reading and not (redrawn and reading == self._previous):
                self._previous = reading
                yield reading

    def notices(self) -> list[str]:
        return [f"Where the group {k} matches no number, it is skipped." for k in self.unreadable]

    def looked_for(self, redacted: Callable[[str], str]) -> list[str]:
        found = (f"Its group {k} is no number: {redacted(v)!r}" for k, v in self.unreadable.items())
        return [f"read.pattern: {self._pattern}", *found]


def parse(text: str) -> float | None:
    found = len(text) <= MAX_CHARACTERS and NUMBER.fullmatch(text.replace("\u2212", "-"))
    return float(re.sub("[,_]", "", found["digits"])) * UNITS[found["unit"]] if found else None
