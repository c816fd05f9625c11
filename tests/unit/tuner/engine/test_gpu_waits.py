"""A full or broken GPU costs no trial. Scores and the clock are scripted."""

from scripted import gist, report, resumed
from trainables.common.messages import Blocked, Restored
from tuner.results.reader import read_record

RANDOM = ("search=random", "scheduler=none", "trials=6")
FULL = [Blocked("its GPU is not available (CUDA out of memory)", "there", by_gpu=True)]


def endure(controller, clock, is_full, workers=3):
    """Trial 1 takes 1,000 seconds, and every other two."""
    running = {}
    while controller.wants_more:
        clock[0] += 1
        for run, ends in list(running.items()):
            controller.receive(run, [Restored(0, 0, None)])
            if is_full(run, running):
                assert not controller.receive(run, FULL)
            elif clock[0] >= ends:
                controller.receive(run, report(1000, float(run), last=True))
            else:
                continue
            del running[run]
        while len(running) < workers and controller.wants_more and (job := controller.next_job()):
            controller.on_started(job.run)
            running[job.run] = clock[0] + (1000 if job.run == 1 else 2)
    controller.finish()
    return read_record(controller.record.folder)


def test_a_card_that_is_full_for_a_while_costs_no_trial(new_study, clock):
    whole, until = endure(new_study(*RANDOM), clock, lambda *_: False), clock[0] + 200
    assert gist(endure(new_study(*RANDOM), clock, lambda *_: clock[0] < until)) == gist(whole)


def test_a_card_that_stays_full_stops_the_study_with_its_trials_unspent(new_study, clock):
    record = endure(new_study(*RANDOM), clock, lambda *_: True)
    assert (record.state, "out of memory" in record.reason) == ("interrupted", True)
    assert [trial.state for trial in record.trials] == ["paused"] * 3
    record = endure(resumed(record.folder), clock, lambda *_: False)
    assert [trial.state for trial in record.trials] == ["completed"] * 6


def test_a_trial_that_fits_only_alone_waits_for_its_neighbours_however_long(new_study, clock):
    record = endure(new_study(*RANDOM), clock, lambda run, running: run == 2 and len(running) > 1)
    assert [trial.state for trial in record.trials] == ["completed"] * 6
