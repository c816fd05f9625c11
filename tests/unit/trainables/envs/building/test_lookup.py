import sys

import pytest

from building import toy
from stepping import env, opened, steps_of, wrapper
from trainables.common.settings import SettingError

PARSING = """
import argparse
from flawed import Sound
parser = argparse.ArgumentParser()
parser.add_argument("--length", required={})
parser.parse_args()
"""


@pytest.mark.parametrize(
    ("config", "reward"),
    [
        (toy("Constant", reward=5), 5),
        ("toys:ToyRegistered-v0", 3),
        ({"id": "CartPole-v1", "wrappers": ["toys:Scaled", "toys.Scaled"]}, 4),
        ({"id": "CartPole", "wrappers": [wrapper("toys:Scaled", factor=7)]}, 7),
        (env("CartPole-v1", sutton_barto_reward=True), 0),
    ],
)
def test_ways_to_name_an_environment(config, reward):
    assert steps_of(config, [0])[0].reward.item() == reward


@pytest.mark.parametrize("module", ["my-env", "2048"])
def test_a_module_name_need_not_be_an_identifier(write, monkeypatch, module):
    monkeypatch.syspath_prepend(write("from toys import Constant", f"{module}.py").parent)
    assert steps_of(env(f"{module}:Constant", reward=5), [0])[0].reward.item() == 5


def test_user_code_sees_an_empty_command_line(write, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["tuner", "check", "study.yaml"])
    monkeypatch.syspath_prepend(write(PARSING.format(False), "optional_arguments.py").parent)
    write(PARSING.format(True), "required_arguments.py")
    for name in ("optional_arguments:Sound", "flawed:Parses"):
        assert steps_of(name, [1])[0].reward.item() == 1
    assert sys.argv[1] == "check"
    with pytest.raises(SettingError, match="Give them defaults"):
        opened("required_arguments:Sound")
