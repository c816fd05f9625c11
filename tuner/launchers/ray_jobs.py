"""Starts, reads, steers and stops studies on a cluster with Ray Jobs, through one port."""

import base64
import contextlib
import gzip
import json
import logging
import os
import re
import secrets
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from operator import not_
from pathlib import Path
from typing import Any, NamedTuple

from tenacity import RetryError, retry, retry_if_result, stop_after_delay, wait_fixed

from tuner.core.errors import InputError, TunerError
from tuner.executors.ray.switches import set_switches
from tuner.launchers.on_head import REPLY_PREFIX, STARTED
from tuner.results.journal import FILE_NAME
from tuner.results.reader import read_record
from tuner.results.record import StudyRecord

SECONDS_TO_SAVE = 60  # Ray would kill a job three seconds after asking it to stop
SECONDS_TO_START, SECONDS_TO_REPLY = 180, 300
PACKAGE_CHECK = "from importlib.util import find_spec as f; assert f('ray') and f('tuner')"


class Submitted(NamedTuple):
    job: str
    folder: Path
    address: str
    log: str


class RayJobs:
    def __init__(self, address: str) -> None:
        set_switches(local=False)
        for variable in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):
            os.environ.pop(variable, None)
        from ray.job_submission import JobSubmissionClient

        logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.ERROR)
        self.address = address
        bare = address.endswith(":8265") and "://" not in address
        with self._translating_errors():
            self._client: Any = JobSubmissionClient("http://" * bare + address)

    def launch(self, folder: Path, command: Sequence[str], workspace: Path | None) -> Submitted:
        """Starts a driver and waits until its study is running."""
        env: dict[str, Any] = {"env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": str(SECONDS_TO_SAVE)}}
        if workspace:
            env["working_dir"] = str(workspace)
        arguments, metadata = ["drive", str(folder), *command], {"tuner_study": str(folder)}
        job = self._submit(arguments, runtime_env=env, metadata=metadata)
        self._wait(job, SECONDS_TO_START, or_logged=STARTED)
        return Submitted(job, folder, self.address, self._log(job))

    def _log(self, job: str) -> str:
        with self._translating_errors():
            lines = self._client.get_job_logs(job).splitlines()
        starts = [i for i, line in enumerate(lines) if line.startswith("Running entrypoint")]
        return "\n".join(line for line in lines[max(starts, default=-1) + 1 :] if line != STARTED)

    def stop(self, folder: Path) -> StudyRecord:
        with self._translating_errors():
            for job in self._client.list_jobs():
                matches = (job.metadata or {}).get("tuner_study") == str(folder)
                if matches and job.submission_id and not job.status.is_terminal():
                    self._client.stop_job(job.submission_id)
        return self._fetch("stop", folder)  # which also stops a driver that was started by hand

    def read(self, folder: Path) -> StudyRecord:
        return self._fetch("read", folder)

    def ask(self, command: str, folder: Path, options: Sequence[str]) -> dict[str, Any]:
        """Runs a command on the head node, and returns its JSON document."""
        return self._reply(["ask", str(folder), command, *options])

    def _reply(self, arguments: list[str]) -> dict[str, Any]:
        job = self._submit(arguments)
        try:
            self._wait(job, SECONDS_TO_REPLY)
            found = re.search(f"^{REPLY_PREFIX}(.+)", self._log(job), re.MULTILINE)
        finally:
            with contextlib.suppress(RuntimeError, OSError):
                self._client.delete_job(job)
        if not found:
            raise TunerError(f"--address {self.address}: the cluster gave no answer. Try again.")
        return dict(json.loads(found[1]))

    def _fetch(self, action: str, folder: Path) -> StudyRecord:
        reply = self._reply([action, str(folder)])
        journal = gzip.decompress(base64.b64decode(reply["journal"]))
        with tempfile.TemporaryDirectory(prefix="tuner-") as scratch:
            Path(scratch, FILE_NAME).write_bytes(journal)
            record = read_record(Path(scratch), reply["alive"])
        record.mark_remote(folder, self.address)
        return record

    def _submit(self, arguments: list[str], **options: Any) -> str:
        # A cluster that was started without activating its environment has no such `python`.
        pythons = shlex.join(["python", "python3", sys.executable])
        script = (
            f'for python in {pythons}; do "$python" -c {shlex.quote(PACKAGE_CHECK)} 2>/dev/null '
            f'&& exec "$python" -m tuner.launchers.on_head {shlex.join(arguments)}; done; '
            "echo 'No python on the head node has rl-tuner. Install it, on the PATH.'; exit 2"
        )
        name = f"tuner-{arguments[0]}-{secrets.token_hex(4)}"
        with self._translating_errors():
            self._client.submit_job(entrypoint=script, submission_id=name, **options)
        return name

    def _wait(self, job: str, seconds: float, or_logged: str | None = None) -> None:
        """Waits until the job has succeeded, or has logged a line. Raises its log if it failed."""

        @retry(retry=retry_if_result(not_), stop=stop_after_delay(seconds), wait=wait_fixed(0.3))
        def poll() -> bool:
            with self._translating_errors():
                info = self._client.get_job_info(job)
                if info.status == "RUNNING" and or_logged:
                    return or_logged in self._client.get_job_logs(job)
            if info.status == "FAILED":
                kind = InputError if info.driver_exit_code == InputError.exit_status else TunerError
                raise kind(self._log(job) or info.message)
            return bool(info.status.is_terminal())

        try:
            poll()
        except RetryError:
            page = f"{self.address}/#/jobs/{job}"
            raise TunerError(f"The job {job} is not ready after {seconds} s. See {page}") from None

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        from ray.exceptions import AuthenticationError

        try:
            yield
        except AuthenticationError:
            raise InputError(
                f"--address {self.address}: refused, as the cluster's token is missing or wrong. "
                "Put it in RAY_AUTH_TOKEN or ~/.ray/auth_token."
            ) from None
        except (OSError, RuntimeError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise InputError(
                f"--address {self.address}: {cause}. "
                "Give the dashboard's address, such as http://127.0.0.1:8265."
            ) from None
