"""What must hold for every network, sampler, algorithm and option."""

import itertools
import json

import pytest
from safetensors.torch import load
from torch.testing import assert_close

from building import ON_CPU, needs_compiler
from disturbing import disturbed, undisturbed
from trainables.accel import accelerate
from trainables.accel.native.instructions import TorchFallback
from trainables.algorithms import ALGORITHMS
from trainables.config import TrainingConfig
from trainables.networks.bodies import BODIES
from trainables.replay import PRIORITISED
from tuner.study.load import load_study
from tuner.study.study import as_written

pytestmark = needs_compiler
SMALL = {
    "net_arch": [8, 8],
    "batch_size": 8,
    "train_freq": 1,
    "learning_starts": 20,
    "learning_rate": 0.003,
    "adam_eps": 1e-4,
    "buffer_size": 40,
}
SWING = {"id": "Pendulum-v1", "kwargs": {"max_episode_steps": 13}}
POLE = "CartPole-v1"
BITS, SLIDERS = "toys:Bits", {"id": "toys:Bits", "kwargs": {"continuous": True, "batches": True}}
PICTURES = {"features_dim": 4, "conv_layers": [[2, 3, 2]]}
LAMP = {"id": "toys:Lamp", "frame_stack": 2, "n_envs": 2}
FEES = {"fee": {"start": 0, "end": 0.01}}
NARROWING = {"tolerance": {"start": 1, "end": 0.1, "shape": "exponential"}}
WOLVES = {"id": "crowds:Hunt", "team": "wolf"}
BOUNTY = {"bounty": {"start": 0.5, "end": 2}}
EXPLORING = {"exploration_fraction": 1}

# The algorithm, the environment, the option, and other keys that it is tried among.
OPTIONS = [
    ("dqn", POLE, {"optimizer": {"name": "adam", "beta1": 0.5}}, {}),
    ("dqn", POLE, {"optimizer": {"name": "rmsprop", "eps": 1e-3}}, {}),
    (
        "sac",
        SWING,
        {"optimizer": {"name": "rmsprop", "centered": True, "momentum": 0.5, "eps": 0.1}},
        {},
    ),
    ("dqn", POLE, {"lr_schedule": "step"}, {}),
    ("dqn", POLE, {"exploration_schedule": "exponential"}, EXPLORING),
    ("dqn", POLE, {"exploration_schedule": "multiplicative"}, {"exploration_decay": 0.7}),
    ("dqn", POLE, {"loss": "squared"}, {}),
    ("dqn", POLE, {"noisy": True}, {"double": True, "dueling": True, "network": "spectral"}),
    ("dqn", "toys:MatchPicture", {"ortho_init": True}, PICTURES),
    ("dqn", POLE, {"random_action_weights": [1, 5]}, {}),
    ("dqn", "toys:Dials", {"dueling": True}, {"double": True, "log_q_values": True}),
    ("dqn", SWING | {"action_table": [-2, 0, 2]}, {"n_steps": 2}, {}),
    (
        "dqn",
        {"id": POLE, "n_envs": 2},
        {"recurrent": {"length": 3, "width": 4}},
        {"n_steps": 2, "replay": "rank"},
    ),
    (
        "dqn",
        "toys:MatchPicture",
        {"recurrent": True},
        PICTURES | {"center_pixels": True, "noisy": True},
    ),
    ("dqn", BITS, {"hindsight": "future"}, {"replay": "proportional", "n_steps": 2}),
    ("td3", SLIDERS, {"hindsight": "final"}, {"normalize_observations": True}),
    (
        "sac",
        SLIDERS | {"n_envs": 2},
        {"hindsight": {"name": "episode", "k": 2}},
        {"replay": "rank"},
    ),
    ("dqn", POLE, {"normalize_observations": True}, {"recurrent": {"length": 2}}),
    ("dqn", "toys:MatchPicture", {"normalize_observations": True}, PICTURES),
    ("sac", SWING, {"normalize_rewards": True}, {}),
    ("sac", SWING, {"reward_scale": 5}, {}),
    ("td3", SWING, {"noise_type": "ornstein_uhlenbeck"}, {}),
    ("td3", SWING, {"actor_learning_rate": 0.01}, {}),
    ("td3", SWING, {"critic_learning_rate": 0.01}, {}),
    ("td3", SLIDERS, {"train_freq": [2, "episode"]}, {"gradient_steps": -1}),
    (
        "dqn",
        [POLE, "toys:Dials"],
        {"train_freq": [1, "episode"]},
        {"gradient_steps": 2, "log_q_values": True},
    ),
    ("ddpg", SWING, {"preset": "original_ddpg"}, {}),
    ("td3", SWING, {"preset": "retuned_ddpg"}, {}),
    ("sac", SWING, {"critic_action_layer": 1}, {"network": "d2rl"}),
    ("sac", SWING, {"weight_decay": 0.1}, {"network": {"name": "fourier", "learned": False}}),
    ("sac", SWING, {"ent_coef_learning_rate": 0.05}, {}),
    ("sac", SWING, {"target_network": False}, {}),
    ("td3", SWING, {"target_network": False}, {}),
    ("sac", SWING, {"target_value_noise": 1}, {}),
    ("sac", SWING, {"target_perturbations": 3}, {"gradient_steps": 2}),
    ("sac", SWING, {"functional_regularization": 0.5}, {}),
    ("td3", SWING, {"functional_regularization": 0.5}, {"network": {"dropout": 0.1}}),
    ("dqn", POLE, {"network": {"dropout": 0.2}}, {}),
    ("td3", SWING, {"network": {"pi": {"dropout": 0.2}}}, {}),
    ("sac", SWING, {"network": {"pi": {"dropout": 0.2}}}, {}),
    ("sac", SWING, {"network": {"qf": {"dropout": 0.2}}}, {}),
    ("sac", SWING, {"network": {"pi": "siren", "qf": {"layer_norm": True}}}, {}),
]


