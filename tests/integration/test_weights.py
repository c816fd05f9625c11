"""Weights and data that pass between trainings: saving, starting from them, and prefill."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from building import ON_CPU, toy, training
from disturbing import disturbed, undisturbed
from paths import DATA
from trainables.config import TrainingConfig
from tuner import load_policy

SMALL = {"net_arch": [16, 12], "batch_size": 16, "train_freq": 1, "learning_rate": 0.01}
IDLE = {"learning_starts": 999}
HOME = Path("out/trials/0000")
FILE = str(HOME / "weights.safetensors")
RISING = toy("Constant", length=1) | {"schedules": {"reward": {"start": 0, "end": 100.5}}}


@pytest.fixture
def train(cli, write):
    def train(env, out="out", params=(), algorithm="dqn", steps=300, **keys):
        study = {"algorithm": algorithm, "env": env, "steps": steps, "params": SMALL | dict(params)}
        write(json.dumps(study | {"compile": False, "objective": "last_10_average_returns"} | keys))
        return cli("train", "study.yaml", "--out", out, "--json")

    return train


def pieces(run, name, network):
    rows = run.learner.state[name][0].view(-1, network.size)
    return rows[-1].split_with_sizes(network.sizes)


def test_a_training_starts_where_another_ended_and_its_export_finds_the_weights(
    cli, train, monkeypatch
):
    scaled = {"normalize_observations": True}
    train("toys:Match", params=scaled)
    runs = train("toys:Match", "on", scaled | IDLE, steps=5, seeds=2, start_from="out").json["runs"]
    assert [run["eval_return"] for run in runs] == [1, 1]
    before, after = (load_file(f"{out}/trials/0000/weights.safetensors") for out in ("out", "on"))
    assert after["q"].equal(before["q"].repeat(2, 1))
    torch.testing.assert_close(
        after["observation_mean"][:1], before["observation_mean"], atol=1e-3, rtol=0
    )
    monkeypatch.chdir("on")
    assert cli("train", "best.yaml", "--json").json["runs"] == runs


@pytest.mark.parametrize(
    ("first", "then", "env", "name", "network"),
    [
        ("dqn", "dqn", "Acrobot-v1", "q", "network"),
        ("td3", "sac", "toys:Lopsided", "critic", "critic"),
    ],
)
def test_hidden_layers_carry_over_to_other_dimensions(train, first, then, env, name, network):
    source = "CartPole-v1" if first == "dqn" else "MountainCarContinuous-v0"
    train(source, algorithm=first, steps=1, seed=5, eval={"episodes": 1, "max_steps": 1})
    params = {"net_arch": [16, 12]}
    old, fresh = training(first, source, 9, params, seed=5), training(then, env, 9, params)
    new = training(then, env, 9, params, start_from=FILE)
    theirs, ours, blank = (
        pieces(one, name, getattr(one.learner, network)) for one in (old, new, fresh)
    )
    assert [ours[i].equal(theirs[i]) for i in (2, 3)] == [True, True]
    assert ours[0].equal(blank[0]) or len(ours[0]) == len(theirs[0])
    assert new.learner.state[f"{name}_target"].equal(new.learner.state[name])


def test_an_older_folders_weights_can_be_started_from(cli):
    folder = DATA / "format_2"
    best = cli("show", folder, "best", "--json").json
    sets = [f"start_from={folder}", "steps=1", "seeds=1"]
    cli("train", folder / "best.yaml", "--out", "out", *(f"--set={one}" for one in sets))
    new, old = load_file(FILE), load_file(best["weights"])
    assert all(new[name].equal(old[name][:1]) for name in old)


def test_weights_are_saved_at_intervals_and_marks(cli, train):
    train(RISING, steps=200, save_weights={"every": 75, "marks": [30, 50.5, 1000]})
    names = sorted(path.stem for path in HOME.glob("weights-*"))
    assert names == [f"weights-{n}" for n in ("score-30", "score-50.5", "step-150", "step-75")]
    train(RISING, "again", steps=200, target_score=50.5)
    at_mark = load_file(HOME / "weights-score-50.5.safetensors")["q"]
    assert at_mark.equal(load_file("again/trials/0000/weights.safetensors")["q"])
    assert load_policy("out", saved="score-50.5").learner.state["q"].equal(at_mark)
    assert "It has score-30, score-50.5, step-150" in cli("eval", "out", "--saved", "x").err


@pytest.mark.parametrize("params", [{}, {"train_freq": [1, "episode"]}])
def test_a_training_stops_at_its_target_and_is_evaluated(cli, train, params):
    told = train(RISING, params=params, steps=200, seeds=2, target_score=30).json
    assert (told["state"], told["steps"]) == ("completed", 70)
    assert [run["eval_return"] for run in told["runs"]] == [100.5] * 2
    shown = cli("show", "out", 0, "--json").json
    assert (shown["metrics"]["eval_return"], "target" in shown["reason"]) == (100.5, True)


def test_a_few_lucky_episodes_pass_neither_a_target_nor_a_mark(train):
    keys = {"target_score": 1, "save_weights": {"marks": [1]}}
    assert train(toy("Constant", length=20), steps=100, **keys).json["steps"] == 100
    assert not list(HOME.glob("weights-*"))
    assert train(toy("Constant", length=20), "longer", steps=400, **keys).json["steps"] == 200


def test_prefilled_rewards_are_clipped_as_the_others_are():
    clip = {"id": "ClipReward", "kwargs": {"min_reward": -1, "max_reward": 1}}
    env = toy("Constant", reward=100.0) | {"wrappers": [clip]}
    run = training("dqn", env, 9, prefill={"expert": "builtins:bool", "steps": 20})
    run.advance()
    assert set(run.loop.replay.sample(200, 0.0)[1].reward.ravel()) == {1}


@pytest.mark.parametrize("source", ["data.npz", "out", {"expert": "toys:match_expert"}])
def test_prefill_teaches_what_one_step_could_not(cli, train, source):
    train("toys:Match")
    cli("collect", "out", "-o", "data.npz", "--steps", 200, "--epsilon", 0.5)
    prefill = source if source == "data.npz" else {"expert": "out", "steps": 200, "epsilon": 0.5}
    prefill = prefill | source if isinstance(source, dict) else prefill
    params = {"learning_starts": 0, "gradient_steps": 150}
    told = train("toys:Match", "taught", params, steps=1, seeds=2, prefill=prefill).json
    assert [(run["eval_return"], len(run["episode_returns"])) for run in told["runs"]] == [
        (1, 1)
    ] * 2
    alone = train("toys:Match", "alone", params, steps=1, seeds=2).json
    assert all(run["eval_return"] < 1 for run in alone["runs"])


@pytest.mark.parametrize(
    ("algorithm", "env"),
    [
        ("dqn", toy("Lamp", length=5) | {"frame_stack": 2}),
        ("td3", {"id": "Pendulum-v1", "kwargs": {"max_episode_steps": 5}}),
        ("dqn", {"id": "Pendulum-v1", "action_table": [-2, 0, 2]}),
    ],
)
def test_replay_holds_the_dataset_as_it_was_collected(cli, train, algorithm, env):
    train(env, algorithm=algorithm, steps=1, eval={"episodes": 1, "max_steps": 5})
    cli("collect", "out", "-o", "data.npz", "--steps", 21, "--epsilon", 1)
    data, params = np.load("data.npz"), IDLE | {"gamma": 0.5}
    run = training(algorithm, env | {"n_envs": 2}, 4, params, prefill="data.npz")
    run.advance()
    replay, positions = run.loop.replay, np.arange(20).reshape(10, 2).T.reshape(1, 20)
    batch = replay.reader.transitions(replay.storage, positions, None)
    np.testing.assert_array_equal(batch.observation[0], data["observations"][:20])
    np.testing.assert_array_equal(batch.successor[0], data["next_observations"][:20])
    np.testing.assert_allclose(batch.reward[0], data["rewards"][:20], rtol=1e-6)
    taken = [load_policy("out", trial=0).interface.actions.decode(one) for one in batch.action[0]]
    np.testing.assert_allclose(taken, data["actions"][:20], atol=1e-6)


def test_prefill_and_starting_weights_survive_a_resume(train, tmp_path, ticking):
    env = {"id": "crowds:Hunt", "team": "wolf"}
    train(env, steps=6)
    study = {"algorithm": "dqn", "env": env, "steps": 60, "seeds": 2, "start_from": FILE}
    study |= {"prefill": {"expert": FILE, "steps": 40}, "eval": {"episodes": 1}}
    params = SMALL | {"learning_starts": 5, "buffer_size": 90, "replay": "rank", "n_steps": 2}
    config = TrainingConfig.model_validate(study | ON_CPU | {"params": params})
    assert disturbed(config, tmp_path, ticks=29) == (undisturbed(config), 0)


def test_a_policy_plays_when_what_it_started_from_is_gone(cli, train):
    train("toys:Match", steps=1)
    train("toys:Match", "on", steps=1, start_from="out", prefill={"expert": "out", "steps": 5})
    shutil.rmtree("out")
    assert cli("eval", "on").status == 0


def test_what_does_not_fit_is_refused(cli, train):
    train("toys:Match", steps=1)
    cli("collect", "out", "-o", "data.npz", "--steps", 5)
    np.savez("few.npz", observations=np.zeros(3))
    for keys, words in [
        ({"start_from": "nowhere"}, "there is no nowhere"),
        ({"start_from": "data.npz"}, "holds no weights from a study"),
        ({"start_from": "out", "params": {"net_arch": [5]}}, "no layer of these weights fits"),
        ({"prefill": "data.npz"}, "observations are (3,), and not (4,)"),
        ({"prefill": {"dataset": "study.yaml"}}, "no NumPy archive"),
        ({"prefill": {"dataset": "few.npz"}}, "lacks the arrays actions"),
        ({"prefill": "out"}, "cannot play this environment"),
        ({"prefill": "toys:match_expert"}, "it could not play"),
        ({"prefill": {"steps": 5}}, "either a dataset or an expert"),
    ]:
        outcome = train("CartPole-v1", "new", **keys)
        assert (outcome.status, words in outcome.err) == (2, True), (keys, outcome.err)
        assert not Path("new").exists()
