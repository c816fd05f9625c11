from tuner.app.status import read_study
from tuner.cli import common
from tuner.report.documents import status_document
from tuner.report.text.summary import make_console, trial_table, verdict


def status(
    folder: common.FolderArgument, address: common.Dashboard = None, as_json: common.AsJson = False
) -> None:
    """Show the trials and the winner of a running or finished study."""
    record = read_study(folder, address)
    if as_json:
        common.print_json(status_document(record))
        return
    console = make_console()
    console.print(trial_table(record, record.trials, console.width))
    console.print("\n".join(["", *verdict(record)]), soft_wrap=True)
