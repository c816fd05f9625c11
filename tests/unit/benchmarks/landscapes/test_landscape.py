"""A table becomes the task that the package's docstring describes."""

import numpy as np
import pandas
import pytest

from benchmarks.landscapes.landscape import Interpolation, Landscape
from benchmarks.landscapes.table import Table, read_table
from tables import write_table

LINE = np.array([[0.0], [0.1], [0.2], [0.3], [0.4], [0.5], [0.9], [1.0]])


def line(curves, seconds=None):
    return Landscape(Table(["x"], frozenset(), LINE, np.array(curves, float), seconds))


def test_keys_become_mid_ranks_or_switches_and_gaps_the_worst_return(tmp_path):
    rows = {
        "run_id": [0, 1, 2, 3, 4],
        "performance": [3, None, -2, 5, 1],
        "hp_config.size": [64, 8, 8, None, 1000],
        "hp_config.on": [True, False, True, True, False],
        "seconds": [1, 2, 3, 4, 5],
    }
    pandas.DataFrame(rows | {"seed": 0, "budget": 10})[::-1].to_csv(tmp_path / "t.csv")
    table = read_table(tmp_path / "t.csv")
    assert (table.keys, table.switches) == (["size", "on"], {"on"})
    assert table.places.T.tolist() == [[2.5 / 4, 1 / 4, 1 / 4, 0.5, 3.5 / 4], [1, 0, 1, 1, 0]]
    assert table.curves.ravel().tolist() == [3, -2, -2, 5, 1]
    assert table.seconds.tolist() == [1, 2, 3, 4, 5]


def test_a_key_weighs_as_much_as_its_bins_explain():
    places = np.array([[0.1, 0.0, 0.5], [0.15, 1.0, 0.5], [0.9, 0.0, 0.5], [1.0, 1.0, 0.5]])
    weights = Interpolation(places, np.array([0.0, 1, 2, 3])).weights
    assert weights == pytest.approx([0.81, 0.21, 0.01])


def test_five_neighbours_count_by_their_lead_on_the_sixth():
    leads = np.array([25, 24, 21, 16, 9])
    values = np.arange(8.0) ** 2
    assert Interpolation(LINE, values)((0.0,)) == pytest.approx(leads @ values[:5] / leads.sum())


def test_quality_is_0_at_the_median_truth_and_1_at_the_best():
    landscape = line(np.arange(8).reshape(8, 1, 1) ** 2)
    qualities = [landscape.quality({"x": x}) for (x,) in LINE]
    assert (np.median(qualities), max(qualities)) == pytest.approx((0, 1))


def test_a_run_adds_a_real_seeds_noise_from_a_neighbour_drawn_by_share():
    landscape = line([[[size], [-size]] for size in range(1, 9)])
    finals = [landscape.run({"x": 0}, seed)[-1] for seed in range(2000)]
    assert set(finals) == {sign * size for size in range(1, 6) for sign in (1, -1)}
    shares = np.bincount(np.abs(finals).astype(int))[1:] / len(finals)
    assert shares == pytest.approx(np.array([25, 24, 21, 16, 9]) / 95, abs=0.03)
    assert finals[:20] == [landscape.run({"x": 0.0}, seed)[-1] for seed in range(20)]
    assert finals[:20] != [landscape.run({"x": 1e-9}, seed)[-1] for seed in range(20)]


def test_a_run_stays_within_the_tables_range():
    landscape = line([[[0], [10]]] + [[[10], [10]]] * 7)
    assert max(landscape.run({"x": 0}, seed)[0] for seed in range(50)) == 10


def test_seconds_are_recorded_or_synthetic_or_equal(tmp_path):
    timed = line(np.arange(8).reshape(8, 1, 1), seconds=np.array([2.0] * 6 + [50] * 2))
    assert timed.seconds({"x": 0}) == pytest.approx(2)
    assert timed.seconds({"x": 1}) > 10
    table = read_table(write_table(tmp_path / "toy.csv"))
    small, large = (dict.fromkeys(table.keys, 0) | {"batch_size": size} for size in (0, 1))
    plain, synthetic = Landscape(table), Landscape(table, synthetic_cost=True)
    assert plain.seconds(large) == plain.seconds(small)
    assert synthetic.seconds(large) == 30 * synthetic.seconds(small)


def test_a_table_on_which_nothing_learns_is_refused():
    with pytest.raises(ValueError, match="no better than its median"):
        line(np.full((8, 2, 10), -200)).quality({"x": 0})
