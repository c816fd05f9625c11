"""`import` of RL Zoo's entries."""

import json
from pathlib import Path

import pytest
import yaml

from tuner.app.import_ import import_study
from tuner.core.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore")
ATARI_WRAPPER = "stable_baselines3.common.atari_wrappers.AtariWrapper"
ENTRIES = """
default: &usual
  n_timesteps: !!float 1e6
  policy: MlpPolicy
Pendulum-v1:
  <<: *usual
  learning_rate: lin_7.3e-4
  train_freq: [1, "episode"]
  normalize: "{'norm_obs': True, 'norm_reward': False}"
  policy_kwargs: "dict(net_arch=[400, 300], activation_fn=nn.Tanh, log_std_init=-3)"
  use_sde: yes
  gama: 0.9
  use_sde_at_warmup: no
"""


@pytest.fixture
def zoo(write):
    def zoo(algorithm, env, sets=(), **entry):
        path = write(json.dumps({env: {"n_timesteps": 50_000} | entry}), f"{algorithm}.yml")
        return import_study(path, None, env, None, sets)

    return zoo


def test_an_entry_is_carried_over_and_the_rest_is_listed_by_line(cli, write):
    write(ENTRIES, "td3.yml")
    made = cli("import", "td3.yml", "--env", "Pendulum-v1", "--json").json
    assert (made["study"]["algorithm"], made["study"]["steps"]) == ("td3", 1_000_000)
    assert made["study"]["params"] == {
        "learning_rate": 7.3e-4,
        "lr_schedule": "linear",
        "train_freq": [1, "episode"],
        "normalize_observations": True,
        "net_arch": [400, 300],
        "activation_fn": "tanh",
        "noise_std": 0,
    }
    assert [(one["place"], one["key"]) for one in made["not_carried_over"]] == [
        ("td3.yml:10", "policy_kwargs.log_std_init"),
        ("td3.yml:11", "use_sde"),
        ("td3.yml:12", "gama"),
    ]
    printed = cli("import", "td3.yml", "--env", "Pendulum-v1")
    assert "td3.yml:12: gama: has no counterpart in td3. Did you mean 'gamma'?" in printed.err
    assert yaml.safe_load(printed.out) == made["study"]


def test_a_ppo_entry_keeps_its_schedules_and_its_policys_options(zoo):
    options = "dict(log_std_init=-2, net_arch=[dict(pi=[8], vf=[4])], optimizer_kwargs=dict())"
    entry = {"n_steps": 32, "clip_range": "lin_0.3", "clip_range_vf": -1, "use_sde": True}
    made = zoo("ppo", "Pendulum-v1", policy_kwargs=options, **entry)
    assert made.study["params"] == {
        "adam_eps": 1e-8,
        "log_std_init": -2,
        "net_arch": {"pi": [8], "vf": [4]},
        "n_steps": 32,
        "clip_range": 0.3,
        "clip_range_schedule": "linear",
        "use_sde": True,
    }


def test_an_n_step_return_does_not_become_the_length_of_a_rollout(cli, write):
    write("CartPole-v1: {n_timesteps: 9000, n_steps: 3, train_freq: 4, gamma: 0.9}", "dqn.yml")
    made = cli("import", "dqn.yml", "--algorithm", "ppo", "--json").json
    assert made["study"]["params"] == {"gamma": 0.9}


def test_the_settings_that_zoo_saves_with_a_run_are_read(cli, write):
    text = """!!python/object/apply:collections.OrderedDict
- - - n_timesteps
    - 5000.0
  - - train_freq
    - !!python/tuple [2, step]
  - - use_sde
    - true
"""
    path = write(text, "logs/sac/Pendulum-v1_1/Pendulum-v1/config.yml")
    made = cli("import", path, "--json").json
    expected = {"algorithm": "sac", "env": "Pendulum-v1", "steps": 5000}
    assert made["study"] == expected | {"params": {"train_freq": [2, "step"]}}
    assert made["not_carried_over"][0]["place"] == f"{path}:6"


