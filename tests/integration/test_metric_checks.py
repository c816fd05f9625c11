"""What `check`, `train` and `eval` say of a study's own metrics."""

import json

import pytest

from stepping import env

SCALES = {"factor": {"uniform": [1, 5]}}


@pytest.fixture
def study(write):
    def study(given, key, **keys):
        params = {"net_arch": [4], "target_update_interval": 10}
        data = {"algorithm": "dqn", "env": given, "steps": 120, "compile": False, "params": params}
        return write(json.dumps(data | {"metrics": {"cost": {"info": key}}} | keys))

    return study


@pytest.mark.parametrize(
    ("given", "key", "words"),
    [
        ("metered:Meter", "fule", "gave no info['fule']"),
        ("metered:Convoy", "fule", "Did you mean 'fuel'?"),
        (env("metered:Meter", fuel="3.5"), "fuel", "info['fuel'] is '3.5', and a metric needs one"),
        ("metered:Meter", "costs", "info['costs'] is {'fuel': 3.0}"),
        ("ALE/Pong-v5", "life", "Did you mean 'lives'?"),
    ],
)
def test_check_refuses_a_key_that_gives_no_number(cli, study, given, key, words):
    told = cli("check", study(given, key))
    assert (told.status, "metrics: " in told.err, words in told.err) == (2, True, True), told.err


def test_a_key_that_only_some_steps_give_is_trained_on_and_played(cli, study):
    path = study("metered:Meter", "bump", objective={"metric": "eval_cost", "mode": "min"})
    trained = cli("train", path, "--json").json
    assert (trained["score"], trained["runs"][0]["cost"]) == (1, 1)
    assert "Mean cost 1." in cli("eval", trained["folder"]).out


def test_an_option_that_changes_rewards_may_be_searched_for_an_own_objective(cli, study):
    shaped = {"id": "metered:Meter", "wrappers": [{"id": "toys:Scaled", "kwargs": SCALES}]}
    assert cli("check", study(shaped, "fuel", objective="area_under_curve")).status == 2
    told = cli("check", study(shaped, "fuel", objective="cost"))
    assert (told.status, "tune eval_cost instead" in told.err) == (0, True)


@pytest.mark.parametrize(("most", "ends_early"), [(12, True), (11, False)])
def test_a_target_is_reached_from_above_and_only_within_the_constraints(
    cli, study, most, ends_early
):
    keys = {"objective": {"metric": "cost", "mode": "min"}, "target_score": 13}
    path = study("metered:Meter", "fuel", constraints={"cost": {"max": most}}, **keys)
    assert (cli("train", path, "--json").json["steps"] < 120) == ends_early
