"""`export --format sb3`: what it writes, what it owns up to, and that RL Zoo trains from it."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

import scripted

pytestmark = pytest.mark.filterwarnings("ignore")
OWN = """
import pathlib
from gymnasium.envs.classic_control import PendulumEnv
class Swing(PendulumEnv):
    def __init__(self, g):
        super().__init__(g=g)
        pathlib.Path("built").write_text(str(g))
"""


@pytest.fixture
def finished(conduct):
    def finished(algorithm, env, params=(), **keys):
        study = {"algorithm": algorithm, "env": env, "steps": 300, "params": dict(params)}
        text = json.dumps(study | {"trials": 1, "confirm": False, "scheduler": "none"} | keys)
        return scripted.play(conduct(text=text), lambda *_: 1.0, stops=(300,)).folder

    return finished


@pytest.fixture
def export(cli, finished):
    """The entry as Zoo's PyYAML reads it, and the keys that are not expressed."""

    def export(*study, **keys):
        made = cli("export", finished(*study, **keys), "--format", "sb3", "--json").json
        (entry,) = yaml.safe_load(made["text"]).values()
        return entry, {one["key"] for one in made["not_expressed"]}

    return export


def test_zoo_trains_from_an_export_by_the_command_in_it(cli, finished, write, tmp_path):
    pytest.importorskip("rl_zoo3")
    write(OWN, "swing.py")
    write('import gymnasium, swing\ngymnasium.register("Swing-v0", swing.Swing)', "my_envs.py")
    env = {"id": "my_envs:Swing-v0", "kwargs": {"g": 3}, "frame_stack": 2, "frame_skip": 2}
    params = {
        "learning_rate": 2e-5,
        "lr_schedule": "linear",
        "learning_starts": 280,
        "gamma": 0.95,
        "n_steps": 3,
        "net_arch": {"pi": [8], "qf": [16]},
        "activation_fn": "tanh",
        "optimizer": "rmsprop",
        "normalize_observations": True,
        "noise_type": "ornstein_uhlenbeck",
    }
    folder = finished("td3", env, params, seed=5)
    Path("built").unlink()
    made = cli("export", folder, "--format", "sb3", "-o", "zoo.yml", "--json").json
    assert (made["not_expressed"], Path("built").exists()) == ([], False)

    (command,) = made["commands"]
    assert "python -m rl_zoo3.train" in command
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    ran = subprocess.run(command, shell=True, env=os.environ | path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert "ornstein-uhlenbeck noise with std 0.1" in ran.stdout
    with zipfile.ZipFile(next(tmp_path.glob("logs/td3/*/Swing-v0.zip"))) as saved:
        model = json.loads(saved.read("data"))
    expected = {"num_timesteps": 300, "_n_updates": 20, "gamma": 0.95, "n_steps": 3}
    assert {key: model[key] for key in expected} == expected
    assert model["policy_kwargs"]["net_arch"] == params["net_arch"]
    assert "Tanh" in model["policy_kwargs"]["activation_fn"]
    assert Path("built").read_text() == "3"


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


@pytest.mark.parametrize("options", [["a.yaml"], ["a.json"], ["a.yml", "--format", "sb3"]])
def test_an_export_keeps_a_copy_of_another_file_that_it_replaces(cli, finished, write, options):
    folder = finished("dqn", "CartPole-v1")
    for _ in range(2):
        assert cli("export", folder, "-o", *options).status == 0
    write("algorithm: dqn", options[0])
    assert cli("export", folder, "-o", *options).status == 0
    assert [copy.read_text() for copy in Path().glob("*.bak")] == ["algorithm: dqn"]
