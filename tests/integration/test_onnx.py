"""`export --format onnx`: the model, in ONNX Runtime, acts as its policy does."""

import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from building import ON_CPU, trained
from samplers import sampler
from trainables.config import TrainingConfig
from trainables.evaluation.portable.actor import Actor
from trainables.networks.bodies import BODIES
from trainables.policy import Policy
from trainables.training.build import Training
from trained_once import train_once
from tuner import load_policy
from tuner.exchange.onnx import verified_model

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
onnxruntime = pytest.importorskip("onnxruntime")


# Untrained networks choose by the observation only if their biases are small.
SMALL = {"net_arch": [8, 8], "batch_size": 4, "learning_starts": 16, "ortho_init": True}
PICTURES = {"features_dim": 8, "conv_layers": [[4, 3, 2]], "center_pixels": True}
MEMORY = {"recurrent": {"length": 3, "width": 8}}
BRIEF = {"objective": "eval_return", "eval": {"episodes": 1, "max_steps": 1, "every": 24}}


def train(cli, algorithm, env, params=(), **keys):
    study = {"algorithm": algorithm, "env": env, "steps": 24, "params": SMALL | dict(params)}
    train_once(cli, study | BRIEF | {"compile": False} | keys)


def inputs_of(observation):
    if isinstance(observation, tuple):
        return {f"observation.{place}": part for place, part in enumerate(observation)}
    return observation if isinstance(observation, dict) else {"observation": observation}


def assert_acts_alike(policy, model="policy.onnx"):
    session, space = onnxruntime.InferenceSession(model), policy.spaces[0]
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
        ("dqn", sampler("vector", "one"), {"dueling": True, "noisy": True, "layer_norm": True}),
        ("dqn", sampler("state", "dials"), {"dueling": True, "activation_fn": "gelu"}),
        ("dqn", sampler("tuple", "switches"), {"activation_fn": "silu"}),
        ("dqn", sampler("vector", "forces", action_table=[[2, -3], [5, -2], [9, -1]]), {}),
        ("dqn", sampler("picture", "one", frame_stack=2), PICTURES),
        ("dqn", sampler("vector", "one"), MEMORY | {"normalize_observations": True}),
        ("dqn", sampler("picture", "dials"), MEMORY | PICTURES),
        ("sac", sampler("doubles", "forces"), {"normalize_observations": True}),
        ("sac", sampler("camera", "forces"), PICTURES),
        ("ddpg", sampler("dict", "forces"), {"network": {"dropout": 0.5}}),
        *(("td3", sampler("vector", "forces"), {"network": body}) for body in BODIES),
    ],
)
def test_the_model_acts_as_the_policy_does(algorithm, env, params):
    run = trained(algorithm, env, 24, SMALL | params, compile=False, **BRIEF)
    assert_exports(run)


@pytest.mark.parametrize(
    ("env", "params"),
    [
        (sampler("picture", "dials"), PICTURES),
        (sampler("vector", "forces"), {"normalize_observations": True}),
        (sampler("vector", "forces"), {"rescale_actions": False, "output_init": 3}),
    ],
)
def test_ppos_does_too(env, params):
    params = {"net_arch": [8], "n_steps": 8, "batch_size": 4, "n_epochs": 1} | params
    settings = {"algorithm": "ppo", "env": env, "steps": 24, "params": params} | BRIEF | ON_CPU
    (run := Training(TrainingConfig.model_validate(settings))).advance()
    assert_exports(run)


def assert_exports(run):
    policy = Policy(run.config, {name: one.numpy() for name, one in run.tensors().items()})
    record = SimpleNamespace(folder="out", study={"name": "study"}, playing_dir=".")
    model, checked = verified_model(record, 0, policy)
    assert {port.shape[0] for port in checked.inputs + checked.outputs} == {"batch"}
    assert all(type(n) is int for port in checked.outputs for n in port.shape[1:])
    policy.reset()
    assert_acts_alike(policy, model)


def test_a_seed_is_picked_and_an_earlier_model_is_replaced(cli):
    train(cli, "dqn", sampler("vector", "one"), seeds=2)
    made = cli("export", "out", "-o", "policy.onnx", "--json").json
    assert made["inputs"] == [{"name": "observation", "type": "float32", "shape": ["batch", 4]}]
    again = cli("export", "out", "--format", "onnx", "--seed", 1, "-o", "policy.onnx")
    assert "seed 1, to policy.onnx" in again.err
    assert Path("policy.onnx.1.bak").exists()
    assert_acts_alike(load_policy("out", seed=1))
    assert b".py" not in Path("policy.onnx").read_bytes()  # no paths from the trace


def test_a_model_that_acts_differently_is_not_written(cli, monkeypatch):
    train(cli, "dqn", sampler("vector", "one"), seeds=2)
    chosen = Actor._discrete_action
    monkeypatch.setattr(Actor, "_discrete_action", lambda self, outputs: chosen(self, -outputs))
    refused = cli("export", "out", "-o", "policy.onnx")
    assert (refused.status, Path("policy.onnx").exists()) == (1, False)
    assert "it takes the action" in refused.err


def test_what_cannot_be_a_model_is_refused_with_a_fix(cli, monkeypatch):
    train(cli, "dqn", "toys:Riddle", PICTURES)
    for options, words in [
        (["-o", "policy.onnx"], "'senses.0' is a Text"),
        (["--format", "onnx"], "as in -o policy.onnx"),
        (["--seed", 0], "picks the weights for --format onnx"),
    ]:
        refused = cli("export", "out", *options)
        assert (refused.status, words in refused.err) == (2, True), refused.err
    monkeypatch.setattr("tuner.app.export.find_spec", lambda name: None)
    assert "[onnx]" in cli("export", "out", "-o", "policy.onnx").err
