"""DQN and PPO take only allowed actions. The environments here raise on any other."""

import json
from contextlib import closing

import numpy as np
import pytest
import torch

from building import ON_CPU, learner, needs_compiler
from disturbing import disturbed, undisturbed
from trainables.common.data import MaskedBatch
from trainables.config import TrainingConfig
from trainables.envs.single import make_env
from trainables.training.build import Training
from trained_once import train_once
from tuner import load_policy

PARAMS = {
    "dqn": {"learning_starts": 20, "train_freq": 4, "exploration_final_eps": 0.3, "n_steps": 2},
    "ppo": {"n_steps": 12, "n_epochs": 1, "ent_coef": 0.1},
}
STRICT = {"id": "masked:Strict"}
ENVS = {
    "copies": STRICT | {"n_envs": 2},
    "dimensions": STRICT | {"kwargs": {"sizes": [3, 4, 4], "terminates": False}},
    "a table": STRICT | {"action_table": [7, 6, 5, 4, 3, 2, 1, 0]},
    "skipping": STRICT | {"frame_skip": 3},
    "agents": {"id": "masked:Table", "team": "us", "frame_skip": 2},
    **{
        mode: {"id": "masked:vector", "kwargs": {"mode": mode}, "n_envs": 3}
        for mode in ("NextStep", "SameStep", "Disabled")
    },
}


def study(algorithm, env, params=None, **keys):
    params = {"net_arch": [8], "batch_size": 8} | PARAMS[algorithm] | (params or {})
    evaluation = {"episodes": 2, "epsilon": 0.3}
    settings = {"algorithm": algorithm, "env": env, "steps": 72, "params": params}
    return settings | ON_CPU | {"eval": evaluation, "compile": False} | keys


def config(*arguments, **keys):
    return TrainingConfig.model_validate(study(*arguments, **keys))


@pytest.mark.parametrize("algorithm", PARAMS)
@pytest.mark.parametrize("kind", ENVS)
def test_training_resuming_and_evaluating_obey_the_mask(algorithm, kind, tmp_path, ticking):
    settings = config(algorithm, ENVS[kind], seeds=2)
    outcome, restarted = disturbed(settings, tmp_path, 41)
    assert bool(restarted) == ("vector" in ENVS[kind]["id"])
    assert restarted or outcome == undisturbed(settings)


@needs_compiler
@pytest.mark.parametrize(("algorithm", "params"), [("dqn", {"double": True}), ("ppo", {})])
def test_compiled_and_in_other_processes_it_learns_the_same(algorithm, params):
    env, weights = ENVS["dimensions"] | {"n_envs": 2}, []
    for compile in (False, True):
        given = env | {"processes": 2 * compile}
        with closing(Training(config(algorithm, given, params, compile=compile))) as run:
            while run.steps < 60:
                run.advance()
            weights.append(run.tensors())
        assert run.accelerator.compiling == compile
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)


def test_false_switches_it_off():
    with pytest.raises(AssertionError, match="forbidden"):
        undisturbed(config("dqn", STRICT | {"action_mask": False}))


@pytest.mark.parametrize("double", [False, True])
def test_dqns_target_is_the_best_allowed_value(double):
    model = learner("dqn", shape=(1,), net_arch=[], batch_size=1, double=double, loss="squared")
    for name in ("q", "q_target"):
        model.state[name][0] = torch.tensor([0.0, 0, 1, 5])
    seen, one = np.zeros((1, 1, 1), np.float32), np.ones((1, 1), np.float32)
    mask = np.array([[[True, False]]])
    model.learn(MaskedBatch(seen, np.array([[0]]), 2 * one, one, seen, one, mask), 0)
    assert model.errors().item() == 2


def test_a_time_limit_bootstraps_by_the_final_mask_and_not_the_next_episodes():
    run = Training(config("dqn", STRICT | {"kwargs": {"terminates": False}}))
    env, given = run.loop.envs.first(), []
    step = env.step
    env.step = lambda action: (step(action), given.append(env.masks[0] == 1))[0]
    for _ in range(18):
        run.loop.step()
    assert np.array_equal(run.storages[0].successor_masks(np.arange(18)), given)


