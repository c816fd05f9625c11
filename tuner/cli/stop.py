"""`tuner stop`"""

from tuner.cli import common
from tuner.launchers.ray_jobs import Jobs
from tuner.report.documents import status_document
from tuner.report.text.summary import verdict
from tuner.results import stopping
from tuner.results.reader import read_record


def stop(
    folder: common.FolderArgument, address: common.Dashboard = None, as_json: common.AsJson = False
) -> None:
    """Have a running study save its trials and stop, and wait until it has."""
    if address:
        record = Jobs(address).stop(folder)
    else:
        stopping.stop(folder)
        record = read_record(folder)
    if as_json:
        common.print_json(status_document(record))
    else:
        print("\n".join(verdict(record)))
