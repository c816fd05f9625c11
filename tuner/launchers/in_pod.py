"""What a `RayJob` runs in its head pod: `drive` the study, or `save` it as the pod ends."""

import contextlib
import hashlib
import io
import json
import os
import signal
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import psutil

from tuner.core.errors import TunerError
from tuner.launchers import on_head
from tuner.launchers.attempts import Attempt
from tuner.results import files

PID = ".tuner-driver"
SECONDS_TO_SAVE = 45


def drive(job: Path) -> int:
    """Any status but 0 makes KubeRay try again, on a new cluster."""
    text = (job / "job.json").read_bytes()
    packed = b"".join(part.read_bytes() for part in sorted(job.glob("workspace-*")))
    task = json.loads(text)
    folder = Path(os.environ["TUNER_HOME"], task["folder"])
    attempt = Attempt.begin(folder, hashlib.sha256(text + packed).hexdigest())
    if not attempt.resumes:
        with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(io.BytesIO(packed)) as sent:
            sent.extractall(scratch)
            os.chdir(scratch)
            on_head.keep_workspace(folder / files.WORKSPACE)
    on_head.prepare_driver()
    driver = subprocess.Popen(attempt.command("auto", task["arguments"]), env=attempt.environment())
    (pid := Path.home() / PID).write_text(str(driver.pid))
    status = driver.wait()
    is_evicted = not pid.exists()
    pid.unlink(missing_ok=True)
    if status == 128 + signal.SIGTERM and not is_evicted:
        return 0  # a retry would undo the user's `stop`
    return abs(status)


def save() -> int:
    """Kubernetes signals only Ray, which would end before the trials have saved."""
    with contextlib.suppress(FileNotFoundError, psutil.NoSuchProcess):
        driver = psutil.Process(int((Path.home() / PID).read_text()))
        (Path.home() / PID).unlink()  # which tells `drive` who has stopped the study
        driver.terminate()
        psutil.wait_procs([driver], SECONDS_TO_SAVE)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(drive(Path(sys.argv[2])) if sys.argv[1] == "drive" else save())
    except (TunerError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(1)
