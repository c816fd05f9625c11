from pathlib import Path

from tuner.app.stop import stop_study
from tuner.cli import options, printing
from tuner.report.documents import status_document
from tuner.report.text.summary import verdict


def stop(
    folder: Path = options.FOLDER,
    address: str | None = options.DASHBOARD,
    as_json: bool = options.JSON,
) -> None:
    """Ask a running study to save its trials and stop, and wait until it has."""
    record = stop_study(folder, address)
    if as_json:
        printing.print_json(status_document(record))
    else:
        print("\n".join(verdict(record)))
