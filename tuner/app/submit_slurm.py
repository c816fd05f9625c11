"""`submit --slurm`: checks a study on the login node, and queues it as an `sbatch` job."""

import contextlib
import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tuner.core import words
from tuner.core.errors import InputError, TunerError
from tuner.launchers import programs, slurm
from tuner.results import files, journal, trust
from tuner.results.reader import read_record
from tuner.study.load import find_study, load_study
from tuner.study.plan import plan_search
from tuner.study.reload import edits
from tuner.study.study import Study

GIVES_CORES = re.compile(r"-c|--cpus-per-|--exclusive")
GIVES_GPUS = re.compile(r"-G|--gpus|--gres\b(?!-)|--tres-per-task")


class Batch(NamedTuple):
    script: str
    folder: Path
    job: str | None
    """None in a dry run."""


def submit_to_slurm(
    source: str,
    sbatch_options: Sequence[str],
    out: Path | None,
    overrides: Sequence[str],
    dry_run: bool = False,
) -> Batch:
    """If `out` holds this study already, the job continues it."""
    if not dry_run:
        programs.require("sbatch")
    study, file = _checked(source, out, overrides), find_study(source).absolute()
    name, sbatch_options = study.settings.name, _holding_a_trial(study, sbatch_options)
    sets = [f"--set={one}" for one in (*overrides, f"name={json.dumps(name, ensure_ascii=False)}")]
    arguments = [*["--trust"] * trust.has_consent(), *sets, "--", str(file)]
    if dry_run:
        folder = out or files.RUNS / name
        return Batch(slurm.script(name, folder, arguments, sbatch_options), folder, None)
    folder = out if out and journal.exists(out) else files.new_study_folder(out, name)
    try:
        script = slurm.script(name, folder, arguments, sbatch_options)
        return Batch(script, folder, slurm.submit(script, sbatch_options, folder, file))
    except TunerError:
        with contextlib.suppress(OSError):  # only an empty one goes
            folder.rmdir()
        raise


def _checked(source: str, out: Path | None, overrides: Sequence[str]) -> Study:
    """Raises now what the job would, after its wait in the queue."""
    if out and (job := slurm.job_of(out)):
        stop = words.command("stop", out)
        raise InputError(f"{out}: its {job}. Give --out a new folder, or first: {stop}")
    if not (out and journal.exists(out)):
        return load_study(source, overrides)
    if (record := read_record(out)).state == "running":
        raise InputError(f"{out}: this study is still running. Wait for it, or stop it.")
    trust.require(record)
    edits(record, study := load_study(source, overrides, record.study))
    return study


def _holding_a_trial(study: Study, options: Sequence[str]) -> list[str]:
    """Adds the cores and GPUs that a trial needs, and refuses a node that is too small for one."""
    wanted = study.common.resources
    cores, gpus = math.ceil(wanted.cpu), math.ceil(wanted.gpu or 0)
    memory = plan_search(study).memory_bytes + slurm.BYTES_FOR_RAY + slurm.BYTES_FOR_THE_DRIVER
    for flag, pattern, needed, unit in (
        ("--cpus", r"--cpus-per-task=(\d+)", cores, ""),
        ("--gpus", r"--gpus-per-node=(?:.+:)?(\d+)", gpus, ""),
        ("--memory", r"--mem=([1-9]\d*)M", math.ceil(memory / 2**20), "M"),
    ):
        given = [int(found[1]) for word in options if (found := re.fullmatch(pattern, word))]
        if given and given[-1] < needed:
            raise InputError(f"{flag}: is too little for one trial. Give at least {needed}{unit}.")
    added = [f"--cpus-per-task={cores}"] * (cores > 1 and not any(map(GIVES_CORES.match, options)))
    added += [f"--gpus-per-node={gpus}"] * (gpus > 0 and not any(map(GIVES_GPUS.match, options)))
    return [*added, *options]
