"""RL Zoo itself trains from an export, and each of its own entries can be imported."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

from tuner.app.import_ import import_study
from tuner.core.errors import InputError
from winners import finished_study

pytestmark = pytest.mark.skipif(not find_spec("rl_zoo3"), reason="needs rl-zoo3")


OWN = """
import pathlib
from gymnasium.envs.classic_control import PendulumEnv
class Swing(PendulumEnv):
    def __init__(self, g):
        super().__init__(g=g)
        pathlib.Path("built").write_text(str(g))
"""


def test_zoo_trains_from_an_export_by_the_command_in_it(cli, new_study, write, tmp_path):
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
    folder = finished_study(new_study, "td3", env, params, seed=5)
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


def test_zoo_trains_ppo_from_an_export(cli, new_study, tmp_path):
    params = {"n_steps": 50, "batch_size": 25, "n_epochs": 2, "clip_range_schedule": "linear"}
    params |= {"net_arch": {"pi": [8], "vf": [16]}, "log_std_init": -1, "rescale_actions": True}
    params |= {"use_sde": True, "normalize_rewards": True, "weight_decay": 0.01}
    folder = finished_study(new_study, "ppo", {"id": "Pendulum-v1", "n_envs": 2}, params)
    made = cli("export", folder, "--format", "sb3", "-o", "zoo.yml", "--json").json
    assert made["not_expressed"] == []
    command = [sys.executable, *shlex.split(made["commands"][0])[1:]]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    with zipfile.ZipFile(next(tmp_path.glob("logs/ppo/*/Pendulum-v1.zip"))) as saved:
        model = json.loads(saved.read("data"))
    expected = {"num_timesteps": 300, "_n_updates": 6, "n_steps": 50, "use_sde": True}
    assert {key: model[key] for key in expected} == expected
    assert model["policy_kwargs"]["optimizer_kwargs"] == {"eps": 1e-5, "weight_decay": 0.01}
    assert model["action_space"]["high"] == "[1.]"
    back = cli("import", "zoo.yml", "--json").json["study"]["params"]
    assert all(back[key] == params[key] for key in params.keys() - {"rescale_actions"})


STAND_INS = {"atari": "PongNoFrameskip-v4", "default": "MountainCarContinuous-v0"}


NOT_IN_GYMNASIUM = ("Bullet", "donkey", "Neck")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("algorithm", ["dqn", "td3", "ddpg", "sac", "ppo"])
def test_each_of_zoos_own_entries_becomes_a_valid_study(algorithm):
    file = Path(find_spec("rl_zoo3").origin).with_name("hyperparams") / f"{algorithm}.yml"
    for name, entry in yaml.safe_load(file.read_text()).items():
        env = "CartPole-v1" if (algorithm, name) == ("dqn", "default") else STAND_INS.get(name)
        overrides = [f"env.id={env}"] if env else []
        if any(word in name for word in NOT_IN_GYMNASIUM):
            with pytest.raises(InputError, match=rf"{algorithm}\.yml:\d+: .*--set env\.id="):
                import_study(file, None, name, None, ())
            overrides = ["env.id=Pendulum-v1"]
        study = yaml.safe_load(import_study(file, None, name, None, overrides).text)
        assert (study["algorithm"], study["steps"]) == (algorithm, float(entry["n_timesteps"]))
        for key in entry.keys() & {"gamma", "tau", "buffer_size", "batch_size", "noise_std"}:
            assert study["params"][key] == entry[key]


def test_zoo_reads_a_variable_when_it_starts(cli, new_study, monkeypatch):
    parser = argparse.ArgumentParser()
    store = pytest.importorskip("rl_zoo3.utils").StoreDict
    for option in ("--env-kwargs", "--eval-env-kwargs"):
        parser.add_argument(option, nargs="+", action=store)
    monkeypatch.setenv("LAKE", "4x4")
    env = {"id": "FrozenLake-v1", "kwargs": {"map_name": "${LAKE}"}}
    made = cli("export", finished_study(new_study, "dqn", env), "--format", "sb3", "--json").json
    monkeypatch.setenv("LAKE", "8x8")
    words = shlex.split(made["commands"][0])
    given, _ = parser.parse_known_args(words[words.index("--conf-file") :])
    assert given.env_kwargs == given.eval_env_kwargs == {"map_name": "8x8"}
