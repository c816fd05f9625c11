import math

import numpy as np

from scripted import search
from tuner.engine.proposals import Proposer


def test_no_configuration_is_proposed_twice_even_before_it_has_a_score(new_study, monkeypatch):
    monkeypatch.setattr("tuner.engine.proposals.MAX_DRAWS", 100)
    study = new_study("params.gamma={uniform: [0.1, 0.8], step: 0.1}", "baseline=false").study
    proposer = Proposer(study, [], [])
    proposals = iter(lambda: proposer.suggest([], lambda _: True), None)
    gammas = sorted(one.probed.config.params.gamma for one in proposals)
    assert gammas == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]


def test_when_the_best_trials_are_too_slow_the_model_still_steers_the_other_keys(new_study):
    sets = ("params.batch_size={logint: [1, 1024]}", "search.random_starts=30", "trials=30")
    controller = new_study(*sets, "scheduler=none", "baseline=false")
    record = search(controller, lambda p: math.log10(p["batch_size"]) - 5 * abs(p["gamma"] - 0.8))
    proposals = []
    for count in range(4):
        proposer = Proposer(controller.study, [], record.trials)
        trials = record.trials + record.trials[-1:] * count  # for another draw
        proposals.append(proposer.suggest(trials, lambda one: one.config.params.batch_size < 8))
    assert {one.origin for one in proposals} == {"modelled"}
    assert np.median([abs(one.probed.config.params.gamma - 0.8) for one in proposals]) < 0.15
