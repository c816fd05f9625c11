"""`export --format sb3`: the entry that it writes, and what it lists as not expressed."""

import shlex
from functools import partial

import gymnasium as gym
import pytest
import yaml

from building import training
from samplers import Sampler, sampler
from winners import finished_study

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def finished(new_study):
    return partial(finished_study, new_study)


@pytest.fixture
def exported(cli, finished):
    def exported(*study, **keys):
        return cli("export", finished(*study, **keys), "--format", "sb3", "--json")

    return exported


@pytest.fixture
def export(exported):
    return lambda *study, **keys: entry_and_lost_keys(exported(*study, **keys))


def entry_and_lost_keys(outcome):
    """The entry is as Zoo's PyYAML reads it."""
    (entry,) = yaml.safe_load(outcome.json["text"]).values()
    return entry, {one["key"] for one in outcome.json["not_expressed"]}


@pytest.mark.parametrize(
    ("algorithm", "env"),
    [("dqn", "CartPole-v1"), *((name, "Pendulum-v1") for name in ("td3", "ddpg", "sac"))],
)
def test_the_defaults_lose_nothing_and_come_back_the_same(cli, finished, algorithm, env):
    folder = finished(algorithm, env, {"learning_rate": 1e-5, "weight_decay": 1e-6})
    made = cli("export", folder, "--format", "sb3", "-o", "zoo.yml", "--json").json
    back = cli("import", "zoo.yml", "-o", "back.yaml", "--json").json
    assert made["not_expressed"] == back["not_carried_over"] == []
    ours = cli("export", folder, "--json").json["params"]
    assert cli("check", "back.yaml", "--json").json["study"]["params"].items() <= ours.items()
    assert type(yaml.safe_load(made["text"])[env]["learning_rate"]) is float


def test_all_that_zoo_cannot_do_is_named(cli, finished, export):
    params = {"double": True, "replay": "rank", "loss": "squared", "network": "d2rl"}
    params |= {"recurrent": True, "train_freq": [1, "episode"]}
    entry, lost = export("dqn", {"id": "CartPole-v1", "n_envs": 2}, params, eval_env="CartPole-v1")
    named = ("double", "replay", "loss", "network.name", "recurrent")
    assert lost == {"env.n_envs", *(f"params.{key}" for key in named)}
    assert "n_envs" not in entry
    printed = cli("export", finished("dqn", "CartPole-v1", {"dueling": True}), "--format", "sb3")
    assert "#   params.dueling: is true" in printed.out
    assert "params.dueling: is true" in printed.err


def test_atari_skips_frames_once(export):
    entry, lost = export("dqn", {"id": "ALE/Pong-v5", "screen_size": 42}, {"buffer_size": 300})
    ((options,),) = (wrapper.values() for wrapper in entry["env_wrapper"])
    assert (entry["policy"], entry["env_kwargs"], lost) == ("CnnPolicy", {"frameskip": 1}, set())
    assert (options["frame_skip"], options["screen_size"], entry["frame_stack"]) == (4, 42, 4)


def test_hindsight_waits_for_an_episode_to_end(export):
    params = {"hindsight": {"k": 2}, "n_steps": 2, "learning_starts": 1}
    entry, lost = export("sac", "tuner/GoalReacher-v0", params)
    assert (entry["policy"], "n_steps" in entry) == ("MultiInputPolicy", False)
    assert entry["replay_buffer_kwargs"].endswith("'future', n_sampled_goal=2)")
    assert entry["learning_starts"] > 1
    assert lost == {"params.n_steps", "params.learning_starts"}


@pytest.fixture
def export_own(cli, finished, monkeypatch):
    """Exports a trial on a user's environment that has real weights, without building it."""

    def export_own(observations, actions="plain", **params):
        env = sampler(observations, actions)
        folder = finished("dqn", env, params | {"buffer_size": 32})
        weights = training("dqn", env, 1, params | {"buffer_size": 32}).weights()
        (folder / "trials/0000/weights.safetensors").write_bytes(weights)
        monkeypatch.setattr("samplers.Sampler.__init__", lambda *_, **__: pytest.fail("built"))
        return cli("export", folder, "--format", "sb3", "--json")

    return export_own


@pytest.mark.parametrize(
    ("observations", "policy"),
    [
        ("screen", "CnnPolicy"),
        ("screen in a dict", "MultiInputPolicy"),
        ("screen and vector", "MultiInputPolicy"),
        ("screen in a tuple", "MlpPolicy"),
        ("camera", "MlpPolicy"),
    ],
)
def test_the_policy_class_fits_a_users_observations(export_own, observations, policy):
    outcome = export_own(observations, conv_layers=[[2, 8, 8]], features_dim=4)
    entry, _ = entry_and_lost_keys(outcome)
    assert (entry["policy"], "Flatten" in str(entry)) == (policy, policy == "MlpPolicy")


