"""DQN's update and exploration, by hand or against a twin made of `torch.nn`."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import MultiBinary
from torch import nn
from torch.nn.functional import huber_loss
from torch.testing import assert_close

from building import learner
from trainables.common.data import Batch
from trainables.envs.spaces.actions import action_codec
from twins import ZEROS, constant_output, ending, flat, learn, one_sample, twin


@pytest.mark.parametrize(
    ("double", "expected"), [(False, (4.5 + 0.125) / 2), (True, (2.5 + 0.125) / 2)]
)
def test_dqn_loss_by_hand(double, expected):
    model = learner("dqn", batch_size=2, double=double)
    constant_output(model.state["q"], 1.0, 2.0)
    constant_output(model.state["q_target"], 10.0, 6.0)
    seen = np.zeros((1, 2, 3), np.float32)
    reward, discount = np.float32([[1, 2.5]]), np.float32([[0.5, 0]])
    # Targets: 1 + 0.5 * 10 (double: 6) against 1, and 2.5 against 2.
    model.learn(Batch(seen, np.array([[0, 1]]), reward, discount, seen, np.float32([[1, 1]])), 0)
    assert model.take_averages() == pytest.approx({"loss": expected, "mean_max_q": 2})
    assert model.errors().tolist() == [[3 if double else 5, 0.5]]


@pytest.mark.parametrize("dueling", [False, True])
@pytest.mark.parametrize("double", [False, True])
def test_dqn_follows_its_twin(double, dueling):
    options = {"learning_rate": 0.05, "max_grad_norm": 0.3, "adam_eps": 0.01}
    model = learner("dqn", double=double, dueling=dueling, **options)
    model.state["q_target"].neg_()
    online, target = (twin(model.state[key][0], 3, 2 + dueling) for key in ("q", "q_target"))
    optimiser = torch.optim.Adam(online.parameters(), 0.05, eps=0.01)

    def q(network, seen):
        out = network(seen)
        return out[:, :1] + out[:, 1:] - out[:, 1:].mean(1, keepdim=True) if dueling else out

    for seed in range(5):
        seen, action, reward, discount, after, weight = learn(model, seed)
        choice = q(online if double else target, after).argmax(1)
        goal = (reward + discount * q(target, after)[range(6), choice]).detach()
        optimiser.zero_grad()
        (
            weight * huber_loss(q(online, seen)[range(6), action], goal, reduction="none")
        ).mean().backward()
        nn.utils.clip_grad_norm_(online.parameters(), 0.3)
        optimiser.step()
    assert_close(model.state["q"], flat(online))
    assert model.greedy(seen[None].numpy())[0].tolist() == q(online, seen).argmax(1).tolist()


@pytest.mark.parametrize("tau", [1.0, 0.25])
def test_dqn_target_moves_by_tau_at_its_interval_in_transitions(tau):
    model = learner("dqn", tau=tau, target_update_interval=12)
    model.state["q"].fill_(8)
    model.state["q_target"].zero_()
    model.after_step(vector_steps=2, n_envs=4)
    assert (model.state["q_target"] == 0).all()
    model.after_step(vector_steps=3, n_envs=4)
    assert (model.state["q_target"] == 8 * tau).all()


@pytest.mark.parametrize(
    ("params", "loss"), [({}, 4.5), ({"loss": "squared"}, 25), ({"reward_scale": 3}, 6.5)]
)
def test_dqns_losses_and_the_reward_scale(params, loss):
    model = learner("dqn", batch_size=1, log_q_values=True, **params)
    constant_output(model.state["q"], 1.0, 2.0)
    constant_output(model.state["q_target"], 10.0, 6.0)
    assert one_sample(model, 0) == {"loss": loss, "mean_max_q": 2, "q_0": 1, "q_1": 2}


def test_heads_share_one_target_and_choose_apart():
    model = learner("dqn", batch_size=1, branches=(3, 2), loss="squared")
    constant_output(model.state["q"], 1.0, 0.0, 4.0, 3.0, 2.0)
    constant_output(model.state["q_target"], 10.0, 0.0, 0.0, 0.0, 6.0)
    assert model.greedy(ZEROS[:, :1]).tolist() == [[[2, 0]]]
    assert one_sample(model, [0, 1])["loss"] == (4**2 + 3**2) / 2  # the target: 1 + (10 + 6) / 4


@pytest.mark.parametrize(
    ("params", "steps", "epsilon"),
    [
        ({}, 0, 1),
        ({}, 250, 0.6),
        ({}, 900, 0.2),
        ({"exploration_schedule": "exponential"}, 100, 0.2 + 0.8 / np.e),
        ({"exploration_schedule": "multiplicative", "exploration_decay": 0.9}, 100, 0.9**3),
        ({"exploration_schedule": "multiplicative", "exploration_decay": 0.1}, 100, 0.2),
    ],
)
def test_epsilon_after_some_steps_and_three_episodes(params, steps, epsilon):
    model = learner("dqn", exploration_fraction=0.5, exploration_final_eps=0.2, **params)
    constant_output(model.state["q"], 0.0, 1.0)
    model.observe(None, ending([[True, False, True, True]]))
    assert (model.explore(ZEROS, steps) == 0).mean() == pytest.approx(epsilon / 2, abs=0.015)


@pytest.mark.parametrize(
    ("branches", "weights", "means"),
    [
        ((), [1, 3], 0.75),
        ((3, 2), [[1, 0, 1], [0, 2]], [1, 1]),
        ((2, 2), [3, 1], [0.25] * 2),
        ((4, 2), None, [1.5, 0.5]),
    ],
)
def test_random_actions_follow_their_weights(branches, weights, means):
    model = learner("dqn", branches=branches, random_action_weights=weights)
    for actions in (model.random_actions(20_000), model.explore(ZEROS, 0)):
        assert actions[0].mean(0) == pytest.approx(means, abs=0.025)


def test_noisy_layers_explore_without_epsilon_and_not_when_greedy():
    model = learner("dqn", noisy=True, exploration_final_eps=0, noisy_std=2)
    assert 0.1 < model.explore(ZEROS[:, :500], 1000).mean() < 0.9
    assert model.greedy(ZEROS[:, :500]).std() == 0


def test_noisy_layers_bring_no_dropout_to_acting():
    quiet = {"noisy": True, "noisy_std": 1e-12, "exploration_final_eps": 0}
    model = learner("dqn", network={"dropout": 0.9}, **quiet)
    seen = np.random.default_rng(0).standard_normal((1, 200, 3), np.float32)
    assert np.array_equal(model.explore(seen, 1000), model.greedy(seen))


def test_each_switch_of_a_multibinary_action_is_a_head():
    actions = action_codec(MultiBinary(3), None)
    assert (actions.branches, actions.decode(np.array([1, 0, 1])).tolist()) == (
        (2, 2, 2),
        [1, 0, 1],
    )
