"""`params.features_extractor_class`."""

import json
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load
from torch.testing import assert_close

import extractors
from building import ON_CPU, needs_compiler
from disturbing import disturbed, undisturbed
from samplers import PICTURE, sampler
from trainables.common import isolation
from trainables.config import TrainingConfig
from trainables.policy import Policy
from trainables.training.build import Training
from trainables.training.probe import probe
from trained_once import train_once
from tuner import load_policy

OFF_POLICY = {"learning_starts": 20, "train_freq": 4}
SWING = {"id": "Pendulum-v1", "kwargs": {"max_episode_steps": 13}}


def study(algorithm, name, env=None, params=None, **keys):
    own = {"n_steps": 16, "n_epochs": 1} if algorithm == "ppo" else OFF_POLICY
    small = {"net_arch": [8], "batch_size": 8, "learning_rate": 0.003, "adam_eps": 1e-4}
    name = name if ":" in name else f"extractors:{name}"
    params = small | own | {"features_extractor_class": name} | (params or {})
    env = env or ("CartPole-v1" if algorithm == "dqn" else SWING)
    settings = {"algorithm": algorithm, "env": env, "steps": 48, "params": params}
    return settings | ON_CPU | {"eval": {"episodes": 1, "max_steps": 5}, "compile": False} | keys


def config(*arguments, **keys):
    return TrainingConfig.model_validate(study(*arguments, **keys))


def trained(*arguments, **keys):
    run = Training(config(*arguments, **keys))
    run.start = run.learner.state[run.learner.networks[0]].clone()
    while not run.done:
        run.advance()
    return run


@pytest.mark.parametrize(
    ("algorithm", "name"),
    [("dqn", "Regularised"), ("td3", "Plain"), ("sac", "Regularised"), ("ppo", "Averaging")],
)
def test_it_resumes_exactly_and_a_seed_trains_as_if_alone(algorithm, name, tmp_path, ticking):
    settings = config(algorithm, name, "toys:Lopsided" if algorithm == "sac" else None, seeds=2)
    _, file = plain = undisturbed(settings)
    assert disturbed(settings, tmp_path, 37) == (plain, 0)
    alone = load(undisturbed(settings.model_copy(update={"seed": 1, "seeds": 1}))[1])
    assert_close({key: rows[1:] for key, rows in load(file).items()}, alone, rtol=0, atol=1e-3)


@needs_compiler
@pytest.mark.parametrize(
    ("algorithm", "name", "env", "notice"),
    [
        ("sac", "Plain", None, None),
        ("ppo", "Padded", "toys:MatchPicture", None),
        ("dqn", "Attending", None, None),
        ("dqn", "Regularised", None, "draws random numbers"),
        ("ppo", "Averaging", None, "changes its own state"),
        ("dqn", "ThroughNumpy", None, "gives other results"),
        ("dqn", "Branching", None, "reads a tensor's value"),
    ],
)
def test_it_is_compiled_only_where_that_changes_nothing(algorithm, name, env, notice):
    eager, compiled = (trained(algorithm, name, env, compile=on) for on in (False, True))
    assert [notice in one for one in compiled.accelerator.notices] == [True] * bool(notice)
    assert_close(compiled.tensors(), eager.tensors(), rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "size", "moves"), [("Frozen", 30, False), ("Regularised", 54, True)]
)
def test_its_weights_and_statistics_move_unless_they_are_frozen(name, size, moves):
    run = trained("dqn", name, params={"weight_decay": 0.1}, seeds=2)
    assert set((run.learner.state["q"] != run.start)[:, :size].flatten().tolist()) == {moves}
    assert not run.start[0, :24].equal(run.start[1, :24])


@pytest.mark.parametrize("kind", ["doubles", "state", "picture", "camera", "screen in a tuple"])
def test_it_sees_observations_with_their_structure(kind):
    run = Training(config("dqn", "Showing", sampler(kind, "plain")))
    policy = Policy(run.config, {key: one.numpy() for key, one in run.tensors().items()})
    policy(given := policy.spaces[0].sample())
    wanted = {
        "doubles": lambda: given,
        "state": lambda: np.eye(9)[given - 5],
        "picture": lambda: given.transpose(2, 0, 1) / 255,
        "camera": lambda: given | {"camera": given["camera"].transpose(2, 0, 1) / 255},
        "screen in a tuple": lambda: (given[0].transpose(2, 0, 1) / 255, given[1]),
    }[kind]()
    batched = torch.utils._pytree.tree_map(lambda x: torch.tensor(x[None]).float(), wanted)
    assert_close(extractors.Showing.seen, batched)
    if kind == "camera":
        assert extractors.Showing.space["camera"].shape == (3, *PICTURE.shape[:2])


