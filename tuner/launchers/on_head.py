"""The script that `RayJobs` runs on the head node: `drive`, `read`, `stop` or `ask` a folder."""

import base64
import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tuner.core.errors import InputError, TunerError
from tuner.results import files, journal, stopping
from tuner.results.reader import read_record

REPLY_PREFIX, STARTED = "tuner answer ", "The job has started."
IN_A_JOB = "TUNER_IN_A_JOB"
JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"


def main(action: str, name: str, *command: str) -> None:
    folder = Path(os.getenv("TUNER_HOME") or Path.home()) / name
    if action == "drive":
        _exec_driver(folder, *command)
    if action == "ask":
        _relay(folder, *command)
    if action == "stop":
        stopping.stop(folder)
    alive = read_record(folder).state == "running"
    packed = base64.b64encode(gzip.compress((folder / journal.FILE_NAME).read_bytes())).decode()
    print(REPLY_PREFIX + json.dumps({"alive": alive, "journal": packed}))


def _relay(folder: Path, command: str, *arguments: str) -> None:
    """Runs a command on the folder, and exits with its JSON document or its error."""
    line = [sys.executable, "-m", "tuner", command, str(folder), "--json", *arguments]
    ended = subprocess.run(line, stdout=subprocess.PIPE, text=True, check=False)
    if not ended.returncode:
        print(REPLY_PREFIX + ended.stdout)
    sys.exit(ended.returncode)


def _exec_driver(folder: Path, command: str, *arguments: str) -> None:
    if command == "run":
        files.refuse_if_used(folder)
        keep_workspace(folder / files.WORKSPACE)
    prepare_driver()
    where = ["--out", str(folder)] if command == "run" else [str(folder)]
    line = [sys.executable, "-m", "tuner", command, *where, "--address", "auto", *arguments]
    os.execv(sys.executable, line)


def prepare_driver() -> None:
    # The driver sends its own files to the workers, and Ray would not let it replace the job's.
    config = json.loads(os.getenv(JOB_CONFIG, "{}"))
    os.environ.update({JOB_CONFIG: json.dumps(config | {"runtime_env": {}}), IN_A_JOB: "1"})


def keep_workspace(workspace: Path) -> None:
    """Copies the job's files for `resume`, as Ray deletes them when the job ends."""
    from trainables.worker.workplace import FILES, MANIFEST

    manifest = json.loads(Path(MANIFEST).read_text())
    if workspace.exists() and not (workspace / f".{MANIFEST}").exists():
        raise InputError(f"{workspace}: exists already. Give --out a new folder.")
    (workspace / manifest["working_dir"]).mkdir(parents=True, exist_ok=True)
    (workspace / f".{MANIFEST}").touch()
    shutil.copytree(FILES, workspace, dirs_exist_ok=True)
    os.chdir(workspace / manifest["working_dir"])


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (TunerError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
