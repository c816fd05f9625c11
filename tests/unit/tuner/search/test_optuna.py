import numpy as np
import pytest

from tuner.search.base import Tried
from tuner.search.optuna import _subsample


def test_a_long_history_keeps_every_good_trial_and_a_fair_sample_in_order():
    generator = np.random.default_rng(0)
    ranks = generator.permutation(4000).tolist()
    sample = _subsample([Tried({"age": n}, rank) for n, rank in enumerate(ranks)], 25, generator)
    ages = [point["age"] for point, _ in sample]
    assert (len(ages), ages) == (200, sorted(set(ages)))
    assert {rank for _, rank in sample} >= set(range(25))
    assert np.mean(ages) == pytest.approx(2000, abs=250)
