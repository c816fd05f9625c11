from pathlib import Path

from typer import Option

from tuner.app.stop import stop_study, stop_trial
from tuner.cli import options, printing
from tuner.cli.status import show_job
from tuner.cli.steering import show_receipt
from tuner.launchers.slurm import Job
from tuner.report.documents import status_document
from tuner.report.text.summary import verdict


def stop(
    folder: Path = options.FOLDER,
    trial: int | None = Option(
        None, min=0, metavar="N", help="End only this trial, as pruned. The study goes on."
    ),
    address: str | None = options.DASHBOARD,
    as_json: bool = options.JSON,
) -> None:
    """Ask a running study to save its trials and stop, and wait until it has."""
    if trial is not None:
        show_receipt(stop_trial(folder, trial, address), folder, address, as_json)
        return
    record = stop_study(folder, address)
    if isinstance(record, Job):
        show_job(record, folder, "cancelled", as_json)
    elif as_json:
        printing.print_json(status_document(record))
    else:
        print("\n".join(verdict(record)))
