import pytest
import torch
from torch.testing import assert_close

from building import learner, random_batch


@pytest.mark.parametrize(
    ("algorithm", "online", "params"),
    [
        ("dqn", "q", {"noisy": True}),
        ("dqn", "q", {"network": {"dropout": 0.5}}),
        ("td3", "critic", {"network": {"qf": {"dropout": 0.5}}, "target_policy_noise": 0}),
    ],
)
def test_targets_have_the_layers_noise_too(algorithm, online, params):
    model, losses = learner(algorithm, learning_rate=1e-30, tau=1e-30, **params), set()
    model.state[online].zero_()
    for _ in range(3):
        model.learn(random_batch(model), 0)
        losses.add(model.take_averages()["loss"])
    assert len(losses) == 3


@pytest.mark.parametrize("shape", [(3,), (2, 6, 6)])
@pytest.mark.parametrize("algorithm", ["dqn", "td3", "sac"])
def test_seeds_in_one_model_do_not_touch(algorithm, shape):
    options = {"shape": shape, "features_dim": 8, "max_grad_norm": 0.1, "adam_eps": 1e-3}
    both, alone = learner(algorithm, (4, 5), **options), learner(algorithm, (5,), **options)
    for seed in range(10):
        batch = random_batch(both, seed)
        both.learn(batch, 0)
        alone.learn(type(batch)(*(field[1:] for field in batch)), 0)
    for key in both.networks:
        assert_close(both.state[key][1:], alone.state[key])
        assert not torch.allclose(both.state[key][0], both.state[key][1])


def test_a_checkpoint_restores_the_weights_and_not_the_hyperparameters():
    first, second = (learner("td3", tau=tau, learning_rate=tau / 10) for tau in (0.5, 0.25))
    first.learn(random_batch(first), 0)
    second.load_state_dict(first.state_dict())
    assert_close(second.state, first.state, rtol=0, atol=0)
    assert second.hparams["tau"] == 0.25
    assert second.hparams["learning_rate"] == 0.025
