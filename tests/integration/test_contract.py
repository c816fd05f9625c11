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
SMALL_PPO = {key: SMALL[key] for key in ("net_arch", "batch_size", "learning_rate", "adam_eps")}
SMALL_PPO |= {"n_steps": 11, "n_epochs": 2}
OFF_POLICY = [name for name in ALGORITHMS if name != "ppo"]
SWING = {"id": "Pendulum-v1", "kwargs": {"max_episode_steps": 13}}
POLE = "CartPole-v1"
BITS, SLIDERS = "toys:Bits", {"id": "toys:Bits", "kwargs": {"continuous": True, "batches": True}}
PICTURES = {"features_dim": 4, "conv_layers": [[2, 3, 2]]}
LAMP = {"id": "toys:Lamp", "frame_stack": 2, "n_envs": 2}
FEES = {"fee": {"start": 0, "end": 0.01}}
NARROWING = {"tolerance": {"start": 1, "end": 0.1, "shape": "exponential"}}
WOLVES = {"id": "crowds:Hunt", "team": "wolf"}
ONE_EAGER_SEED = {"seeds": 1, "compile": False}
BOUNTY = {"bounty": {"start": 0.5, "end": 2}}

# An algorithm, an environment, the options to test together, and keys that they are tried among.
OPTIONS = {
    "dqn": (
        POLE,
        {
            "optimizer": {"name": "adam", "beta1": 0.5},
            "lr_schedule": "step",
            "exploration_schedule": "exponential",
            "loss": "squared",
            "noisy": True,
            "random_action_weights": [1, 5],
        },
        {"exploration_fraction": 1, "double": True, "dueling": True, "network": "spectral"},
    ),
    "dqn with memory": (
        {"id": POLE, "n_envs": 2},
        {
            "optimizer": {"name": "rmsprop", "eps": 1e-3},
            "exploration_schedule": "multiplicative",
            "recurrent": {"length": 3, "width": 4},
            "normalize_observations": True,
            "network": {"dropout": 0.2},
        },
        {"exploration_decay": 0.1, "n_steps": 2, "replay": "rank"},
    ),
    "dqn on images": (
        "toys:MatchPicture",
        {"ortho_init": True, "normalize_observations": True},
        PICTURES,
    ),
    "dqn on images with memory": (
        "toys:MatchPicture",
        {"recurrent": {"length": 2, "width": 4}},
        PICTURES | {"center_pixels": True, "noisy": True},
    ),
    "dqn with a table": (SWING | {"action_table": [-2, 0, 2]}, {"n_steps": 2}, {"loss": "squared"}),
    "dqn on tasks": (
        [POLE, "toys:Dials"],
        {"train_freq": [1, "episode"], "dueling": True},
        {"gradient_steps": 2, "log_q_values": True, "double": True},
    ),
    "dqn with goals": (BITS, {"hindsight": "future"}, {"replay": "proportional", "n_steps": 2}),
    "td3": (
        SWING,
        {
            "noise_type": "ornstein_uhlenbeck",
            "actor_learning_rate": 0.01,
            "critic_learning_rate": 0.01,
            "functional_regularization": 0.5,
            "network": {"pi": {"dropout": 0.2}},
        },
        {},
    ),
    "td3 with goals": (
        SLIDERS,
        {"hindsight": "final", "train_freq": [2, "episode"], "target_network": False},
        {"gradient_steps": -1, "normalize_observations": True},
    ),
    "td3 as retuned": (SWING, {"preset": "retuned_ddpg"}, {}),
    "ddpg": (SWING, {"preset": "original_ddpg"}, {}),
    "sac": (
        SWING,
        {
            "optimizer": {"name": "rmsprop", "centered": True, "momentum": 0.5, "eps": 0.1},
            "normalize_rewards": True,
            "reward_scale": 5,
            "critic_action_layer": 1,
            "ent_coef_learning_rate": 0.05,
            "functional_regularization": 0.5,
            "network": {"pi": {"name": "siren", "dropout": 0.2}, "qf": {"layer_norm": True}},
        },
        {},
    ),
    "sac with goals": (
        SLIDERS | {"n_envs": 2},
        {
            "hindsight": {"name": "episode", "k": 2},
            "weight_decay": 0.1,
            "target_network": False,
            "target_value_noise": 1,
            "target_perturbations": 3,
        },
        {
            "replay": "rank",
            "gradient_steps": 2,
            "network": {"name": "fourier", "learned": False, "dropout": 0.2},
        },
    ),
    "ppo": (
        SWING | {"n_envs": 2},
        {
            "use_sde": True,
            "rescale_actions": True,
            "clip_range_vf": 0.01,
            "target_kl": 0.001,
            "normalize_observations": True,
            "normalize_rewards": True,
        },
        {"sde_sample_freq": 3, "network": "spectral", "n_epochs": 4},
    ),
    "ppo on images": (
        "toys:MatchPicture",
        {
            "share_features_extractor": False,
            "center_pixels": True,
            "clip_range_schedule": "linear",
            "reward_scale": 3,
        },
        PICTURES | {"clip_range": 0.01, "network": "concat"},
    ),
}
SAMPLERS = ["uniform", *PRIORITISED]
# Each of them once. The drills try every combination.
COVERING = list(zip(itertools.cycle(OFF_POLICY), BODIES, itertools.cycle(SAMPLERS)))
COMBINATIONS = [
    pytest.param(*one, marks=() if one in COVERING else pytest.mark.drill)
    for one in itertools.product(OFF_POLICY, BODIES, SAMPLERS)
]


