"""`tuner status`"""

from tuner.cli import common
from tuner.report.documents import status_document
from tuner.report.summary import make_console, trial_table, verdict
from tuner.results.record import read_record


def status(folder: common.FolderArgument, as_json: common.AsJson = False) -> None:
    """Show the trials and the winner of a running or finished study."""
    record = read_record(folder)
    if as_json:
        common.print_json(status_document(record))
        return
    console = make_console()
    console.print(trial_table(record, record.trials, console.width))
    console.print("\n".join(["", *verdict(record)]), soft_wrap=True)
