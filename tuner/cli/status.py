from pathlib import Path

from tuner.app.status import read_status
from tuner.cli import options, printing
from tuner.launchers.slurm import Job
from tuner.report.documents import status_document
from tuner.report.text.summary import make_console, trial_table, verdict


def status(
    folder: Path = options.FOLDER,
    address: str | None = options.DASHBOARD,
    as_json: bool = options.JSON,
) -> None:
    """Show the trials and the winner of a running or finished study."""
    record = read_status(folder, address)
    if isinstance(record, Job):
        show_job(record, folder, "queued", as_json)
        return
    if as_json:
        printing.print_json(status_document(record))
        return
    console = make_console()
    console.print(trial_table(record, record.trials, console.width))
    console.print("\n".join(["", *verdict(record)]), soft_wrap=True)


def show_job(job: Job, folder: Path, state: str, as_json: bool) -> None:
    """For a SLURM job whose study has not begun."""
    if as_json:
        document = {"folder": str(folder), "state": state, "reason": str(job), "job": job.id}
        printing.print_json(document | {"trials": [], "best": None})
    else:
        print(f"{job}. Its study has not begun.")
