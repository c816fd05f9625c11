"""Each family of networks, and each kind of layer, against its formula."""

import math

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from building import learner, random_batch
from trainables.algorithms.dqn import DQNParams
from trainables.common.data import Spaces
from trainables.networks.recurrent import UPDATE_GATE_BIAS

X = torch.randn(7, 3, generator=torch.Generator().manual_seed(0))


def built(inputs=3, **params):
    """The network as a function of `[batch, input]`, and its parameters."""
    settings = DQNParams.model_validate({"net_arch": [5, 6, 4]} | params)
    (network,) = settings.networks(Spaces((inputs,), True, 2))
    weights = network.initial_weights([np.random.default_rng(0)])
    pieces = zip(weights[0].split(network.sizes), network.parameters, strict=True)

    def call(x, noise=None):
        return network.bind(weights)(x[None], noise=noise)[0]

    call.noise = network.noise
    return call, [piece.view(parameter.shape) for piece, parameter in pieces]


def beside(one, other):
    return torch.cat([one, other], 1)


def test_mlp_has_its_own_first_width_and_scale():
    _, plain = built(network={"first_width": 9})
    _, scaled = built(network={"first_width": 9, "init_scale": 4})
    assert [w.shape for w in plain[::2]] == [(3, 9), (9, 6), (6, 4), (4, 2)]
    assert_close(scaled, [4 * w for w in plain[:2]] + plain[2:])


def test_d2rl_shows_the_input_to_every_hidden_layer():
    network, (w1, b1, w2, b2, w3, b3, w4, b4) = built(network="d2rl")
    hidden = (beside((X @ w1 + b1).relu(), X) @ w2 + b2).relu()
    assert_close(network(X), (beside(hidden, X) @ w3 + b3).relu() @ w4 + b4)


def test_concat_shows_it_to_the_head_too():
    network, (w1, b1, w2, b2, w3, b3) = built(network="concat", net_arch=[5, 6])
    hidden = (beside((X @ w1 + b1).relu(), X) @ w2 + b2).relu()
    assert_close(network(X), beside(hidden, X) @ w3 + b3)


def test_spectral_divides_by_the_largest_singular_value():
    network, (w1, b1, _, _, w2, b2, w3, b3) = built(network="spectral", net_arch=[5, 6])
    hidden = (X @ w1 + b1).relu() @ w2 / torch.linalg.matrix_norm(w2, 2) + b2
    assert_close(network(X), hidden.relu() @ w3 + b3, atol=1e-3, rtol=0)
    assert len(built(network={"name": "spectral", "first_layer": True}, net_arch=[5, 6])[1]) == 10


def test_the_singular_value_is_followed_as_every_critic_trains():
    model = learner("td3", network="spectral", learning_rate=0.02, weight_decay=0.1)
    for seed in range(60):
        model.learn(random_batch(model, seed), 0)
    for critic in model.state["critic"][0].chunk(2):
        value, matrix = critic[5], critic[6:46].view(5, 8)
        assert_close(value, torch.linalg.matrix_norm(matrix, 2), atol=0, rtol=0.02)


def test_a_spectral_target_is_no_larger_than_the_networks_that_it_averages():
    model = learner("dqn", network="spectral", seeds=(0, 1))
    average = model.state["q"].mean(0, keepdim=True)
    ((layer, weights), *_) = model.network.bind(average)._layers
    matrix = layer(torch.eye(3)[None], *weights) - weights[-1]
    assert torch.linalg.matrix_norm(matrix, 2) <= 1.001


@pytest.mark.parametrize("raw", [False, True])
def test_fourier_features_with_or_without_the_input(raw):
    options = {"name": "fourier", "frequencies": 4, "scale": 1, "raw_input": raw}
    network, (frequencies, w1, b1, w2, b2) = built(network=options, net_arch=[5])
    angle = 2 * math.pi * X @ frequencies
    features = torch.cat([angle.sin(), angle.cos(), *[X] * raw], 1)
    assert_close(network(X), (features @ w1 + b1).relu() @ w2 + b2)


