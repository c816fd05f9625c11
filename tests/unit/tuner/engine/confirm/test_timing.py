"""How a time limit is shared between the search, the race and the reported score."""

import math
from types import SimpleNamespace

import pytest

from scripted import noisy_score, play, report, resumed
from tuner.engine.confirm.timing import Timing, seed_seconds
from tuner.study.schema.confirm import RACE_SHARE, Sizes

TIMED = ("trials=null", "confirm=true", "search=random", "scheduler=none")


def runs_for(record, purpose):
    return [run for run in record.confirmation_runs if run.origin == purpose]


def number_of(controller, config):
    return [trial.config["params"] for trial in controller.record.trials].index(config["params"])


def timed(origin, seconds, seeds=1, device="cpu", **config):
    fields = {"seeds": range(seeds), "devices": (device,), "config": config}
    return SimpleNamespace(origin=origin, full_wall=seconds, **fields)


def test_a_stage_takes_as_long_as_its_busiest_worker():
    sizes = Sizes(top=2, rounds=(3, 2), publishing=3, baseline=True)
    assert sizes.seconds([30, 40, 10], [30, 10], workers=2) == 40 + 40 + 70
    assert sizes.seconds([30, 40, 10], [30, 10], workers=1) == 80 + 70 + 120


def test_the_slowest_run_of_a_round_begins_first(new_study, clock):
    def wait(config, steps):
        clock[0] += (9 if number_of(controller, config) == 3 else 3) * steps / 1000

    controller = new_study(*TIMED, "time_limit=300s")
    scores = {1: 3.0, 2: 2.0, 3: 1.0}
    record = play(controller, lambda config, _: scores.get(number_of(controller, config), 0), wait)
    assert (record.confirmation.candidates[0], record.confirmation_runs[0].of) == (1, 3)
    sizes = Sizes(top=3, rounds=(3,), publishing=2, baseline=False)
    assert sizes.seconds([10, 10, 20], [10], workers=2) == 20 + 10


def test_a_slow_runner_up_is_not_paid_for_as_if_it_had_won(new_study, clock):
    def wait(config, steps):
        clock[0] += (20 if number_of(controller, config) == 2 else 2) * steps / 1000

    controller = new_study(*TIMED, "time_limit=300s")
    scores = {1: 2.0, 2: 1.0}
    record = play(
        controller, lambda config, _: scores.get(number_of(controller, config), 0.0), wait
    )
    assert record.confirmation.candidates[:2] == [1, 2]
    assert len(record.confirmation.places) > 1


def test_time_that_the_search_leaves_widens_the_race(new_study, clock):
    def wait(config, steps):
        clock[0] += 3 * steps / 1000

    record = play(new_study(*TIMED, "time_limit=300s"), noisy_score, wait)
    assert sum(record.confirmation.places) > math.ceil(RACE_SHARE * record.full_trials)


@pytest.mark.parametrize("baseline", ["true", "false"])
def test_a_race_that_overruns_ends_in_time_for_a_score(new_study, clock, baseline):
    def wait(config, steps):
        clock[0] += (12 if controller.record.confirmation else 4) * steps / 1000

    controller = new_study(*TIMED, "time_limit=250s", f"baseline={baseline}")
    record = play(controller, noisy_score, wait, stops=range(200, 1001, 200))
    assert len(runs_for(record, "choosing")) < sum(record.confirmation.places)
    assert len(record.confirmed["seeds"]) >= 2
    assert (record.confirmed["verdict"] is not None) == (baseline == "true")


def test_a_slow_runner_up_that_wins_is_still_compared_with_the_baseline(new_study, clock):
    def wait(config, steps):
        clock[0] += (30 if number_of(controller, config) == 2 else 6) * steps / 1000

    def score(config, steps):
        scores = {1: 1.0, 2: 9.0} if controller.record.confirmation else {1: 1.0, 2: 0.9}
        return scores.get(number_of(controller, config), 0.0) + noisy_score(config, steps) / 100

    controller = new_study(*TIMED, "time_limit=600s")
    found = play(controller, score, wait).confirmed
    assert (found["trial"], len(found["baseline"]["seeds"]) >= 2) == (2, True)
    assert len(found["seeds"]) < len(controller.record.confirmation.publishing)


def test_the_longest_time_keeps_a_slow_baseline_in_the_race():
    trials = [timed("random", 5)] * 5 + [timed("baseline", 40)]
    assert Timing(1).at_most(Sizes(5, (6, 4, 3, 2), 5, baseline=True), trials) > 440


@pytest.fixture
def late_race(new_study, clock):
    """A study whose race has begun on all workers, and has five seconds left."""
    controller = new_study(*TIMED, "trials=8", "time_limit=1000s", max_concurrent=8)
    for job in list(iter(controller.next_job, None)):
        controller.on_started(job.run)
        clock[0] += 1
        controller.receive(job.run, report(1000, float(job.run), last=True))
    race = list(iter(controller.next_job, None))
    clock[0] += controller.stages.clock.left() - 5
    return controller, race


