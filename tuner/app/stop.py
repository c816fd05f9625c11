"""`stop`: asks a running study to save and stop, and waits until it has."""

from pathlib import Path

from tuner.launchers.ray_jobs import RayJobs
from tuner.results import stopping
from tuner.results.reader import read_record
from tuner.results.record import StudyRecord


def stop_study(folder: Path, address: str | None = None) -> StudyRecord:
    if address:
        return RayJobs(address).stop(folder)
    stopping.stop(folder)
    return read_record(folder)
