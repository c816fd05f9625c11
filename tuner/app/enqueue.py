"""`enqueue`: has a running or stopped study try a given configuration next."""

from collections.abc import Sequence
from pathlib import Path

from tuner.app.steering import Receipt, send


def enqueue(folder: Path, settings: Sequence[str], address: str | None = None) -> Receipt:
    """`settings` are `KEY=VALUE` texts. Searched keys that they leave out are drawn."""
    return send(folder, "enqueue", settings, address=address)
