"""The errors, warnings and adjustments that a study's keys lead to before training."""

import json

import pytest

from tuner.core.errors import InputError
from tuner.study.load import load_study
from tuner.study.plan import plan_search

DQN = "algorithm: dqn\nenv: CartPole-v1\nsteps: 1000\nparams:\n  target_update_interval: 50\n  "
TD3 = "algorithm: td3\nenv: Pendulum-v1\nsteps: 1000\nparams:\n  "
RATE = "{loguniform: [1e-4, 1e-2]}"


@pytest.fixture
def load(write):
    return lambda text, *sets, **keys: load_study(str(write(text)), sets, **keys)


def drawn(study, count=12):
    return [probed.config for probed in study.template.sample(count, 0)]


def warnings(study):
    return "\n".join(plan_search(study).warnings)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (DQN + "learning_starts: 5000", "no update in 1,000 steps"),
        (DQN + "learning_starts: {int: [1000, 5000]}", "no update"),
        (DQN + "buffer_size: 40\n  batch_size: {choice: [64, 128]}", "larger than its buffer"),
        (DQN + "tau: {same_as: gamma}", "follows params.gamma, which the study does not set"),
        (DQN + "tau: {same_as: gamma}\n  gamma: {same_as: tau}", "follows itself"),
        (DQN + "tau: {same_as: gamma, times: half}\n  gamma: 1", "a key and a number"),
        (DQN + "tau: {same_as: gamma, times: 2}\n  gamma: {uniform: [0.1, 0.9]}", "params.tau"),
        (DQN + "gamma: 1\nseed: {same_as: gamma}", "Give a plain value"),
    ],
)
def test_refusals(load, text, words):
    with pytest.raises(InputError) as refusal:
        load(text)
    assert words in str(refusal.value)


def test_a_baseline_without_updates_is_warned_of_and_not_trained_alone(cli, write):
    text = DQN + "learning_starts: {int: [0, 500]}\nbaseline: {learning_starts: 5000}"
    assert "In the baseline, with learning_starts 5,000" in cli("check", write(text)).err
    assert cli("train", write(text)).status == 2


def test_a_smoke_test_of_train_needs_no_update(cli, write):
    short = ("--set", "steps=90", "--set", "eval.episodes=1")
    file = write(DQN + f"learning_rate: {RATE}")
    assert cli("check", file, *short).status == 2
    trained = cli("train", file, *short)
    assert (trained.status, "no update in 90 steps" in trained.err) == (0, True)


def test_a_configuration_that_cannot_learn_is_never_drawn(load):
    sizes = "batch_size: {choice: [32, 512]}\n  buffer_size: {choice: [100, 1000]}\n  "
    study = load(DQN + sizes + "learning_starts: {int: [0, 2000]}")
    configs = drawn(study, 40)
    pairs = {(config.params.batch_size, config.params.buffer_size) for config in configs}
    assert pairs == {(32, 100), (32, 1000), (512, 1000)}
    assert all(config.total_updates for config in configs)


def test_a_fixed_batch_above_its_buffer_still_trains(load):
    study = load(DQN + f"batch_size: 64\n  buffer_size: 40\n  learning_rate: {RATE}")
    assert len(drawn(study)) == 12
    assert "larger than its buffer" in warnings(study)


@pytest.mark.parametrize(
    ("text", "sets", "words"),
    [
        (DQN, ["params={}"], "In training, the target network never moves"),
        (DQN, ["params.target_update_interval={int: [50, 99]}"], "In the baseline, the target"),
        (DQN + "learning_starts: 700", ["params.target_update_interval=600"], "never moves"),
        (TD3 + "target_update_interval: 5000", ["algorithm=sac"], "there are 900 updates"),
        (DQN, ["params={gamma: 0}"], None),
        (DQN, [], None),
    ],
)
def test_a_target_that_never_moves(load, text, sets, words):
    found = warnings(load(text, *sets))
    assert words in found if words else not found


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (DQN + "noisy_std: {uniform: [0.1, 1]}", "noisy_std"),
        (DQN + "replay: {alpha: {uniform: [0, 1]}}", "replay.alpha"),
        (DQN + "features_dim: {choice: [64, 128]}", "features_dim"),
        (DQN + "buffer_size: {choice: [1e4, 1e5]}", "buffer_size"),
        (
            TD3 + f"learning_rate: {RATE}\n  actor_learning_rate: 1\n  critic_learning_rate: 1",
            "learning_rate",
        ),
        (
            "env: Pendulum-v1\nsteps: 1000\n"
            "algorithm: {choice: [{name: ddpg, params: {target_noise_clip: {uniform: [0, 1]}}}]}",
            "target_noise_clip",
        ),
    ],
)
def test_a_key_that_can_have_no_effect_is_not_searched(load, text, key):
    study = load(text)
    assert f"params.{key} has no effect, and is not searched" in warnings(study)
    assert len({config.params.model_dump_json() for config in drawn(study)}) == 1


def test_a_key_that_has_an_effect_in_some_trials_is_searched(load):
    study = load(DQN + "noisy_std: {uniform: [0.1, 1]}\n  noisy: {choice: [false, true]}")
    assert len({config.params.noisy_std for config in drawn(study)}) == 12


def test_an_alias_of_a_distribution_gets_a_warning(load):
    text = TD3 + f"actor_learning_rate: &rate {RATE}\n  critic_learning_rate: *rate"
    assert "its own value. For one value, write {same_as: params.actor_l" in warnings(load(text))
    assert not warnings(load(text, f"params.critic_learning_rate={RATE}"))
    td3 = f"{{name: td3, params: &own {{learning_rate: {RATE}}}}}"
    options = f"{{choice: [{td3}, {{name: ddpg, params: *own}}]}}"
    assert not warnings(load(f"env: Pendulum-v1\nsteps: 1000\nalgorithm: {options}"))


def test_same_as_follows_the_draw(load):
    study = load(
        TD3 + f"actor_learning_rate: {RATE}\n"
        "  critic_learning_rate: {same_as: actor_learning_rate, times: 0.5}\n"
        "  batch_size: {int: [11, 99]}\n"
        "  net_arch: [{same_as: params.batch_size}, {same_as: net_arch.0, times: 0.5}]\n"
        "  tau: {same_as: batch_size, times: 0.001}\n"
        "  learning_starts: {same_as: tau, times: 1010}\n"
        "baseline: {batch_size: 20}"
    )
    for again in (study, load(json.dumps(study.resolved()))):
        for config in drawn(again):
            params, size = config.params, config.params.batch_size
            assert params.critic_learning_rate == params.actor_learning_rate / 2
            assert (params.net_arch, params.tau) == ([size, round(size / 2)], size * 0.001)
            assert params.learning_starts == round(params.tau * 1010)
            assert again.template.at(again.template.locate(config.as_study())).config.params.tau
        baseline = again.baseline.config.params
        assert (baseline.net_arch, baseline.critic_learning_rate) == ([20, 10], None)
