import math

import pytest

from trainables.script.config import ScriptConfig
from trainables.script.curve import BACKWARDS, OVERRAN, SHORT, Curve

NAN = math.nan


def curve_of(readings, value="score", command="run {steps}", ends=True, **keys):
    read = f"(?P<step>a)(?P<{value}>b)(?P<fuel>c)"
    curve = Curve(ScriptConfig(command=command, read=read, steps=100, **keys))
    for one in readings:
        curve.add(one if isinstance(one, dict) else dict(zip(("step", value), one, strict=True)))
    if ends:
        curve.complete()
    return curve


def scores(curve, name="score"):
    return [(point.steps, point.metrics[name]) for point in curve.points]


def test_the_first_reading_beyond_each_report_makes_a_point_and_the_exit_the_last():
    curve = curve_of([(1, 1), (6, 2), (7, 3), (52, 4), (104, 5), (104, 6)])
    assert (scores(curve), curve.notices) == ([(6, 2), (52, 4), (100, 6)], set())
    assert [point.end and point.end.state for point in curve.points] == [None, None, "completed"]


def test_returns_and_their_metrics_are_averaged_over_ten_episodes():
    readings = [{"step": 5 * n, "episode_return": n, "fuel": 2 * n} for n in range(1, 20)]
    last = curve_of(readings, "episode_return").points[-1]
    assert (last.steps, last.episodes, last.metrics["fuel"]) == (100, 19, 29)
    averages = last.metrics["last_10_average_returns"], last.metrics["last_100_average_returns"]
    assert averages == (14.5, 10)


def test_values_on_lines_of_their_own_count_from_the_next_step():
    curve = curve_of([{"step": 10}, {"score": 1}, {"fuel": 3}, {"fuel": 4}, {"step": 90}])
    assert (scores(curve)[:2], scores(curve, "fuel")[1]) == ([(10, None), (90, 1)], (90, 4))


def test_steps_that_go_backwards_count_at_the_highest_so_far():
    curve = curve_of([(50, 1), (10, 2), (90, 3), (20, 4)])
    assert (scores(curve), curve.notices) == ([(50, 1), (90, 3), (100, 4)], {BACKWARDS})


def test_a_script_that_ends_early_completes_with_the_steps_that_it_took():
    curve = curve_of([(10, 1), (12, 2)])
    assert (scores(curve)[-1], curve.points[-1].end.state) == ((12, 2), "completed")
    assert curve.notices == {SHORT}


@pytest.mark.parametrize(
    ("command", "score", "said"), [("run", 2, set()), ("{steps}", 4, {OVERRAN})]
)
def test_a_script_that_goes_on_is_cut(command, score, said):
    readings = [(90, 1), (100, 2), (150, 3), (200, 4), (201, 5)]
    curve = curve_of(readings, command=command, ends=False)
    assert (curve.over, scores(curve)[-1], curve.notices) == (True, (100, score), said)


@pytest.mark.parametrize(
    ("readings", "value", "state", "steps"),
    [
        ([(10, NAN), (40, NAN), (50, 1), (60, NAN), (100, 2)], "score", "completed", 100),
        ([(90, 1), (100, NAN)], "score", "diverged", 100),
        ([(10, 1), (20, math.inf), (35, NAN), (100, 2)], "score", "diverged", 35),
        ([(10, 1), (12, NAN), (100, 2)], "episode_return", "diverged", 12),
    ],
)
def test_nan_is_divergence_unless_it_is_a_mean_of_nothing(readings, value, state, steps):
    points = curve_of(readings, value).points
    assert [(point.end.state, point.steps) for point in points if point.end] == [(state, steps)]
    assert not any(v is not None and math.isnan(v) for one in points for v in one.metrics.values())


def test_the_metrics_of_episodes_in_event_files_are_averaged_too():
    read = {"tensorboard": "{dir}", "tag": "return", "episodes": True, "metrics": {"fuel": "used"}}
    curve = Curve(ScriptConfig(command="run {steps} {dir}", read=read, steps=100))
    for number in range(1, 20):
        curve.add({"step": 5 * number, "episode_return": number})
        curve.add({"step": 5 * number, "fuel": 2 * number})
    curve.complete()
    assert curve.points[-1].metrics["fuel"] == 29
