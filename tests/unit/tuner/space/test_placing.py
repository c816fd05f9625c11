import pytest

from tuner.space import placing


def placed(written, value):
    return placing.point_of(placing.tree_of({"params": {"x": written}}), {"params": {"x": value}})


@pytest.mark.parametrize(
    ("written", "value", "position"),
    [
        ({"uniform": [1, 3]}, 4, 1.5),
        ({"loguniform": [1, 100]}, 0.1, -0.5),
        ({"loguniform": [1, 100]}, 0, -placing.MAX_BEYOND),
        ({"one_minus": {"loguniform": [0.01, 0.1]}}, 0.999, -1),
        ({"int": [2, 2]}, 5, 1 + placing.MAX_BEYOND),
        ({"choice": [8, 16, 32]}, 512, 2),
        ({"choice": ["tanh", "relu"]}, "relu", 1),
        ({"choice": ["tanh", "relu"]}, "gelu", None),
        ({"choice": [[8], [16]]}, [64], None),
        ({"uniform": [1, 3]}, "auto", None),
    ],
)
def test_a_value_is_placed_on_its_keys_own_scale(written, value, position):
    expected = {} if position is None else {"params.x": pytest.approx(position)}
    assert placed(written, value) == expected


def test_an_option_keeps_its_trials_when_it_moves_or_its_range_is_narrowed():
    def study(*options):
        return {"algorithm": {"choice": list(options)}, "params": {"tau": {"uniform": [0, 1]}}}

    old = study("sac", {"name": "td3", "params": {"delay": {"uniform": [0, 8]}}})
    move = placing.Move(old, study({"name": "td3", "params": {"delay": {"uniform": [0, 2]}}}))
    point = {"algorithm": 1, "algorithm.choice.1.params.delay": 0.5, "params.tau": 0.3}
    moved = {"algorithm": 0, "algorithm.choice.0.params.delay": 1.0, "params.tau": 0.3}
    assert move.of_trial(point, {"algorithm": "td3", "params": {"delay": 4}}) == moved
    warm = move.of_warm_start({"points": [(point, 0.1)], "winners": [point]})
    assert warm == {"points": [(moved, 0.1)], "winners": [moved]}
    sac = move.of_trial({"algorithm": 0, "params.tau": 0.3}, {"algorithm": "sac", "params": {}})
    assert sac == {"params.tau": 0.3}
