"""Records a policy with `tuner eval`, in a process of its own because that runs a study's code."""

import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from tuner.core.errors import InputError, TunerError
from tuner.results.record import StudyRecord
from tuner.results.trial_record import ABLATION, TrialRecord
from tuner.results.weights import run_of

SECONDS_TO_RECORD, MAX_MESSAGE = 600, 2000
TUNER = (sys.executable, "-P", "-m", "tuner")  # imports nothing from the working directory


def has_weights(record: StudyRecord, run: TrialRecord) -> bool:
    played = run_of(record, run, None, None) if run.of is None else run
    return run.origin != ABLATION and record.weights_of(played).exists()


class Videos:
    """They last as long as the server, in a folder that only its user can read."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="tuner-ui-")
        self._busy = threading.Lock()
        self._recording: subprocess.Popen[str] | None = None

    def path(self, record: StudyRecord, run: TrialRecord) -> Path:
        """A study and its copy have one id, and may have gone on differently."""
        return Path(self._folder.name, f"{record.id}-{record.folder.stat().st_ino}-{run.key}.mp4")

    def record(self, record: StudyRecord, run: TrialRecord) -> None:
        which = [f"--trial={run.id}"]
        if run.of is not None:
            which = [f"--trial={run.of}", f"--seed={run.seeds[0]}"]
        options = [*which, "--episodes=1", f"--video={self.path(record, run)}"]
        if not self._busy.acquire(blocking=False):
            raise InputError("Another video is being recorded. Wait for it.")
        try:
            self._run([*TUNER, "eval", *options, "--", str(record.folder)])
        finally:
            self._busy.release()

    def _run(self, command: list[str]) -> None:
        # With no terminal to ask on, `eval` refuses the code of someone else's study.
        self._recording = process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
        )
        try:
            _, printed = process.communicate(timeout=SECONDS_TO_RECORD)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            raise TunerError("The episode takes too long. Record it with eval --video.") from None
        if process.returncode:
            raise TunerError(f"tuner eval made no video. {printed.strip()[-MAX_MESSAGE:]}")

    def close(self) -> None:
        if self._recording:
            self._recording.kill()
            self._recording.wait()
        self._folder.cleanup()
