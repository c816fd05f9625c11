import pytest

from tuner.space.widening import wider


@pytest.mark.parametrize(
    ("written", "end", "first"),
    [
        ({"uniform": [0.2, 0.6]}, 1, {"uniform": [0.2, 0.8]}),
        ({"loguniform": ["1e-4", 0.01]}, 0, {"loguniform": [1e-5, 0.01]}),
        ({"logint": [16, 256]}, 1, {"logint": [16, 1024]}),
        ({"int": [10, 40], "step": 10}, 0, {"int": [-10, 40], "step": 10}),
        ({"one_minus": {"loguniform": [0.01, 1]}}, 0, {"one_minus": {"loguniform": [0.001, 1]}}),
    ],
)
def test_an_end_first_moves_by_half_the_width_on_its_own_scale(written, end, first):
    assert next(wider(written, end)) == first


def test_even_the_least_widening_survives_rounding():
    ends = [one["uniform"][1] for one in wider({"uniform": [0.99, 0.999]}, 1)]
    assert ends == sorted(set(ends), reverse=True) and 0.999 < ends[-1] < 1
