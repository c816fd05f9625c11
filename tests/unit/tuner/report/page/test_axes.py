import pytest

from tuner.report.analysis.parameters import Parameter
from tuner.report.page.axes import axis


@pytest.mark.parametrize(
    ("scale", "values", "places", "ticks"),
    [
        ("log", [1e-4, 1e-3, 1e-2], [0, 0.5, 1], "0.0001 0.001 0.01"),
        ("log", [0, 1e-4, 1e-2], [0, 1 / 6, 1], "0.0001 0.01 0"),
        ("log", [1.0001, 100.01], [0, 1], "1 10 100"),
        ("log", [0], [0.5], "0"),
        ("one_minus_log", [0.9, 0.99, 0.999, 1.0], [0, 5 / 12, 5 / 6, 1], "0.9 0.99 0.999 1"),
        ("linear", [-0.9999, 0.5, 0.9999], [0, 0.75, 1], "-1 -0.5 0 0.5 1"),
        ("linear", [0.12345], [0.5], "0.12345"),
        ("linear", [499.19, 499.41], [0, 1], "499.2 499.25 499.3 499.35 499.4"),
    ],
)
def test_an_axis_has_the_scale_of_its_distribution(scale, values, places, ticks):
    found = axis(Parameter("key", scale, values=dict(enumerate(values))), len(values) + 1)
    assert found["places"] == pytest.approx([*places, None], abs=1e-3)
    assert [text for _, text in found["ticks"]] == ticks.split()
