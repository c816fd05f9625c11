"""Picks the runner for a job."""

from trainables.common.store import Files
from trainables.script.config import is_script
from trainables.worker.job import Job
from trainables.worker.pack_runner import PackRunner
from trainables.worker.runner import JobRunner
from trainables.worker.script_runner import ScriptRunner

Runner = JobRunner | PackRunner | ScriptRunner


def runner_for(job: Job, store: Files | None = None) -> Runner:
    if job.members:
        return PackRunner(job, store)
    return ScriptRunner(job) if is_script(job.config) else JobRunner(job, store)
