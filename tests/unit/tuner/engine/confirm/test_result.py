"""A confirmation's result, in either direction of the objective and when it is repeated."""

from itertools import count

import numpy as np
import pytest

import synthetic


def test_minimizing_a_cost_gives_the_result_of_maximizing_its_negative():
    def result(sign):
        random, calls = np.random.default_rng(0), count()

        def observe(trial):
            return sign * (100 * (trial > 0) + 3 * trial + random.normal())

        recorder = synthetic.searched(observe, 8, maximize=sign > 0)
        first = dict(synthetic.confirm(recorder, observe).confirmed)
        failing = lambda trial: observe(trial) if trial or next(calls) != 2 else None  # noqa: E731
        return first, synthetic.confirm(recorder, failing).confirmed

    ups, downs = result(1), result(-1)
    assert (ups[0]["trial"], ups[0]["verdict"]) == (7, "better")
    assert ups[1]["baseline"]["failed_seeds"]
    for up, down in zip(ups, downs, strict=True):
        assert (down["trial"], down["verdict"]) == (up["trial"], up["verdict"])
        assert down["difference"]["mean"] == pytest.approx(-up["difference"]["mean"])


def test_a_repeated_confirmation_names_the_results_that_it_replaces():
    recorder = synthetic.searched(lambda trial: 10 * trial, 3)
    assert synthetic.confirm(recorder, lambda trial: 10 * trial).confirmed["caveats"] == []
    seeds = len(recorder.record.confirmed["seeds"])
    synthetic.confirm(recorder, lambda _: None)
    (caveat,) = synthetic.confirm(recorder, lambda trial: 50 * trial).confirmed["caveats"]
    assert f"replaces 2 earlier confirmations: trial 2 scored 20 on {seeds} seeds, " in caveat
    assert f"; trial 2 had no score on {seeds} seeds, of which {seeds} failed." in caveat
