"""Writes and submits a study's `sbatch` script, and finds its job again from the login node."""

import json
import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from trainables.common.atomic import write_atomically
from tuner.core.errors import InputError, TunerError
from tuner.launchers.programs import call

MARKER = ".slurm.json"
SECONDS_OF_WARNING, SECONDS_TO_CANCEL = 60, 120
BYTES_FOR_RAY, BYTES_FOR_THE_DRIVER = 2**29, 2**29
OF_THE_SITE = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")
"""How the variables begin that say where SLURM is. The others describe a job."""
FIXES = {
    "--time specification": "Write --time as H:MM:SS or D-H:MM:SS, such as 4:00:00.",
    "qos": "`sacctmgr show qos` has the limits. Keep within them, or add: -- --qos=NAME",
    "account": "`sacctmgr show associations` lists your accounts. Choose one with --account.",
    "time limit": "`sinfo` shows each partition's limit. Lower --time: the job requeues itself.",
    "partition": "`sinfo` lists the partitions and their limits. Choose one with --partition.",
    "unrecognized option": "Options after `--` go to sbatch as they are. See `sbatch --help`.",
    "contact slurm controller": "SLURM's controller does not answer. Try again later.",
    "": "`sinfo -o '%P %D %c %m %G %l'` shows what there is. Ask for no more than that.",
}


class Job(NamedTuple):
    id: str
    state: str
    reason: str

    def __str__(self) -> str:
        why = f" ({self.reason})" * (self.reason not in ("", "None"))
        return f"SLURM job {self.id} is {self.state.lower()}{why}"


def script(name: str, folder: Path, run_arguments: Sequence[str], options: Sequence[str]) -> str:
    """`options` are words for `sbatch`. They come last, so that they override the defaults."""
    defaults = [f"--job-name={name}", "--nodes=1", "--ntasks-per-node=1", "--requeue"]
    defaults += ["--open-mode=append", f"--signal=B:USR1@{SECONDS_OF_WARNING}"]
    if word := next((word for word in options if re.match("-a|--array|--wrap", word)), None):
        raise InputError(f"{word}: a study is one job, with a script of its own. Remove it.")
    given = {word.partition("=")[0] for word in options}
    words = [*(word for word in defaults if word.partition("=")[0] not in given), *options]
    directives = "".join(("\n#SBATCH " if w.startswith("-") else " ") + _quoted(w) for w in words)
    command = [sys.executable, "-P", "-m", "tuner.launchers.in_slurm", str(folder), *run_arguments]
    here = shlex.quote(str(Path.cwd()))
    return f"#!/bin/sh{directives}\ncd {here} || exit\nexec {shlex.join(command)}\n"


def submit(text: str, options: Sequence[str], folder: Path, study: Path) -> str:
    """Returns the job's number. The study is kept as it is now, as the job may wait for days."""
    study_text = study.read_bytes().decode("latin-1")
    # Given again, as a variable such as SBATCH_PARTITION overrides a script, but not an argument.
    again = [word for word in options if re.match(r"--[\w-]+=", word)]
    printed = call(["sbatch", "--parsable", *again], text, FIXES, _outside_any_job())
    if not (found := re.search(r"^(\d+)(?:;(\S+))?", printed, re.MULTILINE)):  # --test-only
        raise InputError("sbatch queued no job. Remove the option that asks it not to.")
    note_job(folder, found[1], study_text, cluster=found[2])
    return found[1]


def note_job(folder: Path, job: str, study: str | None = None, cluster: str | None = None) -> None:
    note = {"job": job, "cluster": cluster, "folder": str(folder.resolve()), "study": study}
    write_atomically(folder / MARKER, json.dumps(note), job)


def noted(folder: Path) -> dict[str, str]:
    """A copy of the folder has no job."""
    marker = folder / MARKER
    note = json.loads(marker.read_text()) if marker.is_file() else {}
    return note if note.get("folder") == str(folder.resolve()) else {}


def job_of(folder: Path) -> Job | None:
    """The folder's job while it is queued or running, if this machine can ask SLURM."""
    if not (number := noted(folder).get("job")) or not shutil.which("squeue"):
        return None
    # By its number alone, a job that SLURM has forgotten would be an error.
    squeue = ["squeue", *_cluster_of(folder), "--me", "--all", "--noheader", "--format=%i|%T|%r"]
    lines = call(squeue, fixes=FIXES).splitlines()
    jobs = (Job(*line.split("|", 2)) for line in lines if "|" in line)
    return next((job for job in jobs if job.id == number), None)


def cancel(folder: Path) -> Job | None:
    """Waits until the folder's job has saved and left the queue. Returns it, if there was one."""
    first = job = job_of(folder)
    deadline = time.monotonic() + SECONDS_TO_CANCEL
    while job:
        if time.monotonic() > deadline:
            raise TunerError(f"SLURM job {job.id} has yet to end. See: squeue --jobs={job.id}")
        if job.state != "COMPLETING":  # again, if it has requeued itself just now
            call(["scancel", *_cluster_of(folder), job.id])
        time.sleep(2)
        job = job_of(folder)
    return first


def _cluster_of(folder: Path) -> list[str]:
    return [f"--clusters={cluster}"] if (cluster := noted(folder).get("cluster")) else []


def _outside_any_job() -> dict[str, str]:
    """Submitted from an interactive job, the new one would inherit its cores and memory."""
    own = [name for name in os.environ if name.startswith(("SLURM_", "SRUN_"))]
    stale = [name for name in own if not name.startswith(OF_THE_SITE)] + ["CUDA_VISIBLE_DEVICES"]
    is_in_a_job = "SLURM_JOB_ID" in os.environ
    return {k: v for k, v in os.environ.items() if not (is_in_a_job and k in stale)}


def _quoted(word: str) -> str:
    """By the rules of an `#SBATCH` line, which are not the shell's."""
    if re.search(r"[\n\r\0]", word):
        raise InputError(f"{word!r}: an option for sbatch cannot hold a line break. Remove it.")
    if re.fullmatch(r"[\w@%+=:,./-]+", word):
        return word
    return '"{}"'.format(re.sub(r'(["\\])', r"\\\1", word))
