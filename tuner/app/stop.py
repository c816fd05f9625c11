"""`stop`: asks a study to save and stop, or to end one trial, and waits until it has."""

from pathlib import Path

from tuner.app.status import read_status
from tuner.app.steering import Receipt, send
from tuner.launchers import slurm
from tuner.launchers.ray_jobs import RayJobs
from tuner.results import journal, stopping
from tuner.results.record import StudyRecord


def stop_study(folder: Path, address: str | None = None) -> StudyRecord | slurm.Job:
    """Returns the SLURM job, if it was cancelled before it began its study."""
    if address:
        return RayJobs(address).stop(folder)
    if (job := slurm.cancel(folder)) and not journal.exists(folder):
        return job._replace(state="CANCELLED", reason="")
    stopping.stop(folder)
    return read_status(folder)


def stop_trial(folder: Path, trial: int, address: str | None = None) -> Receipt:
    """Ends the trial as `pruned`. The study goes on."""
    return send(folder, "stop", trial=trial, address=address)
