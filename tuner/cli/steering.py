"""Shows the answer to `stop --trial`, `enqueue` or `edit`."""

from dataclasses import asdict
from pathlib import Path

from tuner.app.steering import Receipt
from tuner.cli import printing
from tuner.core import words


def show_receipt(receipt: Receipt, folder: Path, address: str | None, as_json: bool) -> None:
    if as_json:
        printing.print_json(asdict(receipt))
        return
    print(words.visible_line(receipt.message))
    there = ("--address", address) if address else ()
    if receipt.resumable:
        print(f"The study is not running. Next: {words.command('resume', folder, *there)}")
    elif not receipt.running and receipt.trial is None:
        print("The search has used its budget. To go on, raise trials or its limit, and resume.")
