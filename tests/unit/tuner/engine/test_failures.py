"""Failures, outages and hangs, on scripted scores and a scripted clock."""

import time

import pytest

from scripted import ended, gist, play, report, resumed, saved
from trainables.common.messages import Blocked, Heartbeat
from tuner.engine import watchdog
from tuner.engine.failures import HEALTH_CHECK
from tuner.executors.base import Action
from tuner.results.reader import read_record
from tuner.search.history import ranked

RANDOM = ("search=random", "scheduler=none", "confirm={top: 2, seeds: 2}")


def gamma(config, _=None):
    return config["params"]["gamma"]


def endure(controller, clock, fault):
    """One worker, a second for each report. `fault(config, steps)` may give a reason to fail."""
    while controller.wants_more:
        clock[0] += 1
        if (job := controller.next_job()) is None:
            continue
        key, config = job.run, job.config
        controller.on_started(key)
        for steps in (200, 600, 1000):
            if steps <= job.reported_steps:
                continue
            clock[0] += 1
            message = report(steps, gamma(config), steps == 1000) + saved(steps)
            if reason := fault(config, steps):
                message = ended("failed", reason, "there")
            if not controller.receive(key, message):
                break
    controller.finish()
    return read_record(controller.record.folder)


def down(clock, after, seconds):
    start = clock[0] + after
    return lambda *_: start <= clock[0] < start + seconds and "ConnectionError: down"


@pytest.mark.parametrize("seconds", [1, 7, 200])
def test_an_outage_at_any_moment_costs_no_trial(new_study, clock, seconds):
    sets = (*RANDOM, "trials=4")
    whole = endure(new_study(*sets), clock, lambda *_: None)
    for after in range(0 if seconds < 10 else 3, 40, 7):
        record = endure(new_study(*sets), clock, down(clock, after, seconds))
        assert gist(record) == gist(whole), after


def test_an_outage_before_any_report_costs_no_trial_whatever_its_errors(new_study, clock):
    whole, is_down = endure(new_study(*RANDOM), clock, lambda *_: None), down(clock, 0, 60)
    errors = iter(["ConnectionResetError"])
    record = endure(new_study(*RANDOM), clock, lambda *_: is_down() and next(errors, "Refused"))
    assert gist(record) == gist(whole)


def test_a_long_outage_stops_the_study_and_resume_finishes_it(new_study, clock):
    whole = endure(new_study(*RANDOM), clock, lambda *_: None)
    started, record = clock[0], endure(new_study(*RANDOM), clock, down(clock, 11, 10**6))
    assert (record.state, "ConnectionError: down" in record.reason) == ("interrupted", True)
    assert 300 < clock[0] - started < 400
    *done, last = record.trials
    assert (len(done), last.state, last.checkpoints[-1]) == (2, "paused", "state-200")
    assert len(ranked(record.trials, record.objective, [])) == len(done)
    assert gist(endure(resumed(record.folder), clock, lambda *_: None)) == gist(whole)


@pytest.mark.parametrize("at", [200, 1000])
def test_values_that_fail_on_their_own_are_no_outage_however_many(new_study, clock, at):
    def fault(config, steps):
        return gamma(config) < 0.85 and steps == at and "ValueError: too low"

    record = endure(new_study(*RANDOM, "trials=30"), clock, fault)
    assert (record.state, len(record.trials)) == ("finished", 30)
    for trial in record.trials:
        fails = gamma(trial.config) < 0.85
        assert (trial.state, trial.traceback) == (
            ("failed", "there") if fails else ("completed", None)
        )


@pytest.mark.parametrize(("at", "trials"), [(200, 12), (1000, 12), (200, 2)])
def test_a_fault_of_every_trial_stops_the_study_early_and_it_goes_on(new_study, clock, at, trials):
    def fault(config, steps):
        return steps == at and f"KeyError: {config['seed']}"

    started, record = clock[0], endure(new_study(*RANDOM, f"trials={trials}"), clock, fault)
    assert (record.state, len(record.trials)) == ("failed", min(trials, 5))
    assert ("KeyError: 0" in record.reason, clock[0] - started < 60) == (True, True)
    assert all(trial.saved_steps == (600 if at == 1000 else 0) for trial in record.trials)
    assert endure(resumed(record.folder), clock, fault).state == "failed"
    record = endure(resumed(record.folder), clock, lambda *_: None)
    assert [trial.state for trial in record.trials] == ["completed"] * trials


