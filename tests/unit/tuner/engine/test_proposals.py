import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from scripted import play, search
from tuner.engine.proposals import Prices, Proposer
from tuner.search.model.estimates import ScoreModel


def test_no_configuration_is_proposed_twice_even_before_it_has_a_score(new_study, monkeypatch):
    monkeypatch.setattr("tuner.engine.proposals.MAX_DRAWS", 300)
    controller = new_study("params.gamma={uniform: [0.1, 0.8], step: 0.1}", "baseline=false")
    proposer = Proposer(controller.study, [], controller.record)
    gammas = sorted(
        one.probed.config.params.gamma for one in iter(lambda: proposer.suggest(8), None)
    )
    assert gammas == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]


@pytest.mark.parametrize("searcher", ["tpe", "random"])
def test_a_modelling_search_starts_from_known_settings_and_then_the_middle(new_study, searcher):
    sets = ("params.learning_rate={loguniform: [1e-6, 1e-1]}", f"search={searcher}", "trials=15")
    trials = search(new_study(*sets), lambda _: 1.0).trials
    known = [trial.searched for trial in trials if trial.origin == "known"]
    middle = next(trial for trial in trials if trial.origin == "random").searched["gamma"] == 0.5
    assert bool(known) == middle == (searcher == "tpe")
    assert not known or known[0] == pytest.approx({"gamma": 0.99, "learning_rate": 2.3e-3})


@pytest.mark.parametrize(("seconds", "is_tried"), [(2, True), (1000, False)])
def test_under_a_time_limit_the_middle_is_tried_unless_it_is_far_slower_than_other_draws(
    new_study, monkeypatch, seconds, is_tried
):
    monkeypatch.setattr("tuner.engine.proposals.MAX_KNOWN", 0)
    controller = new_study("baseline=false")
    prices = Prices(lambda one, _: seconds if one.config.params.gamma == 0.5 else 1, 1, np.inf, 1)
    proposal = Proposer(controller.study, [], controller.record).suggest(12, prices)
    assert (proposal.probed.config.params.gamma == 0.5) == is_tried


def test_the_model_is_fitted_on_one_thread(new_study, monkeypatch):
    def posterior(model, as_usual=ScoreModel.posterior):
        seen.append(
            [pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]]
        )
        return as_usual(model)

    seen = []
    monkeypatch.setattr(ScoreModel, "posterior", posterior)
    with threadpool_limits(2, "blas"):
        search(new_study("trials=6"), lambda params: params["gamma"])
    assert seen[0] == [1]


def test_when_every_candidate_is_too_slow_the_fastest_is_proposed(new_study):
    controller = new_study("baseline=false")
    prices = Prices(lambda probed, _: 1 + probed.config.params.gamma, 1, 0.5, 1)
    proposal = Proposer(controller.study, [], controller.record).suggest(12, prices)
    assert proposal.probed.config.params.gamma < 0.2


def test_the_score_model_chooses_better_candidates_than_tpe_draws(new_study, monkeypatch):
    def mean_miss():
        sets = [f"params.{key}={{uniform: [0.01, 1]}}" for key in ("tau", "exploration_fraction")]
        controller = new_study(*sets, "scheduler=none", "trials=24", "baseline=false")
        trials = play(controller, lambda c, _: -abs(c["params"]["gamma"] - 0.3)).trials
        return np.median([abs(trial.searched["gamma"] - 0.3) for trial in trials[12:]])

    screened = mean_miss()
    monkeypatch.setattr("tuner.engine.proposals.LOG_GAIN", 0)
    assert screened < 0.6 * mean_miss()


def test_only_among_many_running_trials_do_suggestions_share_a_fit(new_study, monkeypatch):
    fitted_at = []
    monkeypatch.setattr("tuner.engine.proposals.STALE_SHARE", 0.25)
    controller = new_study("trials=20", "search={name: tpe, random_starts: 4}", "baseline=false")
    trials = controller.record.trials
    monkeypatch.setattr(ScoreModel, "posterior", lambda _: fitted_at.append(len(trials)))
    for _ in range(20):
        controller.next_job()
    assert fitted_at == [4, 5, 6, 7, 8, 10, 12, 15, 18]
    assert len({trial.searched["gamma"] for trial in trials}) == 20