def study(algorithm, env, params):
    keys = {"steps": 60, "eval": {"episodes": 1, "max_steps": 5}, "compile": True, "seeds": 2}
    return {"algorithm": algorithm, "env": env, "params": SMALL | params} | keys | ON_CPU


def weights(settings):
    return load(undisturbed(TrainingConfig.model_validate(settings))[1])


@pytest.fixture
def holds(tmp_path, ticking, monkeypatch):
    """It resumes exactly, compiles whole, matches eager, and trains a seed as if it were alone."""
    programs, make = [], accelerate.Program
    monkeypatch.setattr(accelerate, "Program", lambda *a: programs.append(make(*a)) or programs[-1])
    monkeypatch.setattr(accelerate.Accelerator, "_fall_back", lambda _, why: pytest.fail(why))

    def holds(settings):
        config = TrainingConfig.model_validate(settings)
        _, file = plain = undisturbed(config)
        assert disturbed(config, tmp_path, ticks=37 // config.first_env.n_envs) == (plain, 0)
        left = [
            i.call.name for p in programs for i in p.instructions if isinstance(i, TorchFallback)
        ]
        assert (bool(programs), set(left)) == (True, set())
        both, alone = load(file), weights(settings | {"seed": 1, "seeds": 1})
        assert_close({k: v[1:] for k, v in both.items()}, alone, rtol=0, atol=1e-5)
        assert_close(both, weights(settings | {"compile": False}), rtol=1e-3, atol=1e-3)
        return both

    return holds


@pytest.mark.parametrize(
    ("algorithm", "network", "replay"),
    list(itertools.product(ALGORITHMS, BODIES, ["uniform", *PRIORITISED])),
)
def test_every_algorithm_with_every_network_and_sampler(holds, algorithm, network, replay):
    env = POLE if ALGORITHMS[algorithm].discrete else SWING
    settings = study(algorithm, env, {"network": network, "replay": replay})
    trained, untrained = holds(settings), weights(settings | {"steps": 20})
    assert not any(trained[key].equal(untrained[key]) for key in trained)


@pytest.mark.parametrize(
    ("algorithm", "env", "params"),
    [
        ("dqn", LAMP | {"screen_size": 5, "grayscale": True, "frame_skip": 2}, {}),
        ("sac", LAMP | {"kwargs": {"continuous": True}, "frame_blend": True}, {"n_steps": 2}),
        ("dqn", {"id": "toys:Riddle", "frame_stack": 2}, {"center_pixels": True}),
        ("dqn", {"id": "tuner/Portfolio-v0", "kwargs": {"length": 7}, "schedules": FEES}, {}),
        ("td3", SWING | {"schedules": {"g": {"start": 1, "end": 10}}}, {}),
        ("sac", {"id": "tuner/GoalReacher-v0", "schedules": NARROWING}, {"hindsight": "future"}),
        ("dqn", {"id": "toys:Riddle"}, {"recurrent": {"length": 2, "width": 4}}),
        ("dqn", {"id": "test_pixels:with_a_camera"}, {"hindsight": "future", "replay": "rank"}),
        ("dqn", {"id": "minigrid:MiniGrid-Empty-5x5-v0", "kwargs": {"max_steps": 9}}, {}),
        ("dqn", {"id": "crowds:Hunt", "team": "wolf", "n_envs": 2}, {"n_steps": 2}),
        ("dqn", WOLVES | {"frame_stack": 2, "frame_skip": 2}, {"replay": "rank"}),
        ("dqn", WOLVES | {"kwargs": {"pictures": True}, "frame_stack": 2}, {}),
        ("dqn", WOLVES | {"schedules": BOUNTY}, {"recurrent": {"length": 2, "width": 4}}),
        ("sac", WOLVES | {"kwargs": {"continuous": True}}, {"replay": "proportional"}),
        ("dqn", {"id": "crowds:calling"}, {}),
        ("dqn", {"id": "crowds:Old"}, {}),
    ],
)
def test_every_kind_of_environment(holds, algorithm, env, params):
    plain = "schedules" in env or ("crowds" in env["id"] and "pictures" not in str(env))
    pictures = {} if plain else PICTURES
    settings = study(algorithm, env, pictures | params)
    trained, untrained = holds(settings), weights(settings | {"steps": 20})
    assert not all(trained[key].equal(untrained[key]) for key in trained)


@pytest.mark.parametrize(
    ("algorithm", "env", "option", "among"),
    OPTIONS,
    ids=[f"{algorithm} {json.dumps(option)}" for algorithm, _, option, _ in OPTIONS],
)
def test_every_option_makes_a_difference_and_can_be_searched(
    holds, write, algorithm, env, option, among
):
    on, off = holds(study(algorithm, env, among | option)), weights(study(algorithm, env, among))
    assert not all(on[key].equal(off[key]) for key in off)

    ((key, value),) = option.items()
    searched = study(algorithm, env, among | {key: {"choice": [value]}})
    template = load_study(str(write(json.dumps(searched))), ()).template
    (drawn,) = template.sample(1, 0)
    fixed = TrainingConfig.model_validate(study(algorithm, env, among | option))
    assert getattr(drawn.config.params, key) == getattr(fixed.params, key)
    exported = load_study(str(write(json.dumps(as_written(drawn.config)))), ())
    assert exported.baseline.config.params == drawn.config.params
