"""`status`: reads a study's folder, on this machine or on a cluster."""

from pathlib import Path

from tuner.app.callbacks import OnText, ignore
from tuner.core.errors import InputError
from tuner.launchers import slurm
from tuner.launchers.ray_jobs import RayJobs
from tuner.results import journal
from tuner.results.reader import read_record
from tuner.results.record import StudyRecord


def read_study(folder: Path, address: str | None = None, warn: OnText = ignore) -> StudyRecord:
    """Reads `folder`, through the dashboard at `address` if given. Reports damage to `warn`."""
    record = RayJobs(address).read(folder) if address else read_record(folder)
    for notice in record.damage:
        warn(f"Warning: {record.folder}: {notice}")
    return record


def read_status(folder: Path, address: str | None = None) -> StudyRecord | slurm.Job:
    """The SLURM job itself, until it has begun its study.

    A study with a job is running, also between two attempts. SLURM is asked, as the journal's lock
    does not reach other nodes on every shared file system.
    """
    if address or not (job := slurm.job_of(folder)):
        number = None if address else slurm.noted(folder).get("job")
        if number and not journal.exists(folder):
            raise InputError(
                f"{folder}: SLURM job {number} is not in your queue, and has not begun this study. "
                f"If it failed, its output says why, by default in slurm-{number}.out."
            )
        record = read_study(folder, address)
        if record.state == "interrupted" and number:
            record.reason = (
                f"{record.reason}. To continue under SLURM, submit it again with this --out"
            )
        return record
    if not journal.exists(folder):
        return job
    record = read_record(folder, alive=True)
    record.reason = str(job)
    return record
