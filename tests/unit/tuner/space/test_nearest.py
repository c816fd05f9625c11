import pytest

from tuner.space import space
from tuner.space.nearest import UNKNOWN, nearest


@pytest.mark.parametrize(
    ("key", "written", "wanted", "expected"),
    [
        ("x", {"loguniform": [0.1, 10]}, [0], 0.1),
        ("x", {"one_minus": {"uniform": [0.25, 0.5]}}, [0.99], 0.75),
        ("x", {"int": [10, 50], "step": 10}, [33], 30),
        ("x", {"uniform": [0, 4]}, ["auto", 1], 1),
        ("x", {"uniform": [0, 4]}, [UNKNOWN], 2),
        ("x", {"choice": [1, 100]}, [20], 100),
        ("gamma", {"choice": [0.9999, 0.95]}, [0.99], 0.95),
        ("x", {"choice": ["a", "b", "c"]}, ["z", "c"], "c"),
        ("x", {"choice": ["auto", {"uniform": [1, 2]}]}, [3], 2),
        ("x", {"choice": ["future", False]}, [None], False),
        ("x", {"choice": [False, "final", "Future"]}, [{"name": "future", "k": 4}], "Future"),
        ("net_arch", {"choice": [[256], [200, 200, 200]]}, [[256, 256]], [200, 200, 200]),
        ("net_arch", {"pi": [{"int": [8, 99]}] * 2}, [[64]], {"pi": [64, 64]}),
    ],
)
def test_the_nearest_value(key, written, wanted, expected):
    tree = space.parse({key: written}, ("params",), [])
    point = nearest(tree, [{key: one} for one in wanted])
    assert space.realise(tree, point) == {key: expected}


def test_a_normal_is_not_followed_far_into_its_tail():
    tree = space.parse({"normal": [0, 1]}, ("params", "x"), [])
    assert 2 < space.realise(tree, nearest(tree, [50])) < 3