def test_ppos_entropy_is_over_the_allowed_actions():
    report = Training(config("ppo", STRICT, steps=240)).advance()
    assert report.metrics["policy_entropy"] == pytest.approx(np.log(2), abs=0.01)


def test_random_action_weights_count_where_they_leave_an_action():
    model = learner("dqn", branches=(3,), random_action_weights=[0, 0, 1])
    masks = np.array([[[1, 1, 0]] * 50 + [[1, 0, 1]] * 50], bool)
    taken = model.random_actions(100, None, masks).reshape(2, 50)
    assert [set(half) for half in taken] == [{0, 1}, {2}]


def test_the_evaluated_environment_follows_the_switch_of_the_trained_one():
    env = STRICT | {"frame_skip": 9, "action_mask": False}
    settings = config("dqn", env, eval_env=STRICT | {"frame_skip": 9})
    played = make_env(settings.evaluated_env)
    allowed = played.reset(seed=0)[1]["action_mask"].argmax() - 1
    with pytest.raises(AssertionError, match="forbidden"):
        played.step(allowed)


@pytest.mark.parametrize("kind", ["a table", "SameStep"])
def test_a_trained_policy_takes_a_mask_wherever_it_plays(cli, kind):
    train_once(cli, study("dqn", ENVS[kind], {"dueling": True}))
    policy, mask = load_policy("out"), np.zeros(9)
    for allowed in (2, 7):
        mask[:], mask[allowed] = 0, 1
        assert policy(np.zeros(2), action_mask=mask) == allowed - 1
    assert cli("eval", "out", "--episodes", 4).status == 0
    exported = cli("export", "out", "-o", "policy.onnx", "--json").json
    assert exported["inputs"][-1] == {"name": "action_mask", "type": "bool", "shape": ["batch", 9]}


def test_zoos_export_says_that_masks_are_lost(cli):
    train_once(cli, study("ppo", ENVS["dimensions"]))
    assert "env.action_mask" in cli("export", "out", "--format", "sb3").out


def test_a_dataset_keeps_its_masks(cli):
    train_once(cli, study("dqn", STRICT))
    assert cli("collect", "out", "-o", "data.npz", "--steps", 30, "--epsilon", 0.5).status == 0
    masks = np.load("data.npz")["next_action_masks"]
    storage = Training(config("dqn", STRICT, prefill="data.npz")).storages[0]
    assert np.array_equal(storage.successor_masks(np.arange(30)), masks)
    assert set(masks.sum(1)) == {2, 9}


@pytest.mark.parametrize(
    ("env", "keys", "said"),
    [
        (
            STRICT | {"kwargs": {"fault": "missing"}},
            {},
            "in step 2: info['action_mask'] is missing",
        ),
        (STRICT | {"kwargs": {"fault": "empty"}}, {}, "allows no action"),
        (STRICT | {"kwargs": {"fault": "short"}}, {}, "for each of 9 actions"),
        (STRICT | {"kwargs": {"fault": "indices"}}, {}, "must have a 0 or 1"),
        ({"id": "CartPole-v1", "action_mask": True}, {}, "at its first reset"),
        ({"id": "Pendulum-v1", "action_mask": True}, {}, "needs discrete actions"),
        (STRICT, {"eval_env": STRICT | {"action_mask": False}}, "follows that of env"),
    ],
)
def test_a_mask_that_cannot_be_used_is_refused(cli, write, env, keys, said):
    outcome = cli("check", write(json.dumps(study("ppo", env, **keys))))
    assert (outcome.status, said in outcome.err) == (2, True), outcome.err


def test_checks_and_score_ranges_obey_the_mask_too(cli, write):
    outcome = cli("check", write(json.dumps(study("ppo", [STRICT, ENVS["dimensions"]]))))
    assert (outcome.status, "forbidden" in outcome.err + outcome.out) == (0, False), outcome.err
