"""`require`: comparisons that every configuration must satisfy. They are never run as code."""

import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from trainables.common.settings import SettingError
from tuner.core import words

OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}
KEY = re.compile(r"[^\W\d]\w*(-[^\W\d]\w*)*(\.\w[\w-]*)*")
NOT_PARAMS = ("env", "params", "steps", "seeds")
Key = tuple[str, ...]


class Broken(SettingError):
    """A configuration does not satisfy a comparison. Its `path` has the comparison's position."""


@dataclass(frozen=True)
class Comparison:
    left: Key | float
    sign: str
    right: Key | float
    text: str
    position: int

    @property
    def keys(self) -> list[Key]:
        return [side for side in (self.left, self.right) if isinstance(side, tuple)]

    def can_compare(self, value: Any) -> bool:
        return is_number(value) or (value is not None and self.sign in ("==", "!="))

    def check(self, value_of: Callable[[Key], Any]) -> None:
        """Raises `Broken`. It does not apply where a key is unset, as another algorithm's is."""
        left, right = (value_of(s) if isinstance(s, tuple) else s for s in (self.left, self.right))
        applies = self.can_compare(left) and self.can_compare(right)
        if applies and not OPERATORS[self.sign](left, right):
            values = (f"{'.'.join(key)} is {words.setting(value_of(key))}" for key in self.keys)
            message = f"{self.text} does not hold, as {' and '.join(values)}."
            raise Broken(("require", self.position), message)


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def parse(text: str, position: int) -> Iterator[Comparison]:
    """A chain, such as `0 < a < b`, gives a comparison for each sign."""

    def refusal(cause: str) -> SettingError:
        example = "env.kwargs.fast < env.kwargs.slow"
        fix = f"Compare a key with a key or a number by {', '.join(OPERATORS)}, as in {example}."
        return SettingError(("require", position), f"{cause}. {fix}")

    def operand(word: str) -> Key | float:
        if KEY.fullmatch(word):
            key = tuple(word.split("."))
            return key if key[0] in NOT_PARAMS else ("params", *key)
        try:
            if math.isfinite(number := float(word)):
                return number
        except ValueError:
            pass
        raise refusal(f"'{word}' is neither a key nor a number" if word else "a side is missing")

    parts = [part.strip() for part in re.split(f"({'|'.join(OPERATORS)})", text)]
    if len(parts) == 1:
        raise refusal(f"'{text}' compares nothing")
    for at in range(1, len(parts), 2):
        left, sign, right = written = parts[at - 1 : at + 2]
        comparison = Comparison(operand(left), sign, operand(right), " ".join(written), position)
        if not comparison.keys:
            raise refusal(f"{comparison.text} names no key")
        yield comparison
