from pathlib import Path

import numpy as np
import pytest

from trainables.common.objective import Objective
from tuner.results import events
from tuner.results.record import StudyRecord
from tuner.search.model.estimates import MAX_TRIALS, ScoreModel
from tuner.search.model.features import Features

PLACES = np.linspace(0, 1, 21).tolist()


def record_of(scores, places=PLACES, maximize=True):
    """A score of None is a trial that diverged."""
    study = {"name": "s", "steps": 10, "objective": "s", "params": {"x": {"uniform": [0, 1]}}}
    record = StudyRecord(Path(), events.Created(events.FORMAT, "0", study, {}))
    record.objective = Objective("s", maximize)
    for number, (place, score) in enumerate(zip(places, scores, strict=True)):
        record.apply(events.TrialAdded(number, {}, {}, "random", {"params.x": place}))
        if score is not None:
            record.apply(events.Reported(number, 10, 1, {"score": score}, compiled=False))
        record.apply(events.Ended(number, "diverged" if score is None else "completed", ""))
    return record


def estimated(record):
    found = ScoreModel(record).posterior().estimates(record.trials, record.objective)
    return np.array([found[trial.id].mean for trial in record.trials])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_lucky_trial_among_bad_neighbours_ranks_below_good_ones(sign):
    scores = [10 * place + 2 * (-1) ** number for number, place in enumerate(PLACES)]
    scores[3] = 13
    means = estimated(record_of([sign * score for score in scores], maximize=sign > 0))
    assert means[3] < 8 < means[19] < 13


@pytest.mark.parametrize("worst", [-1e300, None])
def test_wild_scores_and_divergence_leave_the_best_region_clear(worst):
    scores = [worst if place < 0.3 else -abs(place - 0.7) for place in PLACES]
    means = ScoreModel(record := record_of(scores)).posterior().means(record.trials)
    assert PLACES[max(means, key=means.get)] == pytest.approx(0.7, abs=0.11)


@pytest.mark.parametrize("scores", [[1.0] * 21, [None] * 21])
def test_equal_scores_give_no_model(scores):
    assert ScoreModel(record_of(scores)).posterior() is None


def test_a_baseline_outside_the_space_is_not_taken_for_its_middle():
    record = record_of([-50.0, *(-abs(place - 0.5) for place in PLACES[1:])])
    record.trials[0].point = None
    means = estimated(record)
    assert (means[0], means[10] > -0.1) == (-50, True)


def test_a_warm_start_alone_shows_where_to_look():
    warm = [({"params.x": place}, 0.98 - 0.96 * place) for place in PLACES]
    posterior = ScoreModel(record_of([], []), warm).posterior()
    low, high = posterior.promise([{"params.x": 0.2}, {"params.x": 0.8}])
    assert high > low + 1


def test_a_long_history_is_thinned_to_the_best_and_the_latest():
    places = np.linspace(0, 1, 300).tolist()
    posterior = ScoreModel(record_of([-place for place in places], places)).posterior()
    assert (len(posterior.keys), posterior.keys[0], posterior.keys[-1]) == (MAX_TRIALS, -1, 0)


def test_features_of_ordered_unordered_and_nested_choices():
    params = {
        "a": {"choice": [1, 2, 4, 8]},
        "b": {"choice": ["x", "y", {"uniform": [0, 1]}]},
        "c": {"choice": [False, True]},
    }
    features = Features({"params": params})
    assert features([{"params.a": 3, "params.b": 1, "params.c": 1}]).tolist() == [
        [0.875, 0, 1, 0, 0.5, 1]
    ]
    assert features.binary.tolist() == [False, True, True, True, False, True]
