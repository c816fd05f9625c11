"""Who is retrained, and what becomes of a confirmation when the search goes on."""

from types import SimpleNamespace

import pytest

from scripted import noisy_score, play, resumed
from steered import ask, prompt  # noqa: F401
from tuner.engine.confirm.candidates import chosen
from tuner.study.schema.confirm import Sizes

DEFAULT = ("trials=null", "confirm=true")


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


@pytest.fixture
def raced(new_study, clock):
    """A finished study, in which the search's best trial, 1, lost the race to 2."""
    controller = new_study(*DEFAULT, "scheduler=none", "time_limit=1000s")
    score = by_number(controller, {1: 3.0, 2: 2.9}, {1: 0.5, 2: 2.5})
    record = play(controller, score, taking(clock, 20))
    assert (record.best_trials()[0].id, record.confirmed["trial"]) == (1, 2)
    return record


@pytest.mark.parametrize("limit", [10, 45, 150])
def test_a_little_more_time_keeps_the_winner_and_its_seeds(raced, clock, limit):
    controller = resumed(raced.folder, f"time_limit={limit}s")
    record = play(controller, by_number(controller, {}, {1: 0.5, 2: 2.5}), taking(clock, 20))
    assert len(record.trials) > len(raced.trials) or limit == 10
    assert record.confirmed["trial"] == 2
    assert set(record.confirmed["seeds"]) >= set(raced.confirmed["seeds"])
    assert record.confirmed["verdict"] == raced.confirmed["verdict"] is not None


def test_a_new_best_trial_races_with_the_earlier_winner(raced, clock):
    controller, new = resumed(raced.folder, "time_limit=400s"), len(raced.trials)
    score = by_number(controller, {new: 9.0}, {1: 0.5, 2: 2.5, new: 8.0})
    record = play(controller, score, taking(clock, 20))
    assert set(record.confirmation.candidates[:2]) == {new, 2}
    assert record.confirmed["trial"] == new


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


def test_a_much_longer_limit_reopens_the_search(new_study, clock):
    record, trials = steered_at(new_study, clock, 560, "edit", "time_limit=1200s")
    assert len(record.trials) > trials + 10
    assert record.confirmed["verdict"]


def test_a_poor_trial_that_is_enqueued_late_leaves_the_confirmation_to_go_on(new_study, clock):
    record, trials = steered_at(new_study, clock, 560, "enqueue", "gamma=0.999")
    assert (record.trials[trials].origin, len(record.confirmations)) == ("enqueued", 1)
    assert record.confirmed["verdict"]
