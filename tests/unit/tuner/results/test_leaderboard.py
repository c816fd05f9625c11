"""The order of trials, kept as they report."""

from itertools import count

import scripted
from tuner.results import ranking


def test_it_is_that_of_a_sort_and_ranks_only_the_trial_that_changed(new_study, monkeypatch):
    def compare(*_):
        with monkeypatch.context() as patch:
            ranked, by_result = [], ranking.by_result
            patch.setattr(ranking, "by_result", lambda *a: ranked.append(a) or by_result(*a))
            kept = record.best_trials()
        assert len(ranked) <= 1
        assert kept == record.best_trials(range(len(record.trials)))

    def score(*_):
        return "diverged" if (number := next(reports)) % 11 == 10 else float(number % 4)

    controller, reports = new_study("trials=12", "search=random", "confirm=false"), count()
    record = controller.record
    scripted.play(controller, score, compare)
    assert {"completed", "diverged"} <= {trial.state for trial in record.trials}
