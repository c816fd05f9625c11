"""What a user is told when `start_from` is not used as they may expect."""

import json

import pytest

from building import training

WEIGHTS = {"net_arch": [16, 12]}


@pytest.fixture
def command(cli, write, tmp_path):
    path = tmp_path / "weights.safetensors"
    path.write_bytes(training("dqn", "CartPole-v1", 1, WEIGHTS).weights())

    def command(name, params, env="CartPole-v1"):
        study = {"algorithm": "dqn", "env": env, "steps": 500, "start_from": path.name}
        return cli(name, write(json.dumps(study | {"params": WEIGHTS | params})))

    return command


@pytest.mark.parametrize(
    ("env", "params", "words"),
    [
        (
            "CartPole-v1",
            {"net_arch": [16, 8]},
            "2 of 3 in 'q'. They were trained with net_arch: [16, 12]",
        ),
        ("CartPole-v1", {"activation_fn": "tanh"}, 'trained with activation_fn: "relu"'),
        ("toys:Constant", {}, "1 of 3 in 'q'. They are of another task"),
    ],
)
def test_weights_that_carry_over_only_in_part_are_warned_of(command, env, params, words):
    outcome = command("check", params, env)
    assert (outcome.status, words in outcome.err) == (0, True), outcome.err


def test_weights_that_carry_over_whole_are_not(command):
    outcome = command("check", {"network": {"dropout": 0.1}, "gamma": 0.5})
    assert (outcome.status, "start_from" in outcome.err) == (0, False), outcome.err


def test_fine_tuning_that_would_make_no_update_is_refused(command):
    outcome = command("train", {"learning_starts": 1000})
    assert (outcome.status, "no update in 500 steps" in outcome.err) == (2, True), outcome.err
