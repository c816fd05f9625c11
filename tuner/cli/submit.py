"""`tuner submit`"""

import json
import os
import secrets
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from tuner.cli import common
from tuner.cli.options import Trust
from tuner.core import words
from tuner.launchers.ray_jobs import Jobs
from tuner.results.journal import FILE_NAME
from tuner.results.sources import with_sources


def submit(
    study: common.StudyArgument,
    address: Annotated[
        str, typer.Option(metavar="URL", help="The cluster's dashboard.")
    ] = "http://127.0.0.1:8265",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The study's folder on the cluster's head node."),
    ] = None,
    overrides: common.Overrides = None,
    trust: Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Hand a study to a standing cluster as a Ray job, and return once it is under way."""
    answer, started = common.reserve_stdout(as_json), time.time()
    from trainables.common import file_use
    from tuner.executors.ray.workspace import Workspace
    from tuner.study.inputs.discovery import Inputs
    from tuner.study.load import find_study, load_study

    file_use.watch()
    loaded, jobs = load_study(study, overrides or ()), Jobs(address)
    file = find_study(study).resolve()
    inputs = Inputs.of(loaded.resolved(), loaded.code_folders, started, loaded.common)
    # On the cluster the files keep their places relative to each other, and to nothing else.
    places = {"import_path": inputs.roots, "warm_start": loaded.earlier.folders}
    sets = [*(overrides or ()), f"name={json.dumps(loaded.settings.name)}"]
    for key, folders in places.items():
        sets.append(f"{key}={json.dumps([os.path.relpath(one, file.parent) for one in folders])}")
    resolved = with_sources(loaded.resolved(), lambda name: os.path.relpath(name, file.parent))
    sets += [
        f"{key}={json.dumps(resolved[key])}" for key in ("start_from", "prefill") if key in resolved
    ]
    stamp = f"{time.strftime('%Y%m%d-%H%M')}-{secrets.token_hex(2)}"
    folder = out or Path("runs", f"{loaded.settings.name}-{stamp}")
    # What is sent has passed here as the user's own, or been agreed to.
    command = ["run", "--trust", *(f"--set={one}" for one in sets), "--", os.path.relpath(file)]
    near = {p: None if kind.secret else p for p, kind in inputs.files.items() if not kind.absolute}
    with tempfile.TemporaryDirectory(prefix="tuner-") as scratch:
        workspace = Workspace(Path.cwd(), inputs.roots, loaded.resolved(), near)
        also = [file, *(earlier / FILE_NAME for earlier in loaded.earlier.folders)]
        hand_over(jobs, folder, command, workspace.pack(Path(scratch), print, also), answer)


def hand_over(
    jobs: Jobs,
    folder: Path,
    command: Sequence[str],
    workspace: Path | None,
    answer: Callable[[dict[str, Any]], None],
) -> None:
    job = jobs.launch(folder, command, workspace)
    print(jobs.output(job))
    print(f"Job: {jobs.address.rstrip('/')}/#/jobs/{job}")
    print(f"Next: {words.command('status', folder, '--address', jobs.address)}")
    answer({"job": job, "folder": str(folder), "address": jobs.address})
