import numpy as np

from tuner.search.base import Tried
from tuner.search.tpe import TPE
from tuner.space.space import Choice


def test_ordered_choices_are_learned_from_their_neighbours():
    def median_miss(options):
        searcher, generator = TPE({"x": Choice("x", options)}), np.random.default_rng(0)
        best_first = sorted(range(5, 200, 10), key=lambda index: abs(index - 150))
        tried = [Tried({"x": index}, best_first.index(index)) for index in range(5, 200, 10)]
        picked = [point["x"] for _ in range(9) for point in searcher.suggest(tried, generator)]
        return np.median([abs(index - 150) for index in picked if index not in best_first] or 200)

    assert median_miss([*range(200)]) < median_miss([1, 0, *range(2, 200)]) * 0.8