TOUCH = "open('ran', 'w')"


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        (f'policy_kwargs: "{TOUCH}"', 2, "dqn.yml:3: CartPole-v1.policy_kwargs: is not a plain"),
        (f'policy_kwargs: "dict(net_arch=[{TOUCH}])"', 0, "policy_kwargs.net_arch:"),
        (f'normalize: "{TOUCH}"', 2, "no code is run"),
        (f'env_kwargs: "dict(a={TOUCH})"', 0, "env_kwargs.a: is code"),
        (f'replay_buffer_class: "{TOUCH}"', 0, "replay is uniform"),
        ("gamma: !!python/object/apply:builtins.open [ran, w]", 2, "dqn.yml:3: the tag"),
        ("env_wrapper: trap.Wrapper", 0, "trap.Wrapper was not tried"),
        ("env_wrapper: [absent.Wrapper, trap.Wrapper]", 0, "trap.Wrapper may depend"),
        ("policy: trap.Policy", 0, "policy: a custom policy"),
        ("callback: trap.Callback", 0, "callback:"),
    ],
)
def test_no_code_is_run(cli, write, line, status, words):
    write(TOUCH, "trap.py")
    outcome = cli("import", write(f"CartPole-v1:\n  n_timesteps: 100\n  {line}", "dqn.yml"))
    assert (outcome.status, words in outcome.err) == (status, True), outcome.err
    assert not Path("ran").exists()


def test_an_environment_that_is_code_is_not_imported_unasked(cli, write):
    write(TOUCH, "trap.py")
    refused = cli("import", write("trap:Env:\n  n_timesteps: 100", "dqn.yml"))
    assert (refused.status, Path("ran").exists()) == (2, False)


def test_all_faults_come_at_once_with_their_lines(cli, write):
    write("CartPole-v1:\n  n_timesteps: lots\n  gamma: 1.5\n  policy_kwargs: dict(", "dqn.yml")
    refused = cli("import", "dqn.yml", "-o", "new.yaml")
    places = sorted(line.partition(": ")[0] for line in refused.err.splitlines())
    assert (refused.status, places) == (2, ["dqn.yml:2", "dqn.yml:3", "dqn.yml:4"])
    assert not Path("new.yaml").exists()


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("td3.yml", [], "has 2 entries. Pick one with --env: default, Pendulum-v1"),
        ("td3.yml", ["--env", "Pendulun-v1"], "Did you mean Pendulum-v1?"),
        ("td3.yml", ["--env", "Pendulum-v1", "--algorithm", "tdd3"], "Did you mean 'td3'?"),
        ("a2c.yml", ["--env", "Pendulum-v1"], "refers to A2C"),
        ("td3.yml", ["--env", "Pendulum-v1", "-o", "td3.yml"], "td3.yml: exists already"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(cli, write, name, options, words):
    path = write(ENTRIES, name)
    refused = cli("import", name, *options)
    assert (refused.status, words in refused.err) == (2, True), refused.err
    assert path.read_text() == ENTRIES


@pytest.mark.parametrize(
    ("entry", "interval"),
    [
        ({}, 1),
        ({"gradient_steps": 8}, 4),
        ({"gradient_steps": 3}, 3),
        ({"gradient_steps": -1, "n_envs": 2}, 2),
    ],
)
def test_sacs_target_moves_as_often_as_in_stable_baselines3(zoo, entry, interval):
    made = zoo("sac", "Pendulum-v1", target_update_interval=4, **entry)
    assert made.study["params"]["target_update_interval"] == interval


def test_a_target_interval_that_does_not_divide_a_round_is_refused(zoo):
    with pytest.raises(InputError, match="restarts this count"):
        zoo("sac", "Pendulum-v1", target_update_interval=4, gradient_steps=6)


def test_an_entry_of_the_first_zoo_has_its_stack_names_and_defaults(zoo):
    study = zoo("dqn", "PongNoFrameskip-v4", prioritized_replay=True, buffer_size=300).study
    expected = {"replay": {"name": "proportional"}, "double": True, "buffer_size": 300}
    assert (study["env"]["frame_stack"], expected.items() <= study["params"].items()) == (4, True)


@pytest.mark.parametrize(("kwargs", "skip"), [({}, 16), ({"frameskip": 1}, None)])
def test_a_game_that_skips_frames_itself_skips_as_many_as_in_zoo(zoo, kwargs, skip):
    wrapper = [{ATARI_WRAPPER: {"action_repeat_probability": 0}}]
    env = zoo("dqn", "ALE/Pong-v5", env_wrapper=wrapper, env_kwargs=kwargs, buffer_size=300)
    env = env.study["env"]
    assert (env.get("frame_skip"), env["frame_stack"], env.get("kwargs")) == (skip, 1, None)


@pytest.mark.parametrize(("limit", "kept"), [(100, True), (500, False)])
def test_a_time_limit_that_does_nothing_in_zoo_is_left_out(zoo, limit, kept):
    wrapper = [{"gymnasium.wrappers.TimeLimit": {"max_episode_steps": limit}}]
    assert ("wrappers" in zoo("sac", "Pendulum-v1", env_wrapper=wrapper).study["env"]) == kept
