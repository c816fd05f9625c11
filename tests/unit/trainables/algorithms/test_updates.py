"""Each update against a sum done by hand, and a twin made of `torch.nn` and `torch.optim`."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Normal, TanhTransform
from torch.nn.functional import huber_loss
from torch.testing import assert_close

from building import learner, random_batch
from trainables.common.data import Batch
from twins import constant_output, flat, follow, learn, step, twin, values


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


@pytest.mark.parametrize(
    ("algorithm", "params", "weight"), [("td3", {}, 1), ("sac", {"ent_coef": 0}, 0.5)]
)
def test_critic_loss_by_hand(algorithm, params, weight):
    model = learner(algorithm, batch_size=1, **params)
    for key, outputs in (("critic", (1.0, 2.0)), ("critic_target", (10.0, 6.0))):
        for critic, output in zip(model.state[key].chunk(2, 1), outputs, strict=True):
            constant_output(critic, output)
    seen, action = np.zeros((1, 1, 3), np.float32), np.zeros((1, 1, 2), np.float32)
    model.learn(
        Batch(seen, action, np.float32([[1]]), np.float32([[0.5]]), seen, np.float32([[1]])), 0
    )
    # The target is 1 + 0.5 * min(10, 6) = 4.
    assert model.take_averages()["loss"] == pytest.approx(weight * (3**2 + 2**2))
    assert model.errors().item() == 2.5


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


@pytest.mark.parametrize(
    ("algorithm", "n_critics", "delay", "smoothing"), [("td3", 2, 2, 0.2), ("ddpg", 1, 1, 0.0)]
)
def test_td3_and_ddpg_follow_their_twin(algorithm, n_critics, delay, smoothing):
    model = learner(algorithm, learning_rate=0.02, tau=0.3, target_noise_clip=0.15)
    actor = twin(model.state["actor"][0], 3, 2)
    critics = nn.ModuleList(twin(w, 5, 1) for w in model.state["critic"][0].chunk(n_critics))
    old_actor, old_critics = copy.deepcopy(actor), copy.deepcopy(critics)
    for_actor, for_critics = (torch.optim.Adam(n.parameters(), 0.02) for n in (actor, critics))
    for update in range(1, 7):
        seen, action, reward, discount, after, weight = learn(model, update)
        noise = (smoothing * model.state["noise"][0, 0]).clamp(-0.15, 0.15)
        assert model.state["noise"].std() > 0.3
        next_action = (old_actor(after).tanh() + noise).clamp(-1, 1)
        goal = (reward + discount * values(old_critics, after, next_action).amin(0)).detach()
        step(for_critics, (weight * (values(critics, seen, action) - goal) ** 2).mean(1).sum())
        if update % delay == 0:
            step(for_actor, -values(critics, seen, actor(seen).tanh())[0].mean())
            follow(old_actor, actor, 0.3)
            follow(old_critics, critics, 0.3)
    twins = {
        "actor": actor,
        "critic": critics,
        "actor_target": old_actor,
        "critic_target": old_critics,
    }
    for key, network in twins.items():
        assert_close(model.state[key], flat(network))


@pytest.mark.parametrize(
    ("ent_coef", "start", "interval"), [("auto", 1, 1), ("auto_0.3", 0.3, 2), (0.3, 0.3, 1)]
)
def test_sac_follows_its_twin(ent_coef, start, interval):
    model = learner(
        "sac", learning_rate=0.02, tau=0.3, ent_coef=ent_coef, target_update_interval=interval
    )
    actor = twin(model.state["actor"][0], 3, 4)
    critics = nn.ModuleList(twin(w, 5, 1) for w in model.state["critic"][0].chunk(2))
    old_critics, log_alpha = copy.deepcopy(critics), torch.tensor(start).log().requires_grad_()
    for_actor, for_critics = (torch.optim.Adam(n.parameters(), 0.02) for n in (actor, critics))
    for_alpha = torch.optim.Adam([log_alpha], 0.02)

    def sample(seen, noise):
        mean, log_std = actor(seen).chunk(2, 1)
        raw = mean + log_std.exp() * noise
        squash = TanhTransform().log_abs_det_jacobian(raw, raw.tanh())
        return raw.tanh(), (Normal(mean, log_std.exp()).log_prob(raw) - squash).sum(1)

    for update in range(1, 7):
        seen, action, reward, discount, after, weight = learn(model, update)
        alpha = log_alpha.exp().item()
        next_action, next_log_p = sample(after, model.state["noise"][0, 1])
        soft = values(old_critics, after, next_action).amin(0) - alpha * next_log_p
        goal = (reward + discount * soft).detach()
        step(for_critics, (weight * (values(critics, seen, action) - goal) ** 2).mean(1).sum() / 2)
        chosen, log_p = sample(seen, model.state["noise"][0, 0])
        step(for_actor, (alpha * log_p - values(critics, seen, chosen).amin(0)).mean())
        if isinstance(ent_coef, str):
            step(for_alpha, -(log_alpha * (log_p.detach() - 2)).mean())
        if update % interval == 0:
            follow(old_critics, critics, 0.3)
    for key, network in {"actor": actor, "critic": critics, "critic_target": old_critics}.items():
        assert_close(model.state[key], flat(network))
    if isinstance(ent_coef, str):
        assert model.state["log_temperature"].item() == pytest.approx(log_alpha.item(), abs=1e-5)


@pytest.mark.parametrize("tau", [1.0, 0.25])
def test_dqn_target_moves_by_tau_at_its_interval_in_transitions(tau):
    model = learner("dqn", tau=tau, target_update_interval=12)
    model.state["q"].fill_(8)
    model.state["q_target"].zero_()
    model.after_step(vector_steps=2, n_envs=4)
    assert (model.state["q_target"] == 0).all()
    model.after_step(vector_steps=3, n_envs=4)
    assert (model.state["q_target"] == 8 * tau).all()


@pytest.mark.parametrize(("schedule", "rate"), [("constant", 0.1), ("linear", 0.04)])
def test_first_adam_step_is_the_scheduled_learning_rate(schedule, rate):
    model = learner("dqn", learning_rate=0.1, lr_schedule=schedule, lr_final_fraction=0.2)
    before = model.state["q"].clone()
    model.learn(random_batch(model), steps=750)
    assert (model.state["q"] - before).abs().max().item() == pytest.approx(rate, rel=1e-4)


@pytest.mark.parametrize(("steps", "epsilon"), [(0, 1), (250, 0.6), (500, 0.2), (900, 0.2)])
def test_epsilon_falls_linearly(steps, epsilon):
    model = learner("dqn", exploration_fraction=0.5, exploration_final_eps=0.2)
    constant_output(model.state["q"], 0.0, 1.0)
    actions = model.explore(np.zeros((1, 20_000, 3), np.float32), steps)
    assert (actions == 0).mean() == pytest.approx(epsilon / 2, abs=0.015)


def test_td3_and_sac_explore_with_their_own_noise():
    seen = np.zeros((1, 20_000, 3), np.float32)
    td3, sac = learner("td3", noise_std=0.2), learner("sac")
    constant_output(td3.state["actor"], 0.0, 0.0)
    constant_output(sac.state["actor"], 0.0, 0.0, -3.0, -3.0)
    assert td3.explore(seen, 0).std() == pytest.approx(0.2, rel=0.03)
    assert sac.explore(seen, 0).std() == pytest.approx(np.exp(-3), rel=0.03)
    assert not td3.greedy(seen).any()
    assert not sac.greedy(seen).any()
