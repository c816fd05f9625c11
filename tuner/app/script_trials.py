"""Runs a study's script briefly: for `check`, to see a score, and for `plan`, to time it."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from trainables.common.messages import NOTHING_READ
from trainables.common.settings import SettingError
from trainables.script.config import ScriptConfig
from trainables.script.run import ScriptRun
from tuner.app.callbacks import OnText
from tuner.core import words
from tuner.core.errors import InputError
from tuner.study.study import Study

SECONDS_FOR_A_SCORE = 30.0
SECONDS_BETWEEN_LOOKS = 0.02


def first_score(study: Study, seconds: float, warn: OnText) -> str:
    """Says when the baseline gave its first score. It also waits for the constraints' metrics."""
    began = time.monotonic()
    with _until_a_score(study, seconds) as run:
        took, curve = words.duration(max(1, time.monotonic() - began)), run.curve
        while curve.unread_constraints and not curve.over and time.monotonic() < began + seconds:
            time.sleep(SECONDS_BETWEEN_LOOKS)
        with run.lock:
            unread, late = curve.unread_constraints, not curve.over
    for warning in unread:
        warn(warning + " If it only comes later, raise --seconds." * late)
    return f"The script gave its {_config(study).read.value} within {took}."


def full_seconds(study: Study, seconds: float) -> float:
    """The time of a full trial, from the baseline's start and its pace over the next `seconds`."""
    began, config = time.monotonic(), _config(study)
    with _until_a_score(study, max(seconds, SECONDS_FOR_A_SCORE)) as run:
        first = last = time.monotonic(), run.curve.step
        while not run.curve.over and time.monotonic() < first[0] + seconds:
            time.sleep(SECONDS_BETWEEN_LOOKS)
            last = (time.monotonic(), run.curve.step) if run.curve.step > last[1] else last
        _raise_if_failed(study, run)
        one_seed = time.monotonic() - began
        if not run.curve.over:
            since, steps = first if last != first else (began, 0)
            pace = (last[0] - since) / max(1, last[1] - steps)
            one_seed = last[0] - began + pace * max(0, config.steps - last[1])
    return one_seed * max(1, config.seeds / config.resources.threads)


@contextmanager
def _until_a_score(study: Study, seconds: float) -> Iterator[ScriptRun]:
    config, deadline = _config(study), time.monotonic() + seconds
    run = ScriptRun(config, config.seed, study.code_folders[0], None, threading.Event())
    with closing(run):
        while run.curve.missing and not run.curve.over and time.monotonic() < deadline:
            time.sleep(SECONDS_BETWEEN_LOOKS)
        _raise_if_failed(study, run)
        with run.lock:
            if run.curve.missing:
                late = f"{NOTHING_READ} in {words.duration(seconds)}"
                fix = "Correct it, or if the first score takes longer, raise --seconds."
                raise _error(study, "read", f"{late}. {fix}", run.unread())
        yield run


def _raise_if_failed(study: Study, run: ScriptRun) -> None:
    with run.lock:
        end = run.curve.points[-1].end if run.curve.over else None
    if end and end.reason == NOTHING_READ:
        raise _error(study, "read", f"{end.reason}. Correct it.", end.traceback)
    if end and end.state == "failed":
        raise _error(study, "command", end.reason, end.traceback)


def _error(study: Study, key: str, message: str, details: str | None) -> InputError:
    placed = study.document.error([SettingError((key,), message)])
    return InputError(f"{placed}\n{details or ''}".rstrip())


def _config(study: Study) -> ScriptConfig:
    config = (study.baseline or study.extremes[0]).config
    assert isinstance(config, ScriptConfig)
    return config
