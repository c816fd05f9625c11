"""Damage to the journal of a study that was steered."""

import shutil

import pytest

from scripted import noisy_score, play, report, resumed
from shortcuts import shortcuts  # noqa: F401
from steered import ask, ask_stopped, prompt, run_trials  # noqa: F401
from tuner.results.reader import read_record


def gist(record):
    trials = [(t.origin, t.curve, round(*t.point.values(), 9)) for t in record.trials]
    requests = sorted(record.requests, key=lambda request: request["number"])
    return record.study, trials, requests, record.trials[1].reason, record.searched


@pytest.mark.parametrize("resume", [True, False])
def test_each_lost_request_is_rebuilt(new_study, tmp_path, resume):
    controller = new_study("trials=3", "params.gamma={uniform: [0.5, 1]}", "scheduler=none")
    run_trials(controller, 1)
    controller.on_started(run := controller.next_job().run)
    controller.receive(run, report(50, 0.1))
    ask(controller, "stop", run)
    controller.receive(run, [])
    ask(controller, "enqueue", "gamma=0.6")
    ask(controller, "edit", "gamma={uniform: [0, 1]}", "trials=4")
    folder = play(controller, noisy_score, stops=range(50, 1001, 50)).folder
    ask_stopped(folder, "enqueue", "gamma=0.2")
    if resume:
        play(resumed(folder), noisy_score, stops=range(50, 1001, 50))
    else:
        ask_stopped(folder, "edit", "trials=9")
    whole, lines = read_record(folder), (folder / "journal.jsonl").read_bytes().splitlines(True)
    marks = (b'"request": {', b'"event": "steered"', b'"event": "searching"')
    lost = [at for at, line in enumerate(lines[:-1]) if any(mark in line for mark in marks)]
    assert len(lost) == 6
    for at in lost:
        copy = shutil.copytree(folder, tmp_path / f"lost-{at}")
        (copy / "journal.jsonl").write_bytes(b"".join(lines[:at] + lines[at + 1 :]))
        record = read_record(copy)
        assert "No score is in doubt" in record.damage[0] or not resume, lines[at]
        assert gist(record) == gist(whole), lines[at]
