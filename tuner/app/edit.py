"""`edit`: changes the ranges or the limits of a running or stopped study."""

from collections.abc import Sequence
from pathlib import Path

from tuner.app.steering import Receipt, send


def edit(folder: Path, settings: Sequence[str], address: str | None = None) -> Receipt:
    """`settings` are `KEY=VALUE` texts. Either all of them take effect, or none."""
    return send(folder, "edit", settings, address=address)
