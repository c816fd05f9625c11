"""`submit`: packs a study with its code, and starts it as a job on a running cluster."""

import json
import os
import secrets
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from trainables.common import file_use
from tuner.app.callbacks import OnText
from tuner.executors.ray.workspace import Workspace
from tuner.launchers.ray_jobs import RayJobs, Submitted
from tuner.results.journal import FILE_NAME
from tuner.results.sources import with_sources
from tuner.study.inputs.discovery import Inputs
from tuner.study.load import find_study, load_study


def submit_study(
    source: str, address: str, out: Path | None, overrides: Sequence[str], progress: OnText
) -> Submitted:
    """Returns once the study is running. `out` is its folder on the head node."""
    started = time.time()
    file_use.watch()
    study, jobs = load_study(source, overrides), RayJobs(address)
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
    # Everything that is sent has passed this machine's trust check.
    command = ["run", "--trust", *(f"--set={one}" for one in sets), "--", os.path.relpath(file)]
    folder = out or Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M')}-{secrets.token_hex(2)}")
    used = {p: None if kind.secret else p for p, kind in inputs.files.items() if not kind.absolute}
    workspace = Workspace(Path.cwd(), inputs.roots, study.resolved(), used)
    extra_files = [file, *(earlier / FILE_NAME for earlier in study.earlier.folders)]
    with tempfile.TemporaryDirectory(prefix="tuner-") as scratch:
        return jobs.launch(folder, command, workspace.pack(Path(scratch), progress, extra_files))
