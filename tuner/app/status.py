"""`status`: reads a study's folder, on this machine or on a cluster."""

from pathlib import Path

from tuner.app.callbacks import OnText, ignore
from tuner.launchers.ray_jobs import RayJobs
from tuner.results.reader import read_record
from tuner.results.record import StudyRecord


def read_study(folder: Path, address: str | None = None, warn: OnText = ignore) -> StudyRecord:
    """Reads `folder`, through the dashboard at `address` if given. Reports damage to `warn`."""
    record = RayJobs(address).read(folder) if address else read_record(folder)
    for notice in record.damage:
        warn(f"Warning: {record.folder}: {notice}")
    return record