def study(algorithm, env, params):
    keys = {"steps": 60, "eval": {"episodes": 1, "max_steps": 5}, "compile": True, "seeds": 2}
    small = SMALL_PPO if algorithm == "ppo" else SMALL
    return {"algorithm": algorithm, "env": env, "params": small | params} | keys | ON_CPU


def weights(settings):
    return load(undisturbed(TrainingConfig.model_validate(settings))[1])


@pytest.fixture
def holds(tmp_path, ticking, monkeypatch):
    """It resumes exactly, compiles whole, matches eager, and trains a seed as if it were alone."""
    programs, make = [], accelerate.Program
    monkeypatch.setattr(accelerate, "Program", lambda *a: programs.append(make(*a)) or programs[-1])
    monkeypatch.setattr(accelerate.Accelerator, "fall_back", lambda _, why: pytest.fail(why))

    def holds(settings):
        config = TrainingConfig.model_validate(settings)
        _, file = plain = undisturbed(config)
        ticks = 67 if config.first_env.n_envs == 1 else 47
        assert disturbed(config, tmp_path, ticks) == (plain, 0)
        saved_at = [int(path.name.split("-")[1]) for path in tmp_path.glob("t/state-*")]
        assert max(saved_at) > SMALL["learning_starts"]
        both, alone = load(file), weights(settings | {"seed": 1, "seeds": 1})
        second = {name: rows[1:] for name, rows in both.items()}
        assert_close(second, alone, rtol=0, atol=0 if config.compile else 1e-4)
        if config.compile:
            kinds = {type(one) for program in programs for one in program.instructions}
            assert kinds and TorchFallback not in kinds
            assert_close(both, weights(settings | {"compile": False}), rtol=1e-3, atol=1e-3)
        return both

    return holds


@pytest.mark.parametrize(("algorithm", "network", "replay"), COMBINATIONS)
def test_every_algorithm_with_every_network_and_sampler(holds, algorithm, network, replay):
    env = POLE if ALGORITHMS[algorithm].discrete else SWING
    settings = study(algorithm, env, {"network": network, "replay": replay})
    trained, untrained = holds(settings), weights(settings | {"steps": 1, "compile": False})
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
        ("dqn", {"id": "toys:bits_with_a_camera"}, {"hindsight": "future", "replay": "rank"}),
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
    # Compiling takes most of the time, and differs only for these ways of holding an image.
    compile = "Riddle" in env["id"] or "minigrid" in env["id"] or "screen_size" in env
    settings = study(algorithm, env, pictures | params | {"train_freq": 5}) | {"compile": compile}
    trained, untrained = holds(settings), weights(settings | {"steps": 1, "compile": False})
    assert not any(trained[key].equal(untrained[key]) for key in ALGORITHMS[algorithm].networks)


@pytest.mark.parametrize(
    ("env", "params"),
    [
        (["toys:Dials", SWING], {"network": "fourier"}),
        # Its batches may hold equal advantages, of which normalising leaves only rounding errors.
        ({"id": "toys:Riddle", "frame_stack": 2}, PICTURES | {"normalize_advantage": False}),
        (LAMP | {"kwargs": {"continuous": True}}, PICTURES | {"normalize_observations": True}),
        (WOLVES | {"n_envs": 2}, {"network": "siren"}),
    ],
)
def test_ppo_in_every_kind_of_environment(holds, env, params):
    settings = study("ppo", env, params)
    trained, untrained = holds(settings), weights(settings | {"steps": 1, "compile": False})
    assert not any(trained[key].equal(untrained[key]) for key in trained if "policy" in key)


@pytest.mark.parametrize("case", OPTIONS)
def test_every_option_makes_a_difference_and_can_be_searched(holds, write, case):
    algorithm, (env, options, among) = case.split()[0], OPTIONS[case]
    holds(study(algorithm, env, among | options))

    def without(left_out):
        others = {key: value for key, value in options.items() if key != left_out}
        return weights(study(algorithm, env, among | others) | ONE_EAGER_SEED | {"steps": 40})

    on = without(None)
    for left_out in options:
        assert not all(on[key].equal(off) for key, off in without(left_out).items()), left_out

    searched = study(algorithm, env, among | {k: {"choice": [v]} for k, v in options.items()})
    (drawn,) = load_study(str(write(json.dumps(searched))), ()).template.sample(1, 0)
    fixed = TrainingConfig.model_validate(study(algorithm, env, among | options))
    assert all(getattr(drawn.config.params, key) == getattr(fixed.params, key) for key in options)
    exported = load_study(str(write(json.dumps(as_written(drawn.config)))), ())
    assert exported.baseline.config.params == drawn.config.params
