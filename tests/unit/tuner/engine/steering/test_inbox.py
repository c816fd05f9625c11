"""Stopping a trial, and taking each request exactly once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from scripted import ended, noisy_score, play, report, resumed, saved
from steered import ask, ask_stopped, post, prompt, run_trials  # noqa: F401
from tuner.engine.failures import HEALTH_CHECK
from tuner.results import requests
from tuner.results.reader import read_record
from tuner.results.requests import STOPPED


def begin(controller):
    run = controller.next_job().run
    controller.on_started(run)
    return run


@pytest.mark.parametrize(
    "last_word",
    [
        lambda controller: controller.receive(1, report(1000, 9.0, last=True)),
        lambda controller: controller.receive(1, ended("failed", "late")),
        lambda controller: controller.on_lost(1, "died"),
        lambda controller: controller.on_killed(1),
    ],
)
def test_a_stopped_trial_stays_pruned_whatever_its_worker_does_next(new_study, last_word):
    controller = new_study("trials=3")
    run_trials(controller, 1)
    controller.receive(begin(controller), report(100, 0.5) + saved(100))
    assert ask(controller, "stop", 1).text == "Trial 1 is stopped at 100 steps."
    assert not last_word(controller)
    assert controller.num_running == 0
    record = play(controller, noisy_score)
    trial = record.trials[1]
    assert (trial.state, trial.reason, trial.curve) == ("pruned", STOPPED, [(100, 0.5)])
    assert (record.state, len(record.trials), trial.checkpoints) == ("finished", 3, ())


def test_a_trial_that_waits_for_a_worker_is_stopped_too(new_study):
    controller = new_study("trials=5", max_concurrent=4)
    run_trials(controller, 1)
    assigned, lost, held = controller.next_job().run, begin(controller), begin(controller)
    controller.on_lost(lost, "died")
    controller.receive(held, ended("failed", "once"))
    for run in (assigned, lost, held):
        assert not ask(controller, "stop", run).refused
    controller.on_started(assigned)
    assert not controller.receive(assigned, [])
    assert begin(controller) == HEALTH_CHECK
    controller.receive(HEALTH_CHECK, report(1000, 0.0))
    assert begin(controller) == 4
    assert [(t.state, t.reason) for t in controller.record.trials[1:4]] == [("pruned", STOPPED)] * 3


def test_a_silent_trial_is_stopped_by_a_poll_which_leaves_other_requests(new_study):
    controller = new_study()
    folder, run = controller.record.folder, begin(controller)
    edit, _ = post(folder, "edit", "trials=20"), post(folder, "stop", run)
    controller.poll()
    assert controller.record.trials[run].state == "pruned"
    assert [one["number"] for one in requests.unanswered(folder)] == [edit]


def test_a_trial_that_is_stopped_at_a_rung_is_never_promoted(new_study):
    controller = new_study("trials=2", "scheduler.pause=true")
    run_trials(controller, 1, lambda _: 0.0)
    assert not controller.receive(begin(controller), report(200, 9.0))
    assert not ask(controller, "stop", 1).refused
    assert play(controller, noisy_score).trials[1].steps == 200


@pytest.mark.parametrize(("trial", "why"), [(0, "has ended already"), (7, "are 0 to 0")])
def test_only_an_unfinished_trial_can_be_stopped(new_study, trial, why):
    controller = new_study()
    run_trials(controller, 1)
    answer = ask(controller, "stop", trial)
    assert answer.refused and why in answer.text
    assert controller.record.requests == []


@pytest.mark.parametrize("asked", [("stop", 0), ("enqueue", "gamma=0.25"), ("edit", "trials=4")])
def test_a_request_whose_answer_a_crash_lost_takes_effect_once(new_study, asked):
    controller = new_study("trials=3")
    folder, _ = controller.record.folder, begin(controller)
    answer = ask(controller, *asked)
    requests.write(folder, requests.Posted(requests.read(folder, 1).request))
    controller._recorder.close()
    again = resumed(folder)
    again.take_requests()
    assert requests.read(folder, 1).answer == answer
    assert len(play(again, noisy_score).requests) == 1


def test_requests_that_come_at_once_get_a_number_each_and_are_taken_in_order(new_study):
    controller = new_study()
    folder, values = controller.record.folder, [number / 10 for number in range(1, 9)]
    with ThreadPoolExecutor(8) as pool:
        numbers = list(pool.map(lambda value: post(folder, "enqueue", f"gamma={value}"), values))
    controller.take_requests()
    assert sorted(numbers) == list(range(1, 9))
    tried = [controller.next_job().config["params"]["gamma"] for _ in range(9)]
    assert tried[1:] == [value for _, value in sorted(zip(numbers, values, strict=True))]


def test_a_file_that_is_no_request_is_passed_over(new_study):
    controller = new_study()
    (folder := controller.record.folder / "requests").mkdir()
    for name, text in {"0001.json": "", "0002.json": '{"request": 3}', "notes.json": "{}"}.items():
        (folder / name).write_text(text)
    assert not ask(controller, "edit", "trials=13").refused


def test_the_time_until_a_stopped_study_is_steered_is_not_its_own(new_study, clock):
    controller = new_study()
    folder, _ = controller.record.folder, begin(controller)
    controller._recorder.close()
    clock[0] += 1000
    assert ask_stopped(folder, "stop", 0).stored
    record = read_record(folder)
    assert (record.seconds, record.state, record.trials[0].state) == (0, "interrupted", "pruned")
