"""Import and export carry a setting over with its meaning, or say that they cannot."""

import argparse
import json
import shlex

import gymnasium as gym
import pytest
import yaml

import scripted
from tuner.core.errors import InputError
from tuner.exchange.importing import convert_file

pytestmark = pytest.mark.filterwarnings("ignore")
RATE = "lr: {values: [0.001, 0.01]}"
RATES = {"learning_rate": {"choice": [0.001, 0.01]}}
ATARI_WRAPPER = "stable_baselines3.common.atari_wrappers.AtariWrapper"


@pytest.fixture
def sweep(write, tmp_path):
    def sweep(*lines, top="", env="CartPole-v1", sets=()):
        path = write(f"{top}\nparameters:\n" + "".join(f"  {one}\n" for one in lines), "a.yaml")
        return convert_file(path, env, None, sets, tmp_path)

    return sweep


@pytest.fixture
def zoo(write, tmp_path):
    def zoo(algorithm, env, sets=(), **entry):
        path = write(json.dumps({env: {"n_timesteps": 50_000} | entry}), f"{algorithm}.yml")
        return convert_file(path, env, None, sets, tmp_path)

    return zoo


@pytest.fixture
def export(cli, conduct):
    def export(algorithm, env, **keys):
        study = {"algorithm": algorithm, "env": env, "steps": 300, "trials": 1, "confirm": False}
        controller = conduct(text=json.dumps(study | {"scheduler": "none"} | keys))
        folder = scripted.play(controller, lambda *_: 1.0, stops=(300,)).folder
        return cli("export", folder, "--format", "sb3", "--json")

    return export


def lost(made):
    return {note.key: note.message for note in made.dropped}


@pytest.mark.parametrize(
    ("lines", "top", "interval"),
    [
        ([], "", 1),
        (["update_every: {value: 4}"], "", 4),
        (["target_update: {value: 50}"], "", 50),
        ([], "command: [python, -m, rl_zoo3.train]", None),
    ],
)
def test_a_soft_update_of_dqn_is_made_whenever_the_script_learns(sweep, lines, top, interval):
    params = sweep("tau: {value: 0.005}", *lines, top=top).study["params"]
    assert (params["tau"], params.get("target_update_interval")) == (0.005, interval)


def test_hard_and_soft_updates_without_an_interval_need_one(sweep):
    with pytest.raises(InputError, match=r"--set params\.target_update_interval=N"):
        sweep("tau: {values: [0.1, 1]}")
    sweep("tau: {values: [0.1, 1]}", sets=["params.target_update_interval=500"])


@pytest.mark.parametrize(
    "metric",
    [
        "{name: episode_return, goal: minimize}",
        "{name: td_loss, goal: minimize}",
        "{name: eval/mean_ep_length, goal: maximize}",
        "{name: eval/std_reward, goal: maximize}",
        "{name: neg_reward, goal: maximize}",
        "{name: reward}",
    ],
)
def test_a_goal_that_is_not_the_highest_return_is_refused(sweep, metric):
    with pytest.raises(InputError, match=r"a\.yaml:1: metric: .*(--set objective|goal: maximize)"):
        sweep(RATE, top=f"metric: {metric}")
    asked = sweep(RATE, top=f"metric: {metric}", sets=["objective=eval_return"])
    assert asked.study["objective"] == "eval_return"


@pytest.mark.parametrize(
    "top",
    ["metric: {name: neg_eval_return, goal: minimize}", "method: grid\nmetric: {name: evalScore}"],
)
def test_a_goal_that_comes_to_the_highest_return_is_carried(sweep, top):
    assert sweep(RATE, top=top).study["objective"] == "eval_return"


@pytest.mark.parametrize(
    ("lengths", "share", "listed"),
    [
        ("{values: [1e4, 5e4, 200000, 300000]}", {"choice": [0.1, 0.5]}, "200000, 300000 cannot"),
        ("{min: 10000, max: 300000}", {"uniform": [0.1, 1]}, "100000 to 300000 cannot"),
        ("{values: [10000, 200000]}", {"choice": [0.1, 1]}, "200000 cannot"),
        ("{value: 200000}", 1, "200000 cannot"),
    ],
)
def test_decays_longer_than_the_training_are_listed(sweep, lengths, share, listed):
    made = sweep(f"eps_decay_steps: {lengths}")
    assert made.study["params"] == {"exploration_fraction": share}
    assert lost(made)["eps_decay_steps"].startswith(listed)


@pytest.mark.parametrize("prefix", ["agent_", "mine_", "mine.", "myBot-", "train/"])
def test_a_prefix_that_the_keys_share_is_seen_through_and_listed(sweep, prefix):
    made = sweep(prefix + RATE, prefix + "gamma: {value: 0.9}", "total_steps: {value: 5e4}")
    assert made.study["params"] == RATES | {"gamma": 0.9}
    assert made.renames == {f"{prefix}lr": ["learning_rate"], f"{prefix}gamma": ["gamma"]}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("lr_scheduler.gamma", 0.5), ("optimizer.gamma", 0.5), ("mine.batch_size", 8)),
        *(("eval.n_envs", 2), ("env.gamma", 0.5), ("actor.hidden_size", 8), ("td3.gamma", 0.5)),
        *(("n_steps", 2048), ("eps_decay", 0.99999), ("eps_decay", 1e-5)),
    ],
)
def test_a_key_that_only_looks_like_ours_is_listed(sweep, name, value):
    made = sweep(f"optimizer.{RATE}", f"{name}: {{value: {value}}}")
    assert (made.study["env"], made.study["params"]) == ("CartPole-v1", RATES)
    assert list(lost(made)) == [name]