def test_a_race_that_the_time_ended_stays_ended_on_resume_and_says_so(late_race):
    controller, race = late_race
    assert not controller.receive(race[0].run, report(200, 0.0))
    controller.stop("interrupted", "by the user")
    controller._recorder.close()
    found = play(resumed(controller.record.folder), noisy_score).confirmed
    assert len(found["seeds"]) >= 2
    assert "the search alone chose the winner" in found["caveats"][0]


def test_a_run_of_the_race_that_ends_late_does_not_change_the_winner(late_race):
    controller, race = late_race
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


def test_two_seeds_that_only_just_fit_are_tried(new_study, clock):
    def wait(config, steps):
        clock[0] += 10 * steps / 1000

    record = play(new_study(*TIMED, "trials=1", "time_limit=33s"), noisy_score, wait)
    assert len(record.confirmed["seeds"]) == 2


def test_spare_time_is_not_promised_to_more_runs_than_it_holds(new_study, clock):
    controller = new_study(*TIMED, "time_limit=100s")
    while not any(run.origin == "publishing" for run in controller.record.confirmation_runs):
        job = controller.next_job()
        controller.on_started(job.run)
        clock[0] += 3
        controller.receive(job.run, report(1000, noisy_score(job.config, 0), last=True))
    drawn_ahead = list(iter(controller.next_job, None))
    assert 0 < 3 * len(drawn_ahead) <= controller.stages.clock.left()


@pytest.mark.parametrize(("slow_score", "stays"), [(0.9, False), (1.0, False), (1.1, True)])
def test_a_trial_too_slow_to_race_must_beat_the_others(new_study, clock, slow_score, stays):
    def wait(config, steps):
        clock[0] += (60 if number_of(controller, config) == 1 else 4) * steps / 1000

    def score(config, steps):
        return {1: slow_score, 2: 1.0, 3: 0.8}.get(number_of(controller, config), 0.0)

    controller = new_study(*TIMED, "time_limit=300s")
    plan = play(controller, score, wait).confirmation
    assert (1 in plan.candidates) == stays
    assert stays or ({2, 3} <= set(plan.candidates) and len(plan.choosing) > 1)
    assert any("too slow to retrain" in one for one in controller.notices) == (slow_score == 1)


def test_slow_trials_race_in_the_time_that_a_short_search_leaves(new_study, clock):
    def wait(config, steps):
        clock[0] += (100 if number_of(controller, config) == 2 else 2) * steps / 1000

    def score(config, steps):
        return {1: 1.0, 2: 0.9}.get(number_of(controller, config), 0.0)

    controller = new_study(*TIMED, "trials=10", "time_limit=700s")
    assert 2 in play(controller, score, wait).confirmation.candidates


def test_a_limit_that_the_search_leaves_mostly_unused_is_all_open_to_confirmation(new_study, clock):
    def wait(config, steps):
        clock[0] += 60 * steps / 1000

    record = play(new_study(*TIMED, "trials=4", "time_limit=600s"), noisy_score, wait)
    assert len(record.confirmed["baseline"]["seeds"]) == 2


def test_a_confirmation_run_is_not_priced_as_all_the_seeds_of_its_trial(new_study, clock):
    def wait(config, steps):
        clock[0] += (4 + 6 * config["seeds"]) * steps / 1000

    record = play(new_study(*TIMED, "seeds=5", "time_limit=400s"), noisy_score, wait)
    assert runs_for(record, "choosing")
    assert record.confirmed["verdict"]


@pytest.mark.parametrize(
    "where", [{"device": "H100"}, {"resources": {"cpu": 16}}, {"command": "python train.py"}]
)
def test_seeds_that_train_side_by_side_may_take_no_longer_than_one(where):
    assert seed_seconds(timed("random", 16, seeds=16)) == 2
    assert seed_seconds(timed("random", 16, seeds=16, **where)) == 16


def test_a_race_that_must_run_to_its_end_leaves_time_for_a_score(new_study, clock):
    def wait(config, steps):
        clock[0] += 10 * config["seeds"] ** 0.5 * steps / 1000

    controller = new_study(*TIMED, "seeds=8", "confirm={seeds: 3}", "time_limit=600s")
    assert play(controller, noisy_score, wait).confirmed["verdict"]


@pytest.mark.parametrize(
    ("seconds", "races", "is_compared"), [(4, True, True), (35, False, True), (60, False, False)]
)
def test_a_slow_baseline_leaves_the_race_to_others(new_study, clock, seconds, races, is_compared):
    def wait(config, steps):
        clock[0] += (4 if number_of(controller, config) else seconds) * steps / 1000

    controller = new_study(*TIMED, "time_limit=300s")
    record = play(controller, noisy_score, wait)
    assert len({run.of for run in runs_for(record, "choosing")} - {0}) > 2
    assert (0 in record.confirmation.candidates) == races
    assert (record.confirmed["verdict"] is not None) == is_compared
