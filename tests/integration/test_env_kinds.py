"""Each kind of environment trains, and is evaluated correctly, with no option set."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from building import ON_CPU, trained
from stepping import env
from trainables.envs import make_envs
from trainables.evaluation import playing
from tuner import load_policy

WOLVES = {"id": "crowds:Hunt", "team": "wolf"}
BEST_WOLF_RETURN = (2 + 4 + 5) / 3
QUICK = {"net_arch": [16], "learning_rate": 0.01, "learning_starts": 20, "train_freq": 1}
QUICK |= {"target_update_interval": 20, "gamma": 0.5}


@pytest.fixture
def train(cli, write):
    def train(given, steps=30, out="out", **keys):
        study = {"algorithm": "dqn", "env": given, "steps": steps, "params": QUICK}
        write(json.dumps(study | ON_CPU | {"compile": False} | keys))
        return cli("train", "study.yaml", "--out", out, "--json").json["runs"][0]

    return train


@pytest.fixture
def score(cli, train):
    """Trains, and returns the `eval_return` once `eval` has repeated it."""

    def score(*arguments, **keys):
        result = train(*arguments, **keys)["eval_return"]
        assert cli("eval", "out", "--json").json["eval_return"] == pytest.approx(result)
        return result

    return score


def test_each_team_learns_one_policy_and_the_two_play_each_other(cli, train):
    run = train(WOLVES, 300, "wolves")
    assert len(run["episode_returns"]) == 50
    assert run["eval_return"] == pytest.approx(BEST_WOLF_RETURN)
    policy = load_policy("wolves")
    observations, _ = policy.make_env().reset(seed=0)
    assert all(policy(shown, agent) == shown[0] for agent, shown in observations.items())

    assert train(WOLVES | {"team": "sheep"}, 150, "sheep")["eval_return"] == 24
    played = cli("eval", "wolves", "--against", "sheep", "--episodes", 3, "--json").json
    assert played["eval_return"] == pytest.approx(BEST_WOLF_RETURN)
    assert (played["against"]["episode_returns"], played["against"]["losses"]) == ([24] * 3, 3)
    assert "cannot play sheep_0" in cli("eval", "wolves", "--against", "wolves").err

    cli("collect", "wolves", "-o", "data.npz", "--steps", 11)
    data = np.load("data.npz")  # each agent's episode is in one piece
    assert data["observations"][:, 1].tolist() == [0] * 2 + [1] * 4 + [2] * 5
    assert (data["terminations"].nonzero()[0].tolist(), data["truncations"][-1]) == ([1, 5], True)


def test_a_policy_of_all_agents_takes_the_first_team_against_another(cli, train):
    train(env("crowds:Hunt", sheep_like_wolves=True), 300)
    played = cli("eval", "out", "--against", "out", "--episodes", 1, "--json").json
    assert (played["eval_return"], played["against"]["eval_return"]) == (6, BEST_WOLF_RETURN)


def test_with_one_agent_two_policies_play_the_same_starts(cli, train):
    train("toys:Match", 150, "good")
    train("toys:Match", 1, "poor")
    against = cli("eval", "good", "--against", "poor", "--episodes", 30, "--json").json["against"]
    assert (against["losses"], against["wins"]) == (0, against["episode_returns"].count(0))
    assert against["wins"] > 5


def test_only_the_name_of_a_variable_is_stored(train, monkeypatch):
    monkeypatch.setenv("TOKEN", "open-sesame")
    train(env("awkward:Guarded", login={"at": ["me:${TOKEN}@host", "$${TOKEN}"]}))
    assert load_policy("out").make_env().login == {"at": ["me:open-sesame@host", "${TOKEN}"]}
    stored = b"".join(file.read_bytes() for file in Path("out").rglob("*") if file.is_file())
    assert b"${TOKEN}" in stored and b"open-sesame" not in stored


def test_an_opponent_plays_the_same_version_of_the_task(cli, train):
    train("toys:Constant", 5)
    played = cli("eval", "out", "--against", "out", "--set", "env.kwargs.length=9", "--json").json
    assert played["eval_return"] == played["against"]["eval_return"] == 9


def test_a_vector_environment_sets_n_envs_and_eval_plays_every_copy(cli, score):
    score(env("awkward:uneven", copies=3), eval={"episodes": 12})
    assert cli("show", "out", 0, "--json").json["config"]["env"]["n_envs"] == 3
    assert cli("eval", "out", "--json").json["episode_lengths"] == [3, 4, 5] * 3 + [3, 3, 4]


def test_sequential_episodes_are_evaluated_in_a_row(score):
    assert score(env("awkward:Pages")) == pytest.approx(4.5)


def test_evaluation_falls_back_to_one_copy_if_it_cannot_open_ten():
    run = trained("dqn", env("awkward:Seats", seats=2), 2)
    run.close()
    assert run.reports[-1].metrics["eval_return"] == 7


def test_evaluation_opens_no_more_copies_than_it_may(score, monkeypatch):
    """The objective is named, as a `train` whose objective has no value exits with status 1."""
    opened = []
    monkeypatch.setattr(
        "trainables.evaluation.evaluate.make_envs",
        lambda *given: opened.append(given[2]) or make_envs(*given),
    )
    score("CartPole-v1", 5, objective="eval_return", eval={"n_envs": 4, "every": 5})
    assert opened == [4, 4, 2]


def test_a_long_episode_is_played_to_its_end():
    run = trained("dqn", env("awkward:Steady", length=10_050), 2, eval={"episodes": 1})
    metrics = run.reports[-1].metrics
    assert (metrics["eval_return"], metrics["eval_cut_episodes"]) == (10_050, 0)


@pytest.mark.parametrize("sequential", [False, True])
def test_episodes_that_never_end_are_counted(monkeypatch, sequential):
    monkeypatch.setattr(playing, "ENDLESS_EPISODE_STEPS", 50)
    given = env("awkward:Steady", length=-1) | {"sequential": sequential}
    metrics = trained("dqn", given, 2, eval={"episodes": 3}).reports[-1].metrics
    assert (metrics["eval_return"], metrics["eval_cut_episodes"]) == (50, 3)


def test_a_policy_keeps_the_statistics_that_it_freezes_in_its_environment(score):
    score(env("awkward:normalized", form="clipped"), 100, params=QUICK | {"learning_starts": 90})
    played = pickle.loads(pickle.dumps(load_policy("out"))).make_env()
    shown, again = (played.reset(seed=5)[0] for _ in range(2))
    assert np.array_equal(shown, again) and 0 < np.abs(shown).max() < 5


def test_a_policy_and_its_onnx_model_normalize_as_training_did(score, cli):
    onnxruntime = pytest.importorskip("onnxruntime")
    given = env("awkward:Signs", offset=1000.0) | {
        "wrappers": ["NormalizeObservation"],
        "n_envs": 2,
    }
    assert score(given, 400, params=QUICK | {"learning_rate": 0.02, "gamma": 0}) > 6
    assert cli("export", "out", "--format", "onnx", "-o", "model.onnx").status == 0
    raw = np.float32([[999, 1000], [1001, 1000]])
    (actions,) = onnxruntime.InferenceSession("model.onnx").run(None, {"observation": raw})
    assert actions.tolist() == list(map(load_policy("out"), raw)) == [0, 1]


def test_a_network_reads_the_picture_the_number_and_the_order_of_words():
    params = {
        "learning_rate": 0.003,
        "exploration_final_eps": 1,
        "batch_size": 32,
        "features_dim": 32,
        "conv_layers": [[4, 3, 2]],
    }
    run = trained("dqn", "toys:Riddle", 600, params, eval={"episodes": 30})
    assert (run.loop.envs.spaces.inset, run.reports[-1].metrics["eval_return"]) == ((3, 5, 5), 1)
