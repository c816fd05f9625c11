"""Who is retrained, and what becomes of a confirmation when the search goes on."""

from types import SimpleNamespace

import pytest

from scripted import noisy_score, play, resumed
from steered import ask, prompt  # noqa: F401
from tuner.engine.confirm.candidates import chosen
from tuner.results.events import ConfirmationPlanned
from tuner.results.recorder import Recorder
from tuner.study.schema.confirm import Sizes

DEFAULT = ("trials=null", "confirm=true")
PLAIN = ("scheduler=none", "search=random")


def taking(clock, seconds):
    def wait(config, steps):
        clock[0] += seconds * steps / 1000

    return wait


def by_number(controller, searched, fresh):
    """A trial that neither names scores 0."""

    def score(config, steps):
        record = controller.record
        number = [one.config["params"] for one in record.trials].index(config["params"])
        return (fresh if record.confirmation else searched).get(number, 0.0)

    return score


def test_a_baseline_that_leads_races_with_as_many_rivals_as_there_are_places(new_study):
    controller = new_study("confirm=true", "trials=10", "scheduler=none")
    plan = play(controller, by_number(controller, {0: 2.0, 1: 1.0}, {})).confirmation
    assert len(plan.candidates) == plan.places[0] == 3


def test_a_baseline_is_compared_though_the_race_has_more_places_than_trials():
    best = [SimpleNamespace(origin=origin) for origin in ("random", "baseline", "known")]
    sizes = Sizes(top=4, rounds=(4, 4), publishing=2, baseline=True, baseline_races=False)
    assert chosen(sizes, best, fills_the_race=True) == [best[0], best[2], best[1]]


def test_a_baseline_that_won_without_a_race_says_so(new_study):
    controller = new_study("confirm=true", "trials=4")
    found = play(controller, by_number(controller, {0: 2.0, 1: 1.0}, {0: 0.5})).confirmed
    assert found["verdict"] == "no better"
    assert "No other trial was retrained" in found["caveats"][0]


SEARCHED, FRESH = {1: 3.0, 2: 2.9}, {1: 0.5, 2: 5.0}


@pytest.fixture
def raced(request, new_study, clock):
    """A finished study, in which the search's best trial, 1, lost the race to 2."""
    confirm = f"confirm={getattr(request, 'param', 'true')}"
    controller = new_study(*DEFAULT, *PLAIN, confirm, "time_limit=1000s")
    record = play(controller, by_number(controller, SEARCHED, FRESH), taking(clock, 20))
    assert (record.best_trials()[0].id, record.confirmed["trial"]) == (1, 2)
    return record


def searched_on(record, clock, *sets, searched=(), fresh=()):
    controller = resumed(record.folder, *sets)
    score = by_number(controller, SEARCHED | dict(searched), FRESH | dict(fresh))
    return play(controller, score, taking(clock, 20))


def assert_stands(earlier, record):
    assert record.confirmed["trial"] == earlier.confirmed["trial"]
    assert set(record.confirmed["seeds"]) >= set(earlier.confirmed["seeds"])
    assert record.confirmed["verdict"] == earlier.confirmed["verdict"] is not None


@pytest.mark.parametrize("raced", ["true", "{top: 3, seeds: 4}", "{seeds: 4}"], indirect=True)
@pytest.mark.parametrize("limit", [10, 80])
def test_a_little_more_time_keeps_the_winner_and_its_seeds(raced, clock, limit):
    assert_stands(raced, searched_on(raced, clock, f"time_limit={limit}s"))


@pytest.mark.parametrize("limit", [45, 150])
def test_a_new_trial_that_barely_leads_does_not_displace_the_winner_unraced(raced, clock, limit):
    new = len(raced.trials)
    record = searched_on(raced, clock, f"time_limit={limit}s", searched={new: 3.01})
    assert record.best_trials()[0].id == new
    assert_stands(raced, record)


def test_a_new_best_trial_races_with_the_earlier_winner(raced, clock):
    new = len(raced.trials)
    record = searched_on(raced, clock, "time_limit=400s", searched={new: 9}, fresh={new: 20})
    assert set(record.confirmation.candidates[:2]) == {new, 2}
    assert record.confirmed["trial"] == new


def test_a_confirmation_that_had_barely_begun_gives_way_to_the_one_before(raced, clock):
    recorder = Recorder.take(raced.folder)
    recorder.reopen()
    recorder.write(ConfirmationPlanned([1, 2], None, [7], [8, 9]))
    recorder.stop("interrupted", "by the user")
    assert_stands(raced, record := searched_on(raced, clock, "time_limit=45s"))
    assert all(record.weights_of(run).exists() for run in record.confirmation.runs if run.of == 2)


def test_a_race_that_the_time_ended_is_run_again_with_more_time(new_study, clock):
    def wait(config, steps):
        clock[0] += (45 if controller.record.confirmation else 20) * steps / 1000

    controller = new_study(*DEFAULT, *PLAIN, "trials=8", "time_limit=400s")
    record = play(controller, by_number(controller, SEARCHED, FRESH), wait)
    assert record.confirmed["trial"] == 1
    assert searched_on(record, clock, "trials=10", "time_limit=3600s").confirmed["trial"] == 2


def steered_at(new_study, clock, seconds, *request):
    """A study of 600 seconds, with the number of its trials and seeds at the request."""
    controller, began, before = new_study(*DEFAULT, "time_limit=600s"), clock[0], []

    def wait(config, steps):
        clock[0] += 10 * steps / 1000
        if not before and clock[0] - began > seconds:
            assert controller.record.confirmation
            before.append(len(controller.record.trials))
            assert not ask(controller, *request).refused

    return play(controller, noisy_score, wait), before[0]


@pytest.mark.parametrize("limit", [590, 600, 610])
def test_a_late_edit_of_the_limit_keeps_the_confirmation(new_study, clock, limit):
    record, trials = steered_at(new_study, clock, 560, "edit", f"time_limit={limit}s")
    assert (len(record.trials), len(record.confirmations)) == (trials, 1)
    assert record.confirmed["verdict"]
    assert resumed(record.folder) is None


def test_a_much_longer_limit_reopens_the_search(new_study, clock):
    record, trials = steered_at(new_study, clock, 560, "edit", "time_limit=1200s")
    assert len(record.trials) > trials + 10
    assert record.confirmed["verdict"]


def test_a_poor_trial_that_is_enqueued_late_leaves_the_confirmation_to_go_on(new_study, clock):
    record, trials = steered_at(new_study, clock, 560, "enqueue", "gamma=0.999")
    assert (record.trials[trials].origin, len(record.confirmations)) == ("enqueued", 1)
    assert record.confirmed["verdict"]
