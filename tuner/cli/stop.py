from tuner.app.stop import stop_study
from tuner.cli import common
from tuner.report.documents import status_document
from tuner.report.text.summary import verdict


def stop(
    folder: common.FolderArgument, address: common.Dashboard = None, as_json: common.AsJson = False
) -> None:
    """Ask a running study to save its trials and stop, and wait until it has."""
    record = stop_study(folder, address)
    if as_json:
        common.print_json(status_document(record))
    else:
        print("\n".join(verdict(record)))