def test_frequencies_are_gaussian_or_log_uniform():
    options = {"name": "fourier", "frequencies": 3000, "scale": 0.5, "octaves": 4}
    assert built(network=options)[1][0].std().item() == pytest.approx(0.5, rel=0.03)
    sizes = built(network=options | {"distribution": "loguniform"})[1][0].norm(dim=0).log2()
    assert np.quantile(sizes, [0, 0.25, 0.5, 1]) == pytest.approx([-3, -2, -1, 1], abs=0.1)


@pytest.mark.parametrize("learned", [False, True])
def test_fixed_frequencies_neither_train_nor_decay(learned):
    model = learner("dqn", network={"name": "fourier", "learned": learned}, weight_decay=1)
    before = model.state["q"].clone()
    model.learn(random_batch(model), 0)
    moved = (model.state["q"] != before)[0]
    assert (moved[: 3 * 32].any().item(), moved[3 * 32 :].all().item()) == (learned, True)


def test_siren_is_sines_from_weights_that_suit_them():
    options = {"name": "siren", "first_omega": 30, "omega": 2}
    network, (w1, b1, w2, b2, w3, b3) = built(network=options, net_arch=[96, 50])
    assert_close(network(X), (2 * ((30 * (X @ w1 + b1)).sin() @ w2 + b2)).sin() @ w3 + b3)
    assert [w.abs().max().item() for w in (w1, w2)] == pytest.approx([1 / 3, 1 / 8], rel=0.03)


def test_dropout_drops_its_share_and_makes_up_for_it_in_updates_alone():
    network, (w1, b1, w2, b2) = built(network={"dropout": 0.25}, net_arch=[5])
    hidden, noise = (X @ w1 + b1).relu(), torch.linspace(-2, 2, 35).view(1, 7, 5)
    assert_close(network(X), hidden @ w2 + b2)
    assert_close(network(X, noise), (hidden * (noise[0] > -0.6745) / 0.75) @ w2 + b2)


def test_noisy_layers_have_factorised_noise():
    network, (w, b, w_std, b_std) = built(noisy=True, noisy_std=0.3, net_arch=[])
    noise = torch.tensor([4.0, -9, 1, -16, 0.25])
    before, after = torch.tensor([2.0, -3, 1]), torch.tensor([-4, 0.5])
    assert_close(w_std, torch.full((3, 2), 0.3 / 3**0.5))
    assert_close(network(X), X @ w + b)
    noisy = X @ (w + w_std * before.outer(after)) + b + b_std * after
    assert_close(network(X, noise.expand(1, 7, 5)), noisy)


def test_orthogonal_and_small_starts():
    _, (w1, b1, w2, _, _, _, w4, _) = built(ortho_init=True)
    assert_close(
        [w1 @ w1.T, w2 @ w2.T, w4.T @ w4], [2 * torch.eye(3), 2 * torch.eye(5), torch.eye(2)]
    )
    assert not b1.any()
    assert 0 < max(w.abs().max() for w in built(output_init=0.003)[1][-2:]) <= 0.003


def test_the_recurrent_layer_is_a_gru():
    network, (of_input, of_state, bias, w, b) = built(
        recurrent={"length": 7, "width": 4}, net_arch=[]
    )
    gru = nn.GRU(3, 4)
    gru.weight_ih_l0.data, gru.weight_hh_l0.data = of_input.T, of_state.T
    gru.bias_ih_l0.data = bias[0] + torch.tensor([0, UPDATE_GATE_BIAS, 0]).repeat_interleave(4)
    gru.bias_hh_l0.data.zero_()
    assert_close(network(X), gru(X)[1] @ w + b)


def test_actor_and_critic_take_their_own_family_and_the_action_its_layer():
    network = {"pi": "d2rl", "qf": {"name": "mlp", "layer_norm": True}}
    model = learner("td3", net_arch=[4, 6], network=network, critic_action_layer=1)
    assert [p.shape for p in model.actor.parameters[::2]] == [(3, 4), (7, 6), (6, 2)]
    assert [p.shape for p in model.critic.parameters[::2]] == [
        (3, 4),
        (1, 4),
        (6, 6),
        (1, 6),
        (6, 1),
    ]
