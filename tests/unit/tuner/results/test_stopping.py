"""Stopping a driver through its folder."""

import pytest
from tenacity import stop_after_attempt

from tuner.core.errors import TunerError
from tuner.results import stopping
from tuner.results.recorder import Recorder


def test_stop_asks_until_the_driver_has_gone_or_gives_up(tmp_path, monkeypatch):
    driver = Recorder.create(tmp_path, {"name": "made", "steps": 1, "objective": "score"}, [])
    polling = stopping._request_until_stopped.retry
    monkeypatch.setattr(polling, "stop", stop_after_attempt(2))
    monkeypatch.setattr(polling, "sleep", lambda _: None)
    with pytest.raises(TunerError, match="does not answer"):
        stopping.stop(tmp_path)
    assert stopping.is_requested(tmp_path)
    monkeypatch.setattr(polling, "sleep", lambda _: driver.close())
    assert (stopping.stop(tmp_path), stopping.is_requested(tmp_path)) == (True, False)
    assert not stopping.stop(tmp_path)
