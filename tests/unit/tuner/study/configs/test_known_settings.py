"""Known settings, moved into spaces that people write."""

import numpy as np
import pytest

from trainables.algorithms import ALGORITHMS
from trainables.common.data import Spaces
from tuner.space import space
from tuner.study.configs import portfolio
from tuner.study.configs.known_settings import known_points
from tuner.study.load import load_study

CARTPOLE = "algorithm: dqn\nenv: CartPole-v1\nsteps: 50_000\n"
MOUNTAIN_CAR = "algorithm: dqn\nenv: MountainCar-v0\nsteps: 120_000\n"
PENDULUM = "env: Pendulum-v1\nsteps: 20_000\n"
INTERVAL = "target_update_interval: {logint: [1, 20000]}"
WIDE = f"""
  learning_rate: {{loguniform: [1e-5, 0.002]}}, gamma: {{one_minus: {{loguniform: [1e-4, 0.03]}}}},
  batch_size: {{choice: [4, 32, 100, 2048]}}, net_arch: {{choice: [[64, 64], [400, 300], [2048]]}},
  train_freq: {{int: [1, 10]}}, n_steps: {{int: [1, 8]}}, {INTERVAL},
  gradient_steps: {{choice: [{{same_as: train_freq}}, {{same_as: train_freq, times: 0.49}}, 1]}}"""


@pytest.fixture
def known(write):
    def configs(head, params):
        study = load_study(str(write(f"{head}params: {{{params}}}")), stored={})
        points = known_points(study.template, study.baseline)
        for point in points:
            drawn = space.point_of(study.template.tree, lambda one, at=point: at[one.label])
            assert drawn == point
        return [study.template.at(point).config for point in points]

    return configs


def test_every_entry_is_valid_for_its_algorithms():
    for entry in portfolio.entries():
        assert set(entry.traits) <= portfolio.ONLY_IN_ENTRY.keys()
        for algorithm in entry.algorithms:
            ALGORITHMS[algorithm].params_type.model_validate(entry.params)


def test_the_tasks_own_entry_comes_first_at_the_nearest_values(known):
    first = known(MOUNTAIN_CAR, WIDE)[0].params
    assert (first.learning_rate, first.gamma) == pytest.approx((0.002, 0.98))
    assert (first.batch_size, first.net_arch, first.n_steps) == (100, [400, 300], 1)
    assert (first.train_freq, first.gradient_steps, first.target_update_interval) == (10, 5, 600)


def test_another_task_gets_distinct_entries_with_a_sparse_one_among_the_first(known):
    configs = known("algorithm: dqn\nenv: toys:Bits\nsteps: 50_000\n", WIDE)
    assert len({config.model_dump_json() for config in configs}) == len(configs) >= 4
    assert {round(config.params.gamma, 4) for config in configs[:3]} == {0.98, 0.99}


def test_a_target_that_was_copied_within_a_long_round_lags_by_that_round(known):
    assert known(CARTPOLE, WIDE)[0].params.target_update_interval == 256  # the entry says 10


@pytest.mark.parametrize(
    ("n_envs", "params", "expected"),
    [
        (1, "train_freq: {logint: [1, 10]}", (1, 2, 1)),
        (4, "train_freq: 8, gradient_steps: {int: [1, 64]}", (4, 8, 16)),
        ("{choice: [1, 2, 8]}", "train_freq: 1", (2, 1, 1)),
        (1, "train_freq: {choice: [4, 256]}, gradient_steps: {logint: [1, 500]}", (1, 256, 128)),
    ],
)
def test_the_updates_for_each_step_are_kept(known, n_envs, params, expected):
    head = f"algorithm: dqn\nenv: {{id: CartPole-v0, n_envs: {n_envs}}}\nsteps: 50_000\n"
    first = known(head, params)[0]
    assert (first.env.n_envs, first.params.train_freq, first.params.gradient_steps) == expected


