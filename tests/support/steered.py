"""Requests to a scripted study, taken by its controller, or as if it were stopped."""

from contextlib import closing

import pytest

from scripted import MEMORY, report
from tuner.engine.steering.editor import Editor
from tuner.engine.steering.inbox import Inbox
from tuner.results import requests
from tuner.results.recorder import Recorder


@pytest.fixture(autouse=True)
def prompt(monkeypatch):
    """Import it to use it."""
    monkeypatch.setattr("tuner.engine.steering.inbox.SECONDS_BETWEEN_LOOKS", 0)


def post(folder, command, *settings):
    """For `stop`, the one setting is the trial."""
    trial, settings = (settings[0], ()) if command == "stop" else (None, settings)
    return requests.post(folder, command, settings, trial)["number"]


def ask(controller, *request):
    number = post(controller.record.folder, *request)
    controller.take_requests()
    return requests.read(controller.record.folder, number).answer


def ask_stopped(folder, *request):
    number = post(folder, *request)
    with closing(Recorder.take(folder)) as recorder:
        editor = Editor(recorder.record, None, lambda: MEMORY)
        list(Inbox(recorder, editor.handlers, print, running=False).take())
    return requests.read(folder, number).answer


def run_trials(controller, count, score=lambda params: params["gamma"]):
    """Each to its end, in one report."""
    for _ in range(count):
        job = controller.next_job()
        controller.on_started(job.run)
        controller.receive(job.run, report(1000, score(job.config["params"]), last=True))
