"""TD3's and SAC's updates and exploration, by hand or against a twin made of `torch.nn`."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Normal, TanhTransform
from torch.testing import assert_close

from building import learner
from trainables.algorithms.td3 import TD3Params
from trainables.common.data import Batch
from trainables.common.settings import SettingError
from twins import (
    ZEROS,
    constant_output,
    ending,
    flat,
    follow,
    learn,
    one_sample,
    step,
    twin,
    values,
)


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


def test_td3_and_sac_explore_with_their_own_noise():
    seen = np.zeros((1, 20_000, 3), np.float32)
    td3, sac = learner("td3", noise_std=0.2), learner("sac")
    constant_output(td3.state["actor"], 0.0, 0.0)
    constant_output(sac.state["actor"], 0.0, 0.0, -3.0, -3.0)
    assert td3.explore(seen, 0).std() == pytest.approx(0.2, rel=0.03)
    assert sac.explore(seen, 0).std() == pytest.approx(np.exp(-3), rel=0.03)
    assert not td3.greedy(seen).any()
    assert not sac.greedy(seen).any()


def test_ornstein_uhlenbeck_noise_drifts_and_starts_anew_with_each_episode():
    model = learner("td3", noise_type="ornstein_uhlenbeck", noise_theta=1, noise_dt=0.25)
    constant_output(model.state["actor"], 0.0, 0.0)
    first = model.explore(ZEROS, 0)[0, :, 0]
    model.observe(None, ending([np.arange(20_000) < 10_000]))
    second = model.explore(ZEROS, 0)[0, :, 0]
    assert first.std() == pytest.approx(0.05, rel=0.03)
    slopes = [
        np.polyfit(*pair, 1)[0]
        for pair in zip(np.split(first, 2), np.split(second, 2), strict=True)
    ]
    assert slopes == pytest.approx([0, 0.75], abs=0.03)


def test_presets_fill_in_what_is_not_given():
    original = learner("ddpg", preset="original_ddpg", tau=0.5, net_arch=None)
    assert [p.shape for p in original.critic.parameters[::2]] == [(3, 400), (402, 300), (300, 1)]
    assert (original.params.tau, original.params.critic_weight_decay) == (0.5, 0.01)
    with pytest.raises(SettingError, match="linear in the action"):
        learner("ddpg", preset="original_ddpg", net_arch=[8])


def test_presets_have_their_papers_values():
    def read(preset):
        params = TD3Params(preset=preset)
        noise = (params.noise_type, params.noise_std, params.noise_dt)
        rest = (params.actor_learning_rate, params.tau, params.batch_size, params.output_init)
        return params.n_critics, params.policy_delay, *noise, *rest

    assert read("original_ddpg") == (1, 1, "ornstein_uhlenbeck", 0.2, 1, 1e-4, 1e-3, 64, 3e-3)
    assert read("retuned_ddpg") == (1, 1, "normal", 0.1, 0.01, None, 0.005, 100, None)


def critics_at(model, online, lagging):
    for key, output in (("critic", online), ("critic_target", lagging)):
        for critic in model.state[key].chunk(2, 1):
            constant_output(critic, output)


@pytest.mark.parametrize(
    ("params", "loss"),
    [
        ({}, 2**2),
        ({"target_network": False}, 1),
        ({"functional_regularization": 0.5}, 1 + 0.5 * 6**2),
    ],
)
@pytest.mark.parametrize(
    ("algorithm", "own", "critics"), [("td3", {}, 2), ("sac", {"ent_coef": 0}, 1)]
)
def test_which_critic_bootstraps(algorithm, own, critics, params, loss):
    model = learner(algorithm, batch_size=1, **own, **params)
    critics_at(model, 4.0, 10.0)
    assert one_sample(model, np.zeros(2, np.float32))["loss"] == critics * loss


def test_noise_is_added_to_sacs_target():
    model = learner("sac", batch_size=1, ent_coef=0, target_value_noise=3)
    critics_at(model, 6.0, 10.0)
    one_sample(model, np.zeros(2, np.float32))
    assert 0 < model.errors().item() == pytest.approx(3 * model.state["value_noise"].abs().item())


def test_sacs_target_is_averaged_over_perturbed_actions():
    options = {"target_perturbations": 5, "target_perturbation_std": 2, "net_arch": []}
    model = learner("sac", batch_size=1, ent_coef=0, n_critics=1, **options)
    constant_output(model.state["actor"], 0.0, 0.0, -20.0, -20.0)
    constant_output(model.state["critic"], 1.0)
    constant_output(model.state["critic_target"], 2.0, 0.0, 0.0)  # twice the first of the action
    one_sample(model, np.zeros(2, np.float32))
    nearby = (2 * model.state["noise"][0, 2:, 0, 0]).clamp(-1, 1)
    assert model.errors().item() == pytest.approx(nearby.mean().abs().item(), abs=1e-5)


def test_actor_and_critic_can_differ():
    model = learner("td3", net_arch={"pi": [4], "qf": [7]}, n_critics=3)
    assert model.state["actor"].numel() == 4 * 4 + 5 * 2
    assert model.state["critic"].numel() == 3 * (6 * 7 + 8)
