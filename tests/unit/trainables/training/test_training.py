import numpy as np
import pytest
import torch
from torch.testing import assert_close

from building import toy, trained, training
from trainables.common.data import Step
from trainables.common.episodes import Episodes
from trainables.training.base import Diverged

FAST_TARGETS = {
    "dqn": {"target_update_interval": 10},
    "td3": {"tau": 0.3},
    "sac": {"tau": 0.3, "ent_coef": 0},
}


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
    run = trained(algorithm, env, 500, params | FAST_TARGETS[algorithm])
    assert run.reports[-1].metrics["mean_max_q"] == pytest.approx(value, rel=0.05)


@pytest.mark.parametrize("env", ["Match", "MatchPicture"])
@pytest.mark.parametrize("replay", ["uniform", "proportional"])
def test_dqn_solves_an_identity_task(env, replay):
    params = {"learning_rate": 0.01, "features_dim": 16, "replay": replay}
    metrics = trained("dqn", f"toys:{env}", 500, params).reports[-1].metrics
    assert (metrics["eval_return"], metrics["success_rate"]) == (1, 1)


@pytest.mark.parametrize(
    ("algorithm", "params"), [("td3", {}), ("ddpg", {}), ("sac", {"ent_coef": 0.001})]
)
def test_actors_reach_the_corner_of_lopsided_bounds(algorithm, params):
    run = trained(algorithm, "toys:Lopsided", 500, {"learning_rate": 0.01} | params)
    assert run.reports[-1].metrics["eval_return"] > -0.05


@pytest.mark.parametrize(("gradient_steps", "updates"), [(2, 2 * 7), (-1, 12 * 7)])
def test_train_freq_counts_vector_steps_and_the_rest_transitions(gradient_steps, updates):
    params = {"learning_starts": 36, "train_freq": 3, "gradient_steps": gradient_steps}
    run = trained("dqn", toy("Constant") | {"n_envs": 4}, 120, params)
    assert run.learner.updates == run.config.total_updates == updates  # at 48, 60, ... 120
    assert (run.steps, len(run.loop.episodes.returns[0])) == (120, 4 * 7)


@pytest.mark.parametrize(("algorithm", "env"), [("dqn", "toys:Careless"), ("sac", "Pendulum-v1")])
def test_evaluating_more_often_changes_no_weight(algorithm, env):
    evaluation = {"episodes": 2, "epsilon": 0.3, "max_steps": 5}
    once = trained(algorithm, env, 200, eval=evaluation)
    often = trained(algorithm, env, 200, eval=evaluation | {"every": 33})
    other = trained(algorithm, env, 200, eval=evaluation, seed=1)
    assert once.weights() == often.weights() != other.weights()

    assert once.seed_metrics() == often.seed_metrics()

    def first_evaluation(run):
        return next(r.steps for r in run.reports if r.metrics["eval_return"] is not None)

    assert (first_evaluation(once), first_evaluation(often)) == (200, 33)


@pytest.mark.parametrize(
    ("algorithm", "env"), [("dqn", "CartPole-v1"), ("td3", "Pendulum-v1"), ("sac", "Pendulum-v1")]
)
def test_a_batched_seed_matches_the_same_seed_alone(algorithm, env):
    keys = {"eval": {"max_steps": 5}}
    both = trained(algorithm, env, 200, seed=3, seeds=2, **keys)
    alone = trained(algorithm, env, 200, seed=4, **keys)
    for key in both.learner.networks:
        assert_close(both.learner.state[key][1:], alone.learner.state[key], atol=1e-4, rtol=1e-3)
    scores = [seed["last_10_average_returns"] for seed in both.seed_metrics()]
    assert both.reports[-1].metrics["score"] == pytest.approx(np.mean(scores))


def test_training_leaves_global_random_state_alone():
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    trained("sac", "toys:Lopsided", 120)
    assert torch.equal(torch.get_rng_state(), before[0])
    assert np.array_equal(np.random.get_state()[1], before[1])


def test_evaluation_has_its_own_environment_length_and_noise():
    def evaluation(env, **keys):
        return trained("dqn", env, 300, {"learning_rate": 0.02}, **keys).reports[-1].metrics

    metrics = evaluation(
        toy("Constant"), eval_env=toy("Constant", reward=10), eval={"max_steps": 3}
    )
    assert (metrics["score"], metrics["eval_return"]) == (4, 30)
    metrics = evaluation(
        "toys:Match", eval={"epsilon": 1, "episodes": 205}, objective="success_rate"
    )
    assert metrics["score"] == pytest.approx(1 / 3, abs=0.1)


def test_there_is_no_score_before_an_episode_ends():
    run = trained("dqn", toy("Constant", length=25), 100, objective="area_under_curve")
    assert [r.metrics["last_10_average_returns"] for r in run.reports[3:6]] == [None, 25, 25]
    assert [r.metrics["score"] for r in run.reports[3:6]] == [None, 25, 25]


def test_averages_and_their_bests():
    episodes, done = Episodes((1, 1)), np.ones((1, 1), bool)
    for value in [50, *[0] * 9, *range(100), *[0] * 5]:
        episodes.add(Step(None, None, np.full((1, 1), value), None, done, done, None), 0)
    assert episodes.averages(0) == {
        "last_10_average_returns": 48.5,
        "best_last_10_average_returns": 94.5,
        "last_100_average_returns": 49.4,
        "best_last_100_average_returns": 49.5,
    }


@pytest.mark.parametrize("fault", ["nan_reward", "nan_observation"])
def test_nan_is_divergence(fault):
    with pytest.raises(Diverged):
        trained("dqn", toy("Scripted", fault=fault), 200)


def test_replay_is_no_larger_than_the_steps_can_fill():
    storage = training("dqn", "CartPole-v1", 100, {"buffer_size": 10**12}).loop.replay.storage
    assert storage.capacity == 100


def test_area_under_curve_is_the_mean_over_reports():
    reports = trained("dqn", "toys:Careless", 100, objective="area_under_curve").reports
    curve = [report.metrics["last_10_average_returns"] for report in reports]
    assert reports[-1].metrics["score"] == pytest.approx(np.mean(curve))
    assert reports[-1].metrics["score"] != pytest.approx(curve[-1])


@pytest.mark.parametrize(("every", "reports"), [(None, 20), (40, 3)])
def test_an_objective_that_needs_evaluation_has_one_at_every_report(every, reports):
    keys = {
        "objective": "eval_return",
        "eval": {"every": every},
        "eval_env": toy("Constant", reward=2),
    }
    run = trained("dqn", toy("Constant"), 100, **keys)
    assert [report.metrics["score"] for report in run.reports] == [8] * reports


def test_a_seed_that_never_succeeds_counts_as_zero():
    run = trained("dqn", "toys:Match", 1, seeds=8, objective="success_rate", eval={"episodes": 1})
    assert {seed["success_rate"] for seed in run.seed_metrics()} == {0, 1}


@pytest.mark.parametrize("algorithm", ["dqn", "td3", "sac"])
def test_the_learners_errors_become_priorities(algorithm):
    env = toy("Careless", continuous=algorithm != "dqn")
    run = trained(algorithm, env, 150, {"replay": {"name": "proportional", "alpha": 1}})
    assert run.loop.replay.sample(64, 1)[1].weight.min() < 0.5
