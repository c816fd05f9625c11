from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tuner.space import space


def parsed(data):
    problems = []
    tree = space.parse(data, ("params", "x"), problems)
    assert not problems
    return tree


def draws(data, count=3000):
    tree, generator = parsed(data), np.random.default_rng(0)
    return [space.realise(tree, space.draw(tree, generator)) for _ in range(count)]


@given(
    kind=st.sampled_from(["uniform", "loguniform", "int", "logint"]),
    ends=st.lists(st.integers(1, 10**6), min_size=2, max_size=2).map(sorted),
    unit=st.floats(0, 1),
)
def test_every_draw_is_in_bounds_and_both_ends_are_reached(kind, ends, unit):
    ends = ends if "int" in kind else [end / 7000 for end in ends]
    tree = parsed({kind: ends})
    low, value, high = (space.realise(tree, {"params.x": u}) for u in (0, unit, 1))
    assert [low, high] == ends
    assert low <= value <= high
    assert type(value) is (int if "int" in kind else float)
    assert space.realise(tree, space.locate(tree, value)) == pytest.approx(value)


@pytest.mark.parametrize(
    ("data", "median"),
    [
        ({"uniform": [1, 100]}, 50.5),
        ({"loguniform": ["1e-5", 1e-1]}, 1e-3),
        ({"logint": [10, 1e3]}, 100),
        ({"normal": [3, 0.5]}, 3),
        ({"one_minus": {"loguniform": [0.01, 1]}}, 0.9),
    ],
)
def test_medians(data, median):
    assert np.median(draws(data)) == pytest.approx(median, rel=0.15)


@pytest.mark.parametrize(
    ("data", "values"),
    [
        ({"int": [1, 3]}, [1, 2, 3]),
        ({"int": [32, 100], "step": 32}, [32, 64, 96]),
        ({"uniform": [0.1, 0.3], "step": 0.1}, [0.1, 0.2, 0.3]),
        ({"choice": ["a", None, {"value": 3}]}, ["a", None, 3]),
    ],
)
def test_discrete_values_are_equally_likely(data, values):
    assert dict(Counter(draws(data))) == pytest.approx(dict.fromkeys(values, 1000), rel=0.1)


def test_a_choice_may_hold_lists_and_further_distributions():
    drawn = draws({"choice": [[64, 64], {"pi": [{"int": [1, 2]}], "qf": [8]}]}, 50)
    assert {str(value) for value in drawn} == {
        "[64, 64]",
        "{'pi': [1], 'qf': [8]}",
        "{'pi': [2], 'qf': [8]}",
    }


def test_value_is_itself_whatever_it_looks_like():
    literal = {"a": [{"uniform": [0, 1]}], "b": {"value": 2}}
    assert draws(space.escape(literal), 1) == [literal]