def test_failures_of_different_kinds_do_not_stop_it(new_study, clock):
    controller = new_study(*RANDOM)
    record = endure(controller, clock, lambda config, _: "ab"[gamma(config) < 0.5])
    assert [trial.state for trial in record.trials] == ["failed"] * 12


def test_a_study_whose_first_trials_end_with_no_score_stops(new_study):
    record = play(new_study(*RANDOM), lambda *_: None)
    assert (record.state, len(record.trials), "TimeLimit" in record.reason) == ("failed", 3, True)


def test_a_checkpoint_out_of_reach_is_waited_for_and_never_given_up(new_study, clock):
    controller, tries = new_study("trials=1"), 0
    controller.next_job()
    controller.receive(0, report(200, 1.0) + saved(200))
    controller.on_lost(0, "it died")
    while controller.wants_more:
        clock[0] += 1
        if job := controller.next_job():
            assert job.checkpoints.names == ("state-200",)
            tries += not controller.receive(0, [Blocked("OSError: no answer")])
    controller.finish()
    assert (controller.record.state, 5 < tries < 20) == ("interrupted", True)
    assert resumed(controller.record.folder).next_job().checkpoints.names == ("state-200",)


def pass_a_health_check(controller):
    assert controller.next_job().run == HEALTH_CHECK
    assert not controller.receive(HEALTH_CHECK, report(200, 1.0))


def test_a_lost_worker_is_retried_from_its_checkpoint_until_the_trial_seems_to_blame(new_study):
    controller = new_study()
    controller.next_job()
    for steps in (100, 200, 300):
        controller.receive(0, report(steps, 1.0) + saved(steps))
        for blameless in (False, True, False):
            controller.on_lost(0, "it died", blameless)
            job = controller.next_job()
            assert (job.run, job.checkpoints.names[-1]) == (0, f"state-{steps}")
    controller.on_lost(0, "it died")
    pass_a_health_check(controller)
    (trial,) = read_record(controller.record.folder).trials
    assert (trial.state, trial.traceback) == ("failed", "it died")
    assert controller.next_job().run == 1


@pytest.fixture
def until_hung(monkeypatch, clock):
    """The seconds until some trial is taken for hung, and which are."""

    def wait(controller, last_step=lambda _: 0.0, most=10_000):
        for second in range(1, most):
            clock[0] += 1
            if hung := [run for run, to in controller.poll(last_step).items() if to is Action.KILL]:
                for run in hung:
                    controller.on_killed(run)
                return second, hung
        return None

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    return wait


def test_a_given_timeout_holds_for_a_trainer_too_but_not_for_a_save(new_study, clock, until_hung):
    controller = new_study("step_timeout=10s")
    for _ in range(4):
        controller.on_started(controller.next_job().run)
    for key, message in enumerate(
        [report(100, 1.0), [Heartbeat(own_trainer=True)], [Heartbeat(slow=True)]]
    ):
        controller.receive(key, message)
    clock[0] += 3600  # the driver was away
    assert until_hung(controller) == (10, [0, 1])
    pass_a_health_check(controller)
    assert all("step_timeout" in trial.reason for trial in controller.record.trials[:2])
    assert until_hung(controller) == (290, [2, 3])


def test_a_trainer_that_steps_within_one_long_call_is_not_hung(new_study, clock, until_hung):
    controller, stops_at = new_study("step_timeout=10s"), clock[0] + 500
    controller.next_job()
    controller.receive(0, [Heartbeat(own_trainer=True)])
    assert until_hung(controller, lambda _: min(clock[0], stops_at)) == (511, [0])


def test_without_a_timeout_a_silent_trial_goes_on_with_a_longer_wait_twice(new_study, until_hung):
    controller, waits = new_study(), []
    for _ in range(3):
        job = controller.next_job()
        assert (job.run, job.checkpoints.names[-1:]) == (
            0,
            ("state-100",)[: len(waits)],
        )
        controller.receive(0, report(100, 1.0) + saved(100))
        waits.append(until_hung(controller)[0])
    pass_a_health_check(controller)
    assert (waits, controller.record.trials[0].state) == ([61, 241, 961], "failed")


def test_without_a_timeout_a_slow_simulator_earns_patience(monkeypatch):
    def seconds_until_hung(first_silence):
        dog = watchdog.Watchdog(None)
        dog.heard(0, Heartbeat(slow=True))
        for second in range(10_000):
            now[0] += 1
            if dog.hung():
                return second - first_silence
            if second == first_silence:
                dog.heard(0)
        return None

    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    assert (seconds_until_hung(0), seconds_until_hung(99)) == (61, 2001)
