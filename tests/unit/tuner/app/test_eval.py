"""What comes after training: a policy in Python, `eval` and `collect`."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from building import toy
from paths import DATA
from tuner import load_policy
from tuner.core.errors import InputError

SMALL = {"net_arch": [16], "batch_size": 16, "train_freq": 1, "learning_rate": 0.01}
PICTURES = {"features_dim": 4, "conv_layers": [[2, 3, 2]], "center_pixels": True}
SWING = {"id": "Pendulum-v1", "kwargs": {"max_episode_steps": 15}}
BRIEF = {"eval": {"episodes": 1, "max_steps": 1}}
GAME = {"id": "ALE/Pong-v5", "screen_size": 16, "kwargs": {"max_num_frames_per_episode": 1200}}


@pytest.fixture
def train(cli, write):
    def train(algorithm, env, params=(), **keys):
        study = {"algorithm": algorithm, "env": env, "steps": 150, "params": SMALL | dict(params)}
        write(json.dumps(study | {"eval": {"episodes": 3}, "compile": False} | keys))
        return cli("train", "study.yaml", "--out", "out", "--json").json["runs"]

    return train


@pytest.mark.parametrize(
    ("algorithm", "env", "params"),
    [
        ("sac", SWING, {"normalize_observations": True}),
        (
            "td3",
            SWING
            | {"wrappers": [{"id": "ClipReward", "kwargs": {"min_reward": -1, "max_reward": 0}}]},
            {},
        ),
        ("dqn", SWING | {"action_table": [-2, 0, 2]}, {"recurrent": {"length": 3, "width": 8}}),
        ("dqn", "toys:Riddle", PICTURES),
        ("dqn", "toys:Dials", {"dueling": True}),
    ],
)
def test_eval_plays_what_training_evaluated(cli, train, algorithm, env, params):
    runs = train(algorithm, env, params, seeds=2)
    played = [cli("eval", "out", "--seed", seed, "--json").json for seed in (0, 1)]
    assert [len(one["episode_returns"]) for one in played] == [3, 3]
    expected = [run["eval_return"] for run in runs]
    assert [one["eval_return"] for one in played] == pytest.approx(expected, rel=1e-4)


def test_eval_plays_a_whole_atari_game(cli, train):
    (run,) = train("dqn", GAME, PICTURES, steps=2, eval={"episodes": 1})
    played = cli("eval", "out", "--trial", 0, "--json").json
    assert (played["eval_return"], played["episode_lengths"][0] > 280) == (run["eval_return"], True)


@pytest.mark.parametrize("name", ["format_1", "format_2"])
def test_the_weights_of_older_folders_play_as_they_did(cli, name):
    folder = DATA / name
    recorded = cli("show", folder, "best", "--json").json["metrics"]["eval_return"]
    assert cli("eval", folder, "--json").json["eval_return"] == pytest.approx(recorded)


def test_an_older_policy_saw_the_image_in_a_dict_as_plain_numbers(cli, train):
    (run,) = train("dqn", {"id": "test_pixels:with_a_camera", "flatten": True})
    journal = Path("out/journal.jsonl")
    journal.write_text(journal.read_text().replace(', "flatten": true', ""))
    assert "flatten" not in journal.read_text()
    assert cli("eval", "out", "--json").json["eval_return"] == pytest.approx(run["eval_return"])


def test_a_policy_loads_in_two_lines_and_pickles(train):
    train("dqn", "toys:Match", steps=300)
    policy = load_policy("out")
    assert [policy(shown) for shown in (5, 6, 7)] == [-1, 0, 1]
    Path("policy.pkl").write_bytes(pickle.dumps(policy))
    shutil.rmtree("out")
    code = "import pickle; print(*map(pickle.load(open('policy.pkl', 'rb')), (5, 6, 7)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "-1 0 1\n"
    with pytest.raises(ValueError, match="one observation of Discrete"):
        policy({"shown": 5})


def test_each_task_has_its_own_policy(cli, train):
    train("dqn", [{"id": f"toys:{name}", "score_range": [0, 1]} for name in ("Match", "Dials")])
    assert load_policy("out", task=1)(5).shape == (2,)
    with pytest.raises(InputError, match=r"0 \(toys:Match\), 1 \(toys:Dials\)"):
        load_policy("out")


def test_the_environment_can_be_changed_and_epsilon_slips(cli, train):
    train("dqn", "toys:Match", steps=300)
    assert cli("eval", "out", "--json").json["success_rate"] == 1
    slipping = cli("eval", "out", "--episodes", 60, "--epsilon", 1, "--json").json
    assert 0.15 < slipping["success_rate"] < 0.55
    assert (
        cli("eval", "out", "--set", "env.wrappers=[toys:Scaled]", "--json").json["eval_return"] == 2
    )


@pytest.mark.parametrize("name", ["a film.mp4", "new/film.webm"])
def test_a_video_has_a_frame_for_each_step_and_the_sheet_shows_the_stack(cli, train, name):
    av = pytest.importorskip("av")
    train("dqn", toy("Lamp", length=12) | {"frame_stack": 2, "grayscale": True}, PICTURES, steps=24)
    assert cli("eval", "out", "--episodes", 2, "--video", name, "--frames", "seen.png").status == 0
    with av.open(name) as film:
        frames = [frame.to_ndarray(format="rgb24") for frame in film.decode()]
    reds = [int(frame[50, 50, 0]) for frame in frames]
    assert reds == pytest.approx([15 * step for step in range(2, 14)] * 2, abs=5)
    rows = np.asarray(Image.open("seen.png"))[10::124, 10::164, 0].tolist()
    assert rows == [[round(0.299 * 15 * time) for time in (t, t + 1)] for t in range(0, 12, 2)]


def test_an_atari_video_shows_the_game_that_is_played(train):
    train("dqn", GAME | {"screen_size": [210, 160], "grayscale": False}, PICTURES, steps=1, **BRIEF)
    env = load_policy("out", trial=0).make_env(render=True)
    first, _ = env.reset(seed=5)
    for action in np.random.default_rng(0).integers(4, size=40):
        seen, *_ = env.step(action)
        np.testing.assert_array_equal(env.render(), seen[-3:].transpose(1, 2, 0))
    assert (seen[-3:] != first[-3:]).any()


def test_collect_labels_transitions_with_values_and_greedy_actions(cli, train):
    train("dqn", "toys:Match", {"dueling": True}, steps=500)
    told = cli("collect", "out", "-o", "data.npz", "--steps", 40, "--epsilon", 0.5, "--json").json
    data = np.load("data.npz")
    right = data["observations"].argmax(1) - 1
    assert (told["episodes"], data["terminations"].all()) == (40, True)
    assert data["greedy_actions"].tolist() == right.tolist() != data["actions"].tolist()
    assert data["rewards"].tolist() == (data["actions"] == right).tolist()
    np.testing.assert_allclose(data["q_values"], data["observations"], atol=0.1)


def test_continuous_actions_are_collected_in_the_environments_units(cli, train):
    train("td3", "toys:Lopsided", steps=400)
    cli("collect", "out", "-o", "data.npz", "--steps", 30, "--epsilon", 1)
    data = np.load("data.npz")
    first, second = data["actions"].T
    np.testing.assert_allclose(data["rewards"], (first - 10) / 8 - (second + 3) / 2, atol=1e-6)
    np.testing.assert_allclose(data["q_values"], data["rewards"][:, None].repeat(2, 1), atol=0.2)


def test_a_dataset_follows_its_episodes(cli, train):
    train("dqn", toy("Constant", length=3), steps=6)
    cli("collect", "out", "-o", "data.npz", "--steps", 5)
    data = np.load("data.npz")
    assert data["observations"].ravel().tolist() == [0, 1, 2, 0, 1]
    assert data["next_observations"].ravel().tolist() == [1, 2, 3, 1, 2]
    assert data["truncations"].tolist() == [False, False, True, False, True]
    assert "never overwritten" in cli("collect", "out", "-o", "data.npz").err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("eval nowhere", "holds no study"),
        ("eval out --trial 4", "has no trial 4"),
        ("eval out --seed 4", "has no seed 4"),
        ("eval out --video film.txt", ".mp4"),
        ("eval out --video film.mp4", "render method"),
        ("eval out --frames seen.png", "sees no images"),
        ("eval out --set params.gamma=0", "cannot be changed"),
        ("eval out --set env.id=CartPole-v1", "cannot be played"),
        ("collect out -o data.csv", ".npz"),
        ("collect out -o data.npz --steps 99999999999999", "Collect fewer"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_file(cli, train, arguments, words):
    train("dqn", "toys:Constant", steps=8)
    outcome = cli(*arguments.split())
    assert (outcome.status, words in outcome.err) == (2, True), outcome.err
    assert sorted(path.name for path in Path().iterdir()) == ["out", "study.yaml"]


def test_lost_weights_are_explained(cli, train):
    train("dqn", "toys:Constant", steps=8)
    weights = Path("out/trials/0000/weights.safetensors")
    weights.write_bytes(weights.read_bytes()[:50])
    assert "is damaged" in cli("eval", "out").err
    weights.unlink()
    assert "train out/trials/0000/config.yaml" in cli("eval", "out").err