def test_the_lag_grows_with_fewer_updates_and_is_kept_by_a_soft_target(known):
    fewer = known(MOUNTAIN_CAR, f"train_freq: 8, {INTERVAL}")[0]
    assert fewer.params.target_update_interval == 1200
    soft = "train_freq: 2, target_update_interval: 6, tau: {loguniform: [1e-3, 1]}"
    assert known(MOUNTAIN_CAR, soft)[0].params.tau == pytest.approx(0.01)


def test_counts_of_steps_shrink_with_the_study(known):
    params = f"train_freq: 2, learning_starts: {{int: [0, 5000]}}, {INTERVAL}"
    first = known(MOUNTAIN_CAR.replace("120_000", "10_000"), params)[0].params
    assert (first.learning_starts, first.target_update_interval) == (500, 100)


def test_keys_that_no_entry_knows_take_the_baselines_values(known):
    head = "algorithm: sac\nsteps: 20_000\nbaseline: {env.kwargs.g: 9.5, replay.alpha: 0.3}\n"
    head += "env: {id: Pendulum-v1, kwargs: {g: {uniform: [9, 12]}}}\n"
    params = "replay: {name: rank, alpha: {uniform: [0, 1]}}, ent_coef: {choice: [0.1, auto]},"
    params += "network: {choice: [d2rl, mlp]}, actor_learning_rate: {loguniform: [1e-5, 0.1]}"
    first = known(head, params)[0]
    assert (first.env.kwargs["g"], first.params.replay.alpha) == pytest.approx((9.5, 0.3))
    assert (first.params.ent_coef, first.params.network.name) == ("auto", "mlp")
    assert first.params.actor_learning_rate == pytest.approx(1e-3)


def test_each_searched_algorithm_gets_its_entries(known):
    head = "algorithm: {choice: [sac, {name: td3, params: {noise_std: {uniform: [0, 1]}}}]}\n"
    configs = known(head + PENDULUM, "gamma: {choice: [0.9, 0.98, 0.99, 0.9999]}")
    assert [(one.algorithm, one.params.gamma) for one in configs[:2]] == [
        ("sac", 0.99),
        ("td3", 0.98),
    ]
    assert np.isclose(
        [one.params.noise_std for one in configs if one.algorithm == "td3"], 0.5
    ).any()


def test_values_that_are_invalid_together_are_mended(known):
    params = "batch_size: {choice: [32, 128]}, buffer_size: 100, gamma: {uniform: [0.9, 1]}"
    first = known(MOUNTAIN_CAR, params)[0].params
    assert (first.batch_size, first.gamma) == pytest.approx((32, 0.98))


def test_a_users_own_learner_gets_none(known, write):
    write("from examples.sarsa import *", "mine.py")
    head = "algorithm: mine:ExpectedSarsa\nenv: CartPole-v1\nsteps: 1000\n"
    assert known(head, "learning_rate: {loguniform: [1e-4, 0.1]}") == []


@pytest.mark.parametrize(("steps", "task"), [(500_000, "Pong"), (5_000_000, "atari")])
def test_a_game_gets_the_entry_for_images_whose_steps_are_nearest(steps, task):
    frames = Spaces((4, 84, 84), discrete=True, n_actions=4)
    assert task in portfolio.best_first("dqn", ["ALE/Breakout-v5"], frames, steps)[0].tasks


@pytest.mark.parametrize(
    ("env_id", "steps"),
    [
        ("ALE/Pong-v5", [10_000_000, 200_000]),
        ("BreakoutNoFrameskip-v4", [10_000_000]),
        ("a:Ant", []),
    ],
)
def test_an_environment_is_known_by_any_of_its_ids(env_id, steps):
    of_dqn = (entry for entry in portfolio.entries() if "dqn" in entry.algorithms)
    assert list(filter(None, (entry.steps_on([env_id]) for entry in of_dqn))) == steps
