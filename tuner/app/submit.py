"""`submit`: packs a study with its code, and starts it as a job on a Ray or Kubernetes cluster."""

import json
import math
import os
import secrets
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from trainables.common import file_use
from tuner.app.callbacks import OnText
from tuner.core.errors import InputError
from tuner.executors.ray.workspace import Workspace
from tuner.executors.sizing import Node
from tuner.launchers import kuberay, programs
from tuner.launchers.ray_jobs import RayJobs, Submitted
from tuner.results.journal import FILE_NAME
from tuner.results.sources import with_sources
from tuner.study.inputs.discovery import Inputs
from tuner.study.load import find_study, load_study
from tuner.study.plan import plan_search
from tuner.study.study import Study

DEFAULT_PODS, DEFAULT_CPUS = 2, 4


@dataclass(frozen=True)
class _Package:
    study: Study
    folder: Path
    sets: list[str]
    file: str
    workspace: Workspace
    extra_files: list[Path]

    def run_arguments(self, *more_sets: str) -> list[str]:
        # Everything that is sent has passed this machine's trust check.
        return ["--trust", *(f"--set={one}" for one in (*self.sets, *more_sets)), "--", self.file]


def submit_study(
    source: str, address: str, out: Path | None, overrides: Sequence[str], progress: OnText
) -> Submitted:
    """Returns once the study is running. `out` is its folder on the head node."""
    package, jobs = _package(source, out, overrides), RayJobs(address)
    with tempfile.TemporaryDirectory(prefix="tuner-") as scratch:
        packed = package.workspace.pack(Path(scratch), progress, package.extra_files)
        return jobs.launch(package.folder, ["run", *package.run_arguments()], packed)


def submit_to_kubernetes(
    source: str,
    cluster: kuberay.Kubernetes,
    out: Path | None,
    overrides: Sequence[str],
    progress: OnText,
    dry_run: bool = False,
) -> kuberay.RayJob:
    """Returns once the cluster has accepted the job. `out` is the study's folder on its volume."""
    if out and (out.is_absolute() or ".." in out.parts or not out.name):
        raise InputError(f"--out {out}: is not on the job's volume. Give one such as runs/a.")
    if not dry_run:
        programs.require("kubectl")
    package = _package(source, out, overrides)
    workers, trials = _size_workers(package.study, cluster)
    limit = f"max_concurrent={min(trials, package.study.settings.max_concurrent or trials)}"
    workspace = replace(package.workspace, max_bytes=kuberay.MAX_BYTES_SENT)
    with tempfile.TemporaryDirectory(prefix="tuner-") as scratch:
        packed = workspace.pack(Path(scratch), progress, package.extra_files)
        assert packed, "the study file is always sent"
        sent, arguments = packed.read_bytes(), package.run_arguments(limit)
    job = kuberay.RayJob(package.folder, cluster, workers, arguments, sent)
    if not dry_run:
        job.submit()
    return job


def _size_workers(study: Study, asked: kuberay.Kubernetes) -> tuple[kuberay.Workers, int]:
    """The pods, and how many trials they hold. A trial that fitted none would wait forever."""
    wanted, memory = study.common.resources, plan_search(study).memory_bytes
    if asked.gpus and wanted.gpu is None:
        raise InputError(
            "--gpus: the study does not say how much of a GPU a trial takes. "
            "Add, for example, --set resources.gpu=0.25."
        )
    trial = Node(wanted.cpu, wanted.gpu or 0, memory)
    cpus = asked.cpus or max(DEFAULT_CPUS, math.ceil(trial.cpu))
    gpus = asked.gpus or math.ceil(trial.gpu)
    by_cores, kept = Node(cpus, gpus, sys.maxsize).holds(trial), kuberay.BYTES_FOR_RAY
    pod = Node(cpus, gpus, asked.memory_bytes or kept + max(1, by_cores) * memory)
    least = trial._replace(memory=kept + memory)
    for option, needed, given in zip(("--cpus", "--gpus", "--memory"), least, pod, strict=False):
        if needed > given:
            amount = f"{math.ceil(needed / 2**20)}M" if option == "--memory" else math.ceil(needed)
            raise InputError(f"{option}: is too little for one trial. Give at least {amount}.")
    pods, trials = asked.pods or DEFAULT_PODS, pod._replace(memory=pod.memory - kept).holds(trial)
    return kuberay.Workers(pods, cpus, gpus, int(pod.memory)), pods * trials


def _package(source: str, out: Path | None, overrides: Sequence[str]) -> _Package:
    started = time.time()
    file_use.watch()
    study = load_study(source, overrides)
    file, name = find_study(source).resolve(), study.settings.name
    inputs = Inputs.of(study.resolved(), study.code_folders, started, study.common)

    def relative(path: str | Path) -> str:
        """On the cluster, files keep only their places relative to each other."""
        return os.path.relpath(path, file.parent)

    resolved = with_sources(study.resolved(), relative)
    changes = {
        "name": name,
        "import_path": list(map(relative, inputs.roots)),
        "warm_start": list(map(relative, study.earlier.folders)),
    } | {key: resolved[key] for key in ("start_from", "prefill") if key in resolved}
    sets = [*overrides, *(f"{key}={json.dumps(value)}" for key, value in changes.items())]
    folder = out or Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M')}-{secrets.token_hex(2)}")
    used = {p: None if kind.secret else p for p, kind in inputs.files.items() if not kind.absolute}
    workspace = Workspace(Path.cwd(), inputs.roots, study.resolved(), used)
    extra_files = [file, *(earlier / FILE_NAME for earlier in study.earlier.folders)]
    return _Package(study, folder, sets, os.path.relpath(file), workspace, extra_files)
