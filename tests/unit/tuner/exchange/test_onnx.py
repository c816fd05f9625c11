"""`export --format onnx`: the file, in ONNX Runtime, beside the policy that it was made of."""

import json
import os
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from trainables.evaluation.portable.actor import Actor
from trainables.networks.bodies import BODIES
from tuner import load_policy

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
onnxruntime = pytest.importorskip("onnxruntime")

VECTOR, PICTURE = Box(-3, 9, (4,)), Box(0, 255, (8, 9, 3), np.uint8)
SEEN = {
    "vector": VECTOR,
    "doubles": Box(-3, 3, (2, 2), np.float64),
    "state": Discrete(9, start=5),
    "picture": PICTURE,
    "dict": Dict(action=MultiDiscrete([3, 2], start=[-1, 7]), on=MultiBinary(2), place=VECTOR),
    "camera": Dict(camera=PICTURE, place=VECTOR),
    "tuple": Tuple([Discrete(4), VECTOR]),
}
TAKEN = {
    "one": Discrete(5, start=-1),
    "dials": MultiDiscrete([3, 4], start=[-1, 7]),
    "switches": MultiBinary(3),
    "forces": Box(np.array([2, -3], np.float32), np.array([10, -1], np.float32)),
}
# Untrained networks choose by the observation only if their biases are small.
SMALL = {"net_arch": [8, 8], "batch_size": 4, "learning_starts": 16, "ortho_init": True}
PICTURES = {"features_dim": 8, "conv_layers": [[4, 3, 2]], "center_pixels": True}
MEMORY = {"recurrent": {"length": 3, "width": 8}}


class Static(gym.Env):
    """Shows noise."""

    def __init__(self, seen, taken):
        self.observation_space, self.action_space = SEEN[seen], TAKEN[taken]

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed or 0)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 1.0, False, False, {}


def static(seen, taken, **keys):
    return {"id": f"{__name__}:Static", "kwargs": {"seen": seen, "taken": taken}} | keys


@pytest.fixture
def train(cli, write):
    def train(algorithm, env, params=(), **keys):
        study = {"algorithm": algorithm, "env": env, "steps": 24, "params": SMALL | dict(params)}
        study |= {"objective": "eval_return", "eval": {"episodes": 1, "max_steps": 1, "every": 24}}
        write(json.dumps(study | {"compile": False} | keys))
        assert cli("train", "study.yaml", "--out", "out").status == 0

    return train


def inputs_of(observation):
    if isinstance(observation, tuple):
        return {f"observation.{place}": part for place, part in enumerate(observation)}
    return observation if isinstance(observation, dict) else {"observation": observation}


def assert_acts_alike(policy):
    session, space = onnxruntime.InferenceSession("policy.onnx"), policy.spaces[0]
    last = session.get_inputs()[-1]
    kind = np.uint8 if "uint8" in last.type else np.float32
    memory = {"memory": np.zeros((1, *last.shape[1:]), kind)} if last.name == "memory" else {}
    space.seed(1)
    taken = set()
    for _ in range(30):
        observation = space.sample()
        given = {name: np.asarray(part)[None] for name, part in inputs_of(observation).items()}
        (action,), *kept = session.run(None, given | memory)
        memory = dict(zip(memory, kept, strict=True))
        np.testing.assert_allclose(action, policy(observation), atol=1e-4)
        taken.add(action.tobytes())
    assert len(taken) > 1


@pytest.mark.parametrize(
    ("algorithm", "env", "params"),
    [
        ("dqn", static("vector", "one"), {"dueling": True, "noisy": True, "layer_norm": True}),
        ("dqn", static("state", "dials"), {"dueling": True, "activation_fn": "gelu"}),
        ("dqn", static("tuple", "switches"), {"activation_fn": "silu"}),
        ("dqn", static("vector", "forces", action_table=[[2, -3], [5, -2], [9, -1]]), {}),
        ("dqn", static("picture", "one", frame_stack=2), PICTURES),
        ("dqn", static("vector", "one"), MEMORY | {"normalize_observations": True}),
        ("dqn", static("picture", "dials"), MEMORY | PICTURES),
        ("sac", static("doubles", "forces"), {"normalize_observations": True}),
        ("sac", static("camera", "forces"), PICTURES),
        ("ddpg", static("dict", "forces"), {"network": {"dropout": 0.5}}),
        *(("td3", static("vector", "forces"), {"network": body}) for body in BODIES),
    ],
)
def test_the_model_acts_as_the_policy_does(cli, train, algorithm, env, params):
    train(algorithm, env, params)
    made = cli("export", "out", "-o", "policy.onnx", "--json").json
    assert {port["shape"][0] for port in made["inputs"] + made["outputs"]} == {"batch"}
    assert all(type(n) is int for port in made["outputs"] for n in port["shape"][1:])
    assert_acts_alike(load_policy("out"))


def test_a_seed_is_picked_and_an_earlier_model_is_replaced(cli, train):
    train("sac", static("vector", "forces"), seeds=2)
    assert cli("export", "out", "-o", "policy.onnx").status == 0
    again = cli("export", "out", "--format", "onnx", "--seed", 1, "-o", "policy.onnx")
    assert "seed 1, to policy.onnx" in again.err
    assert Path("policy.onnx.1.bak").exists()
    assert_acts_alike(load_policy("out", seed=1))
    assert b".py" not in Path("policy.onnx").read_bytes()  # no paths from the trace


def test_a_model_that_acts_otherwise_is_not_written(cli, train, monkeypatch):
    train("dqn", static("vector", "one"))
    chosen = Actor._discrete_action
    monkeypatch.setattr(Actor, "_discrete_action", lambda self, outputs: chosen(self, -outputs))
    refused = cli("export", "out", "-o", "policy.onnx")
    assert (refused.status, Path("policy.onnx").exists()) == (1, False)
    assert "it takes the action" in refused.err


def test_what_cannot_be_a_model_is_refused_with_the_mend(cli, train, monkeypatch):
    train("dqn", "toys:Riddle", PICTURES)
    for options, words in [
        (["-o", "policy.onnx"], "'senses.0' is a Text"),
        (["--format", "onnx"], "as in -o policy.onnx"),
        (["--seed", 0], "picks the weights for --format onnx"),
    ]:
        refused = cli("export", "out", *options)
        assert (refused.status, words in refused.err) == (2, True), refused.err
    monkeypatch.setattr("tuner.app.export.find_spec", lambda name: None)
    assert "[onnx]" in cli("export", "out", "-o", "policy.onnx").err
