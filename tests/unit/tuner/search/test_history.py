from types import SimpleNamespace

import pytest

from trainables.common.objective import Objective
from tuner.results.trial_record import TrialRecord
from tuner.search.history import ranked


@pytest.mark.parametrize("sign", [1, -1])
def test_ranks_go_by_the_rung_reached_and_then_by_score(sign):
    best_first = [
        ("completed", 1000, 1.0),
        ("completed", 1000, 0.0),
        ("pruned", 600, 5.0),
        ("pruned", 200, 9.0),
        ("paused", 200, 8.0),
        ("diverged", 600, 99.0),
    ]
    trials = [
        TrialRecord(i, {}, {}, "", {"x": i}, state=state, steps=at, metrics={"score": sign * score})
        for i, (state, at, score) in enumerate(reversed(best_first))
    ]
    history = ranked(trials, Objective("", maximize=sign > 0), [200, 600])
    assert [tried.rank for tried in history] == [5, 4, 3, 2, 1, 0]


@pytest.mark.parametrize(
    ("objective", "first"), [("eval_return", "steady"), ("last_10_average_returns", "lucky")]
)
def test_a_noisy_evaluation_ranks_by_its_recent_mean(objective, first):
    def trial(name, *scores):
        one = TrialRecord(len(name), {"objective": objective}, {}, "random", {name: 0})
        one.state, one.steps, one.metrics = "completed", 1000, {"score": scores[-1]}
        one.curve = list(zip((500, 800, 900, 1000), scores, strict=True))
        return one

    trials = [trial("lucky", 500, 9, 9, 500), trial("steady", 9, 400, 400, 400)]
    tried = ranked(trials, Objective(objective), [])
    assert first in min(tried, key=lambda one: one.rank).point


def test_of_a_long_history_only_the_latest_and_the_modelled_trials_are_ranked(monkeypatch):
    monkeypatch.setattr("tuner.search.history.MAX_LATEST", 2)
    done = {"state": "completed", "metrics": {"score": 0.0}}
    trials = [TrialRecord(i, {}, {}, "", {"x": i}, **done) for i in range(6)]
    posterior = SimpleNamespace(observed={1, 5}, means=lambda ended: {t.id: -t.id for t in ended})
    tried = ranked(trials, Objective(""), [], posterior=posterior)
    assert [(point["x"], rank) for point, rank in tried] == [(1, 0), (4, 1), (5, 2)]
