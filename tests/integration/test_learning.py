"""Each learner and option learns a task whose answer is known."""

import pytest

from building import toy, trained

FAST_TARGETS = {
    "dqn": {"target_update_interval": 10},
    "td3": {"tau": 0.3},
    "sac": {"tau": 0.3, "ent_coef": 0},
}


def last_metrics(algorithm, env, steps, params, **keys):
    """Compiled, because that is several times faster."""
    return trained(algorithm, env, steps, params, compile=True, **keys).reports[-1].metrics


def solved(env, steps, **params):
    params = {"learning_rate": 0.005, "target_update_interval": 50, "gamma": 0.9} | params
    return last_metrics("dqn", env, steps, params, eval={"episodes": 40})


@pytest.mark.parametrize("algorithm", FAST_TARGETS)
@pytest.mark.parametrize(
    ("terminates", "n_steps", "value"), [(False, 1, 5), (False, 3, 5), (True, 1, 1)]
)
def test_value_of_a_constant_reward(algorithm, terminates, n_steps, value):
    """1 / (1 - gamma) through a time limit, and 1 where every step is truly the last."""
    length = 1 if terminates else 2
    env = toy(
        "Constant", length=length, terminates=terminates, continuous=algorithm != "dqn", clock=0
    )
    params = {"gamma": 0.8, "n_steps": n_steps, "learning_rate": 0.03, "learning_starts": 20}
    metrics = last_metrics(algorithm, env, 500, params | FAST_TARGETS[algorithm])
    assert metrics["mean_max_q"] == pytest.approx(value, rel=0.05)


@pytest.mark.parametrize(
    ("env", "replay"), [("Match", "proportional"), ("MatchPicture", "uniform")]
)
def test_dqn_solves_an_identity_task(env, replay):
    params = {"learning_rate": 0.01, "features_dim": 16, "replay": replay}
    metrics = last_metrics("dqn", f"toys:{env}", 500, params)
    assert (metrics["eval_return"], metrics["success_rate"]) == (1, 1)


@pytest.mark.parametrize(
    ("algorithm", "params"), [("td3", {}), ("ddpg", {}), ("sac", {"ent_coef": 0.001})]
)
def test_actors_reach_the_corner_of_lopsided_bounds(algorithm, params):
    metrics = last_metrics(algorithm, "toys:Lopsided", 500, {"learning_rate": 0.01} | params)
    assert metrics["eval_return"] > -0.05


def test_heads_learn_a_multidiscrete_action():
    assert solved("toys:Dials", 600)["eval_return"] == 1.5


def test_a_table_lets_dqn_drive_a_continuous_environment():
    env = toy("Lopsided") | {"action_table": [[2, -1], [10, -3], [6, -2]]}
    assert solved(env, 400)["eval_return"] == 0


def test_only_the_recurrent_dqn_remembers():
    assert solved("toys:Recall", 1500, recurrent={"length": 4, "width": 8})["eval_return"] == 1
    assert solved("toys:Recall", 1500)["eval_return"] < 0.7


def test_only_hindsight_learns_to_flip_ten_bits():
    env = toy("Bits", size=10, batches=True) | {"n_envs": 10}
    params = {"net_arch": [128], "batch_size": 64, "gradient_steps": 6}
    assert solved(env, 5000, hindsight="future", **params)["success_rate"] >= 0.8
    assert solved(env, 5000, **params)["success_rate"] <= 0.2