@pytest.mark.parametrize("actions", ["dials", "one"])
def test_a_users_actions_that_zoo_cannot_take_are_refused(export_own, actions):
    assert "only Discrete actions that start at 0" in export_own("vector", actions).err


def test_a_registered_environment_whose_actions_start_below_0_is_refused(exported, monkeypatch):
    spec = gym.envs.registration.EnvSpec("Shifted-v0", partial(Sampler, "vector", "one"))
    monkeypatch.setitem(gym.registry, spec.id, spec)
    refused = exported("dqn", spec.id)
    assert (refused.status, "that start at 0" in refused.err) == (2, True)


def test_a_policy_class_that_is_a_guess_is_listed(exported):
    outcome = exported("dqn", sampler("screen and vector", "plain"), {"buffer_size": 32})
    assert "For a Dict, set policy: MultiInputPolicy" in outcome.json["text"]


@pytest.mark.parametrize("env", [{"id": "FrozenLake-v1", "frame_stack": 2}, "toys:MatchPicture"])
def test_what_zoo_could_not_stack_or_convolve_is_flattened(export, env):
    entry, _ = export("dqn", env)
    assert entry["policy"] == "MlpPolicy"
    assert entry["env_wrapper"] == ["gymnasium.wrappers.FlattenObservation"]


def test_each_task_gets_an_entry_and_a_command(cli, finished):
    tasks = [{"id": name, "score_range": [0, 1]} for name in ("CartPole-v1", "Acrobot-v1")]
    made = cli("export", finished("dqn", tasks), "--format", "sb3", "--json").json
    assert list(yaml.safe_load(made["text"])) == ["CartPole-v1", "Acrobot-v1"]
    assert "--env Acrobot-v1" in made["commands"][1]


def test_what_zoo_could_not_train_is_refused(cli, finished):
    folder = finished("dqn", {"id": "Pendulum-v1", "action_table": [-1, 1]})
    refused = cli("export", folder, "--format", "sb3")
    assert (refused.status, refused.out) == (2, "")
    assert "no action_table" in refused.err
    assert "End it in .yml" in cli("export", folder, "--format", "sb3", "-o", "zoo.txt").err


def test_an_export_refuses_an_interval_that_zoo_would_count_differently(exported):
    refused = exported("sac", "Pendulum-v1", params={"target_update_interval": 2})
    assert (refused.status, "divides gradient_steps" in refused.err) == (2, True)
    fitting = {"target_update_interval": 2, "gradient_steps": 4}
    assert exported("sac", "Pendulum-v1", params=fitting).json["not_expressed"] == []


@pytest.mark.parametrize(
    ("eval_env", "options", "listed"),
    [
        ({"kwargs": {"g": 9}}, ["--eval-episodes", "10", "--eval-env-kwargs", "g:9"], []),
        ({}, ["--eval-episodes", "10"], []),
        ({"frame_skip": 2}, ["--eval-freq", "-1"], ["eval_env"]),
    ],
)
def test_zoo_evaluates_on_eval_env_or_not_at_all(exported, eval_env, options, listed):
    env = {"id": "Pendulum-v1"}
    made = exported("sac", env | {"kwargs": {"g": 3}}, eval_env=env | eval_env).json
    words = shlex.split(made["commands"][0])
    assert words[words.index("--seed") + 2 :] == options
    assert [one["key"] for one in made["not_expressed"]] == listed


def test_zoo_measures_returns_above_the_wrappers_that_a_study_includes(exported, write):
    write(
        "import gymnasium\nclass Half(gymnasium.RewardWrapper):\n reward = lambda _, r: r / 2",
        "h.py",
    )
    clip = {"id": "ClipReward", "kwargs": {"min_reward": -1, "max_reward": 1}}
    made = exported("dqn", {"id": "CartPole-v1", "wrappers": ["h:Half", clip]}).json
    half, monitor, *_ = yaml.safe_load(made["text"])["CartPole-v1"]["env_wrapper"]
    assert (half, monitor) == ("h.Half", "stable_baselines3.common.monitor.Monitor")


def test_convolutions_over_a_grid_that_is_no_image_are_listed(exported, monkeypatch):
    class Grid(gym.Env):
        observation_space, action_space = gym.spaces.Box(0, 1, (5, 5)), gym.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            return self.observation_space.low, {}

        def step(self, action):
            return self.observation_space.low, 0.0, True, False, {}

    monkeypatch.setitem(gym.registry, "Grid-v0", gym.envs.registration.EnvSpec("Grid-v0", Grid))
    made = exported("dqn", "Grid-v0", params={"conv_layers": [[4, 3, 1]]}).json
    assert [one["key"] for one in made["not_expressed"]] == ["params.conv_layers"]
