"""What `stop --trial`, `enqueue` and `edit` share: posts a request, and waits for its answer."""

import subprocess
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from operator import not_
from pathlib import Path

from tenacity import RetryError, retry, retry_if_result, stop_after_delay, wait_fixed

from tuner.app.callbacks import ignore
from tuner.core.errors import InputError, TunerError
from tuner.engine.steering.inbox import Inbox
from tuner.launchers.ray_jobs import RayJobs
from tuner.results import growth, journal, requests, trust
from tuner.results.events import Command, Request
from tuner.results.reader import read_record
from tuner.results.recorder import Recorder

SECONDS_TO_ANSWER = 240


@dataclass(frozen=True)
class Receipt:
    request: int
    """Its number."""
    message: str
    trial: int | None
    """The trial that was stopped or enqueued."""
    running: bool
    """Whether a driver took it. Otherwise the study is stopped, and its journal has the request."""
    resumable: bool
    """Whether the stopped study now has work left for `resume`."""


def send(
    folder: Path,
    command: Command,
    settings: Sequence[str] = (),
    trial: int | None = None,
    address: str | None = None,
) -> Receipt:
    """Raises `InputError` for a bad request. It is safe in any thread, and loads no user's code."""
    if command != "stop" and not settings:
        raise InputError(f"{command}: nothing is given. Add --set KEY=VALUE.")
    for setting in settings:
        _refuse_without_value(setting)
    if address:
        options = [f"--trial={trial}"] if command == "stop" else [f"--set={s}" for s in settings]
        options += ["--trust"] * trust.has_consent()
        return Receipt(**RayJobs(address).ask(command, folder, options))
    if not journal.exists(folder):
        read_record(folder)  # raises the usual error
    request = requests.post(folder, command, settings, trial)
    trust.note_request(request)
    try:
        answer = _answer_to(folder, request)
    except RetryError:
        raise TunerError(
            f"{folder}: its driver does not answer. Request {request['number']} is stored, and the "
            "study takes it once it answers or is resumed."
        ) from None
    except TunerError:
        requests.withdraw(folder, request)
        raise
    assert answer
    if answer.refused:
        requests.withdraw(folder, request)
        raise InputError(answer.text)
    resumable = answer.stored and growth.has_work(read_record(folder, alive=False), {})
    return Receipt(request["number"], answer.text, answer.trial, not answer.stored, resumable)


def _refuse_without_value(setting: str) -> None:
    """YAML would read it as null, which removes a limit or fixes a key at no value."""
    _, equals, value = setting.partition("=")
    if equals and not value.strip():
        raise InputError(f"--set {setting}: the value is empty. Give one, or write null for none.")


@retry(retry=retry_if_result(not_), stop=stop_after_delay(SECONDS_TO_ANSWER), wait=wait_fixed(0.1))
def _answer_to(folder: Path, request: Request) -> requests.Answer | None:
    """The driver may end or die at any time, and then this process takes its place."""
    if _answer(folder, request) is None and not journal.is_being_written(folder):
        try:
            _take_while_stopped(folder)
        except journal.StillRunning:
            return None
    return _answer(folder, request)


def _answer(folder: Path, request: Request) -> requests.Answer | None:
    if (posted := requests.read(folder, request["number"])) is None:
        raise TunerError(f"{folder}: the request's file was removed or damaged. Send it again.")
    return posted.answer


def _take_while_stopped(folder: Path) -> None:
    waiting = requests.unanswered(folder)
    if all(request["command"] == "stop" for request in waiting):
        with closing(Recorder.take(folder)) as recorder:
            trust.is_trusted(recorder.record)  # a write would destroy an old folder's proof of it
            list(Inbox(recorder, {}, ignore, running=False).take("stop"))
        return
    record = read_record(folder)
    agreed = not trust.is_trusted(record) and any(map(_needs_code, waiting))
    if agreed:
        trust.require(record)
    # Checking values loads the study's code, in its working directory.
    line = [sys.executable, "-P", "-m", "tuner.app.stored_requests", str(folder), str(int(agreed))]
    ended = subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if ended.returncode and any(one in waiting for one in requests.unanswered(folder)):
        cause = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise TunerError(f"{folder}: the request could not be checked: {cause or 'it crashed'}")


def _needs_code(request: Request) -> bool:
    keys = {setting.partition("=")[0].strip() for setting in request["settings"]}
    return request["command"] == "enqueue" or not keys <= set(growth.LIMITS)
