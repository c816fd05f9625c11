"""How a time limit steers a search by what configurations cost."""

import math

import numpy as np
import pytest

from scripted import play
from tuner.engine.costs import Costs
from tuner.search.model.features import Features

OPEN_ENDED = ("trials=null", "scheduler=none", "baseline=false")


@pytest.mark.parametrize("slow_is_better", [True, False])
def test_slow_trials_get_time_only_if_they_promise_more(new_study, clock, slow_is_better):
    def wait(config, steps):
        clock[0] += (10 + config["params"]["batch_size"] / 10) * steps / 1000

    def score(config, _):
        params = config["params"]
        return math.log10(params["batch_size"]) * slow_is_better - abs(params["gamma"] - 0.5)

    controller = new_study(*OPEN_ENDED, "time_limit=15m", "params.batch_size={logint: [16, 1024]}")
    trials = play(controller, score, wait).trials
    sizes = [trial.searched["batch_size"] for trial in trials if trial.origin == "modelled"]
    typical = np.median(sizes[: len(sizes) // 2])
    assert typical > 400 if slow_is_better else typical < 100


def test_a_trial_that_could_not_be_confirmed_in_time_is_not_started(new_study, clock):
    def wait(config, steps):
        clock[0] += (10 + config["params"]["batch_size"] / 10) * steps / 1000

    sets = ("time_limit=10m", "confirm=true", "params.batch_size={logint: [16, 8192]}")
    controller = new_study("trials=null", "scheduler=none", "baseline.batch_size=32", *sets)
    record = play(controller, lambda config, _: config["params"]["batch_size"], wait)
    assert record.confirmed
    assert 50 < record.best().wall < 200


def test_under_a_time_limit_random_starts_end_after_a_third_of_it(new_study, clock):
    def wait(_, steps):
        clock[0] += steps / 100

    record = play(new_study(*OPEN_ENDED, "time_limit=245s"), lambda *_: 1, wait)
    assert [trial.origin for trial in record.trials].index("modelled") == 10


def test_the_time_that_an_option_costs_is_learned_from_the_trials(new_study, clock):
    def wait(config, steps):
        clock[0] += 20 ** config["params"]["gamma"] * steps / 1000

    controller, costs = new_study("scheduler=none", "search=random"), Costs()
    record, template = play(controller, lambda *_: 1, wait), controller.study.template
    for trial in record.trials:
        costs.follow(trial, template.at(trial.point))
    seconds = costs.by_point(Features(record.study))
    for gamma in (0.1, 0.9):
        point = {"params.gamma": gamma}
        assert seconds(template.at(point), point) == pytest.approx(20**gamma, rel=0.15)


def test_with_time_for_every_trial_none_is_skipped(new_study, clock):
    def wait(config, steps):
        clock[0] += config["params"]["batch_size"] / 7 * steps / 1000

    sets = ("scheduler=none", "time_limit=1h", "search=random")
    controller = new_study(*sets, "params.batch_size={choice: [32, 64, 2048]}")
    trials = play(controller, lambda *_: 1.0, wait).trials
    assert [trial.searched["batch_size"] for trial in trials].count(2048) > 1
    assert controller.notices == []


def test_under_a_time_limit_what_costs_more_is_tried_less_often(new_study, clock):
    def wait(config, steps):
        clock[0] += config["params"]["batch_size"] / 16 * steps / 1000

    sets = ("trials=1000", "scheduler=none", "time_limit=6m", "search=random")
    controller = new_study(*sets, "params.batch_size={choice: [64, 256]}")
    sizes = [trial.searched["batch_size"] for trial in play(controller, lambda *_: 1, wait).trials]
    assert sizes.count(64) > 2.5 * sizes.count(256) > 0