@pytest.mark.parametrize(("name", "env"), [("Regularised", None), ("Padded", "toys:MatchPicture")])
def test_its_policy_is_pickled_exported_and_started_from(cli, write, name, env):
    train_once(cli, settings := study("dqn", name, env))
    policy = load_policy("out")
    assert_close(pickle.loads(pickle.dumps(policy)).learner.weights(), policy.learner.weights())
    assert cli("export", "out", "-o", "policy.onnx").status == 0
    weights = str(next(Path("out").glob("*/*/weights.safetensors")))
    started = Training(config("dqn", name, env, start_from=weights, seed=5))
    assert started.learner.state["q"].equal(policy.learner.state["q"])
    other = settings | {"start_from": weights, "params": {}, "steps": 1000}
    assert f"of the extractor extractors:{name}" in cli("check", write(json.dumps(other))).err


def test_an_export_that_works_on_one_batch_size_only_is_refused(cli):
    train_once(cli, study("dqn", "Counting"))
    refused = cli("export", "out", "-o", "policy.onnx")
    assert (refused.status, "write x.shape[0]" in refused.err) == (1, True), refused.err


def test_it_is_stored_with_the_study_and_a_stranger_is_asked_first(
    cli, write, monkeypatch, tmp_path
):
    write("from extractors import Plain as Mine", "my_net.py")
    write(json.dumps(study("dqn", "my_net:Mine")))
    first = cli("train", "study.yaml", "--out", "out", "--json")
    assert first.status == 0, first.err
    before = cli("eval", "out", "--json").json["eval_return"]
    write("raise RuntimeError('edited')", "my_net.py")
    monkeypatch.delitem(sys.modules, "my_net")
    played = cli("eval", "out", "--json")
    assert (played.json["eval_return"], "stored copy of my_net.py" in played.err) == (before, True)

    shutil.copytree("out", "theirs")
    shutil.copy(next(Path("out").glob("*/*/weights.safetensors")), "expert.safetensors")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another-user"))
    write("{algorithm: dqn, env: CartPole-v1, steps: 999, prefill: expert.safetensors}")
    for refused in (cli("eval", "theirs"), cli("check", "study.yaml")):
        assert (refused.status, "--trust" in refused.err) == (2, True), refused.err


def test_a_driver_estimates_its_size_without_importing_it(write, monkeypatch, tmp_path):
    write("from extractors import Plain as Mine", "far_net.py")
    monkeypatch.syspath_prepend(tmp_path)
    with isolation.isolating():
        probed = probe(config("dqn", "far_net:Mine", params={"net_arch": []}))
    assert (probed.weights_bytes, "far_net" in sys.modules) == (4 * (5 * 6 + 7 * 2), False)


@pytest.mark.parametrize(
    ("params", "said"),
    [
        ({"features_extractor_class": "Plain"}, "must be module:attribute"),
        ({"features_extractor_class": "extractors:Plane"}, "Did you mean 'Plain'"),
        ({"features_extractor_class": "extractors:Unflattened"}, "[3, 1, 6] for 3 observations"),
        ({"features_extractor_class": "extractors:no_module"}, "must make a torch.nn.Module"),
        ({"features_extractor_kwargs": {"widht": 3}}, "unexpected keyword argument 'widht'"),
    ],
)
def test_one_that_cannot_work_is_refused(cli, write, params, said):
    outcome = cli("check", write(json.dumps(study("dqn", "Plain", params=params))))
    assert (outcome.status, said in outcome.err) == (2, True), outcome.err
    assert ": params.features_extractor_class: " in outcome.err


def test_a_grid_that_it_reads_is_not_said_to_be_flattened(cli, write):
    for name, warned in ((None, True), ("extractors:Plain", False)):
        settings = study("dqn", "Plain", "extractors:Board", {"features_extractor_class": name})
        assert ("is flattened" in cli("check", write(json.dumps(settings))).err) == warned
