"""How a time limit is shared between the search, the race and the reported score."""

import math

from scripted import noisy_score, play, report
from tuner.study.schema.confirm import RACE_SHARE, Sizes

TIMED = ("trials=null", "confirm=true", "search=random", "scheduler=none")


def runs_for(record, purpose):
    return [run for run in record.confirmation_runs if run.origin == purpose]


def test_a_stage_takes_as_long_as_its_busiest_worker():
    sizes = Sizes(top=2, rounds=(3, 2), publishing=3, baseline=True)
    assert sizes.seconds([30, 40, 10], max_concurrent=2) == 40 + 40 + 60
    assert sizes.seconds([30, 40, 10], max_concurrent=1) == 80 + 70 + 120


def test_a_slow_runner_up_is_not_paid_for_as_if_it_had_won(new_study, clock):
    def number(config):
        return [trial.config["params"] for trial in controller.record.trials].index(
            config["params"]
        )

    def wait(config, steps):
        clock[0] += (20 if number(config) == 2 else 2) * steps / 1000

    controller = new_study(*TIMED, "time_limit=300s")
    record = play(controller, lambda config, _: {1: 2.0, 2: 1.0}.get(number(config), 0.0), wait)
    assert record.confirmation.candidates[:2] == [1, 2]
    assert len(record.confirmation.places) > 1


def test_time_that_the_search_leaves_widens_the_race(new_study, clock):
    def wait(config, steps):
        clock[0] += 3 * steps / 1000

    record = play(new_study(*TIMED, "time_limit=300s"), noisy_score, wait)
    assert sum(record.confirmation.places) > math.ceil(RACE_SHARE * record.full_trials)


def test_a_race_that_overruns_ends_in_time_for_a_score(new_study, clock):
    def wait(config, steps):
        runs = controller.record.confirmation_runs
        clock[0] += (12 if runs and runs[-1].origin == "choosing" else 3) * steps / 1000

    controller = new_study(*TIMED, "time_limit=200s")
    record = play(controller, noisy_score, wait, stops=range(200, 1001, 200))
    assert len(runs_for(record, "choosing")) < sum(record.confirmation.places)
    assert len(record.confirmed["seeds"]) >= 2
    assert record.seconds <= 200


def test_a_run_of_the_race_that_ends_late_does_not_change_the_winner(new_study, clock):
    controller = new_study(*TIMED, "trials=8", "time_limit=1000s", max_concurrent=8)
    for job in list(iter(controller.next_job, None)):
        controller.on_started(job.run)
        clock[0] += 1
        controller.receive(job.run, report(1000, float(job.run), last=True))
    race = list(iter(controller.next_job, None))
    clock[0] += controller.stages.clock.left() - 5
    first = controller.next_job()
    winner = controller.record.find(first.run).of
    for job in race:
        is_winners = controller.record.find(job.run).of == winner
        controller.receive(job.run, report(1000, -99.0 if is_winners else 99.0, last=True))
    controller.finish()
    assert controller.record.confirmation.evidence["trial"] == winner


def test_a_trial_that_is_nearly_done_may_end_before_confirmation(new_study, clock):
    def wait(config, steps):
        clock[0] += 10 * steps / 1000

    last = set()
    for limit in range(100, 110, 2):
        controller = new_study(*TIMED, f"time_limit={limit}s")
        record = play(controller, noisy_score, wait, stops=range(100, 1001, 100))
        assert len(record.confirmed["seeds"]) >= 2
        last.add(record.trials[-1].steps)
    assert 1000 in last
    assert not last & {800, 900}
