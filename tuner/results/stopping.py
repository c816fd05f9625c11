"""Asks a study's driver to stop through its folder, which works from any machine that has it."""

from pathlib import Path

from tenacity import RetryError, retry, retry_if_result, stop_after_delay, wait_fixed

from tuner.core.errors import TunerError
from tuner.results import journal
from tuner.results.reader import read_record

REQUEST = ".stop"
SECONDS_TO_STOP = 120


def stop(folder: Path) -> bool:
    """Waits for the driver to save and exit. Returns whether one was running."""
    if read_record(folder).state != "running":
        return False
    try:
        _request_until_stopped(folder)
    except RetryError:
        raise TunerError(f"{folder}: its driver does not answer. Kill it, then resume.") from None
    forget_request(folder)
    return True


@retry(retry=retry_if_result(bool), stop=stop_after_delay(SECONDS_TO_STOP), wait=wait_fixed(0.2))
def _request_until_stopped(folder: Path) -> bool:
    (folder / REQUEST).touch()
    return journal.is_being_written(folder)


def is_requested(folder: Path) -> bool:
    return (folder / REQUEST).exists()


def forget_request(folder: Path) -> None:
    (folder / REQUEST).unlink(missing_ok=True)
