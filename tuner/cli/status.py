from pathlib import Path

from tuner.app.status import read_study
from tuner.cli import options, printing
from tuner.report.documents import status_document
from tuner.report.text.summary import make_console, trial_table, verdict


def status(
    folder: Path = options.FOLDER,
    address: str | None = options.DASHBOARD,
    as_json: bool = options.JSON,
) -> None:
    """Show the trials and the winner of a running or finished study."""
    record = read_study(folder, address)
    if as_json:
        printing.print_json(status_document(record))
        return
    console = make_console()
    console.print(trial_table(record, record.trials, console.width))
    console.print("\n".join(["", *verdict(record)]), soft_wrap=True)