@pytest.mark.parametrize(
    "lines",
    [
        ["lr_scheduler.gamma: {min: 0.2, max: 0.8}", "lr_scheduler.step_size: {values: [5, 9]}"],
        ["step_size: {values: [5, 9]}", "gamma: {value: 0.9}"],
    ],
)
def test_a_sweep_with_nothing_left_to_search_is_refused(sweep, lines):
    with pytest.raises(InputError, match=r"(?s)nothing that the sweep searches.*step_size: "):
        sweep(*lines)


def test_the_environments_kwargs_in_zoos_command_stay_the_environments(sweep):
    top = "command: [train.py, --env-kwargs, 'g:3', --hyperparams, 'gamma:0.5']"
    study = sweep(RATE, top=top, env="Pendulum-v1").study
    assert (study["env"]["kwargs"], study["params"]) == ({"g": 3}, RATES | {"gamma": 0.5})


@pytest.mark.parametrize(
    ("entry", "ours"),
    [
        ({}, 1),
        ({"gradient_steps": 8}, 4),
        ({"gradient_steps": 3}, 3),
        ({"gradient_steps": -1, "n_envs": 2}, 2),
    ],
)
def test_sacs_target_moves_as_often_as_in_stable_baselines3(zoo, entry, ours):
    made = zoo("sac", "Pendulum-v1", target_update_interval=4, **entry)
    assert made.study["params"]["target_update_interval"] == ours


def test_so_it_does_in_a_sweep_of_zoo_and_an_uneven_count_is_refused(zoo, sweep):
    lines = ["target_update_interval: {values: [2, 8]}", "gradient_steps: {value: 4}"]
    made = sweep(*lines, top="program: rl_zoo3/train.py", env="Pendulum-v1")
    assert made.study["params"]["target_update_interval"] == {"choice": [2, 4]}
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


def test_an_export_refuses_an_interval_that_zoo_would_count_otherwise(export):
    refused = export("sac", "Pendulum-v1", params={"target_update_interval": 2})
    assert (refused.status, "divides gradient_steps" in refused.err) == (2, True)
    fitting = {"target_update_interval": 2, "gradient_steps": 4}
    assert export("sac", "Pendulum-v1", params=fitting).json["not_expressed"] == []


@pytest.mark.parametrize(
    ("eval_env", "options", "listed"),
    [
        ({"kwargs": {"g": 9}}, ["--eval-episodes", "10", "--eval-env-kwargs", "g:9"], []),
        ({}, ["--eval-episodes", "10"], []),
        ({"frame_skip": 2}, ["--eval-freq", "-1"], ["eval_env"]),
    ],
)
def test_zoo_evaluates_on_eval_env_or_not_at_all(export, eval_env, options, listed):
    env = {"id": "Pendulum-v1"}
    made = export("sac", env | {"kwargs": {"g": 3}}, eval_env=env | eval_env).json
    words = shlex.split(made["commands"][0])
    assert words[words.index("--seed") + 2 :] == options
    assert [one["key"] for one in made["not_expressed"]] == listed


def test_zoo_measures_returns_above_the_wrappers_that_ours_include(export, write):
    write(
        "import gymnasium\nclass Half(gymnasium.RewardWrapper):\n reward = lambda _, r: r / 2",
        "h.py",
    )
    clip = {"id": "ClipReward", "kwargs": {"min_reward": -1, "max_reward": 1}}
    made = export("dqn", {"id": "CartPole-v1", "wrappers": ["h:Half", clip]}).json
    half, monitor, *_ = yaml.safe_load(made["text"])["CartPole-v1"]["env_wrapper"]
    assert (half, monitor) == ("h.Half", "stable_baselines3.common.monitor.Monitor")


def test_zoo_reads_a_variable_when_it_starts(export, monkeypatch):
    parser = argparse.ArgumentParser()
    store = pytest.importorskip("rl_zoo3.utils").StoreDict
    for option in ("--env-kwargs", "--eval-env-kwargs"):
        parser.add_argument(option, nargs="+", action=store)
    monkeypatch.setenv("LAKE", "4x4")
    made = export("dqn", {"id": "FrozenLake-v1", "kwargs": {"map_name": "${LAKE}"}}).json
    monkeypatch.setenv("LAKE", "8x8")
    words = shlex.split(made["commands"][0])
    given, _ = parser.parse_known_args(words[words.index("--conf-file") :])
    assert given.env_kwargs == given.eval_env_kwargs == {"map_name": "8x8"}


def test_convolutions_over_a_grid_that_is_no_image_are_listed(export, monkeypatch):
    class Grid(gym.Env):
        observation_space, action_space = gym.spaces.Box(0, 1, (5, 5)), gym.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            return self.observation_space.low, {}

        def step(self, action):
            return self.observation_space.low, 0.0, True, False, {}

    monkeypatch.setitem(gym.registry, "Grid-v0", gym.envs.registration.EnvSpec("Grid-v0", Grid))
    made = export("dqn", "Grid-v0", params={"conv_layers": [[4, 3, 1]]}).json
    assert [one["key"] for one in made["not_expressed"]] == ["params.conv_layers"]


@pytest.mark.parametrize(("limit", "kept"), [(100, True), (500, False)])
def test_a_time_limit_that_does_nothing_in_zoo_is_left_out(zoo, limit, kept):
    wrapper = [{"gymnasium.wrappers.TimeLimit": {"max_episode_steps": limit}}]
    assert ("wrappers" in zoo("sac", "Pendulum-v1", env_wrapper=wrapper).study["env"]) == kept
