"""What comes after training: a policy in Python, `eval` and `collect`."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from building import toy
from paths import DATA
from samplers import sampler
from trained_once import train_once
from tuner import load_policy
from tuner.core.errors import InputError

SMALL = {"net_arch": [16], "batch_size": 16, "train_freq": 1, "learning_rate": 0.01}
PICTURES = {"features_dim": 4, "conv_layers": [[2, 3, 2]], "center_pixels": True}
SWING = {"id": "Pendulum-v1", "kwargs": {"max_episode_steps": 15}}
CLIP = {"id": "ClipReward", "kwargs": {"min_reward": -1, "max_reward": 0}}
GAME = {"id": "ALE/Pong-v5", "screen_size": [210, 160], "grayscale": False}
GAME |= {"kwargs": {"max_num_frames_per_episode": 300}}


@pytest.fixture
def train(cli):
    def train(algorithm, env, params=(), **keys):
        study = {"algorithm": algorithm, "env": env, "steps": 120, "params": SMALL | dict(params)}
        return train_once(cli, study | {"eval": {"episodes": 3}, "compile": False} | keys)["runs"]

    return train


@pytest.fixture
def solved(train):
    train("dqn", "toys:Match", {"dueling": True}, steps=500)


@pytest.mark.parametrize(
    ("algorithm", "env", "params"),
    [
        ("sac", SWING, {"normalize_observations": True}),
        ("td3", SWING | {"wrappers": [CLIP]}, {}),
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


def test_eval_plays_a_whole_atari_game_and_renders_it(cli, train):
    keys = {"steps": 1, "objective": "eval_return", "eval": {"episodes": 1}}
    (run,) = train("dqn", GAME, PICTURES, **keys)
    played = cli("eval", "out", "--trial", 0, "--json").json
    assert (played["eval_return"], played["episode_lengths"][0] > 50) == (run["eval_return"], True)
    env = load_policy("out", trial=0).make_env(render=True)
    first, _ = env.reset(seed=5)
    for action in np.random.default_rng(0).integers(4, size=30):
        seen, *_ = env.step(action)
        np.testing.assert_array_equal(env.render(), seen[-3:].transpose(1, 2, 0))
    assert (seen[-3:] != first[-3:]).any()


@pytest.mark.parametrize("name", ["format_1", "format_2"])
def test_the_weights_of_older_folders_play_as_they_did(cli, name):
    folder = DATA / name
    recorded = cli("show", folder, "best", "--json").json["metrics"]["eval_return"]
    assert cli("eval", folder, "--json").json["eval_return"] == pytest.approx(recorded)


def test_an_older_policy_saw_the_image_in_a_dict_as_plain_numbers(cli, train):
    keys = {"objective": "eval_return", "eval": {"episodes": 1, "max_steps": 2}, "steps": 2}
    (run,) = train("dqn", sampler("camera", "one", flatten=True), **keys)
    journal = Path("out/journal.jsonl")
    journal.write_text(journal.read_text().replace(', "flatten": true', ""))
    assert "flatten" not in journal.read_text()
    assert cli("eval", "out", "--json").json["eval_return"] == pytest.approx(run["eval_return"])


def test_a_policy_loads_in_two_lines_and_pickles(solved):
    policy = load_policy("out")
    assert [policy(shown) for shown in (5, 6, 7)] == [-1, 0, 1]
    pickled = pickle.dumps(policy)
    shutil.rmtree("out")
    assert list(map(pickle.loads(pickled), (5, 6, 7))) == [-1, 0, 1]
    with pytest.raises(ValueError, match="one observation of Discrete"):
        policy({"shown": 5})


def test_each_task_has_its_own_policy(cli, train):
    tasks = [{"id": f"toys:{name}", "score_range": [0, 1]} for name in ("Match", "Dials")]
    train("dqn", tasks, steps=4)
    assert load_policy("out", task=1)(5).shape == (2,)
    with pytest.raises(InputError, match=r"0 \(toys:Match\), 1 \(toys:Dials\)"):
        load_policy("out")


def test_the_environment_can_be_changed_and_epsilon_adds_random_actions(cli, solved):
    assert cli("eval", "out", "--json").json["success_rate"] == 1
    random = cli("eval", "out", "--episodes", 60, "--epsilon", 1, "--json").json
    assert 0.15 < random["success_rate"] < 0.55
    assert (
        cli("eval", "out", "--set", "env.wrappers=[toys:Scaled]", "--json").json["eval_return"] == 2
    )


@pytest.fixture
def lamp(train):
    train("dqn", toy("Lamp", length=12) | {"frame_stack": 2, "grayscale": True}, PICTURES, steps=24)
    return pytest.importorskip("av")


def test_a_video_and_frames_keep_what_they_replace(cli, lamp, write):
    write("film", "a.mp4"), write("photo", "a.png")
    assert cli("eval", "out", "--episodes", 1, "--video", "a.mp4", "--frames", "a.png").status == 0
    assert [path.read_text() for path in sorted(Path().glob("*.bak"))] == ["film", "photo"]
    Path("link.mp4").symlink_to("out/journal.jsonl")
    assert cli("eval", "out", "--video", "link.mp4").status == 2
    assert cli("collect", "out", "-o", "out/code-1/a.npz", "--steps", 1).status == 2
    assert cli("eval", "out", "--frames", "out/trials/0000/a.png").status == 0


@pytest.mark.parametrize("name", ["a film.mp4", "new/film.webm"])
def test_a_video_has_a_frame_for_each_step_and_the_sheet_shows_the_stack(cli, lamp, name):
    assert cli("eval", "out", "--episodes", 2, "--video", name, "--frames", "seen.png").status == 0
    with lamp.open(name) as film:
        frames = [frame.to_ndarray(format="rgb24") for frame in film.decode()]
    reds = [int(frame[50, 50, 0]) for frame in frames]
    assert reds == pytest.approx([15 * step for step in range(2, 14)] * 2, abs=5)
    rows = np.asarray(Image.open("seen.png"))[10::124, 10::164, 0].tolist()
    assert rows == [[round(0.299 * 15 * time) for time in (t, t + 1)] for t in range(0, 12, 2)]


def test_collect_labels_transitions_with_values_and_greedy_actions(cli, solved):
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
def test_bad_input_is_refused_and_leaves_no_file(cli, solved, arguments, words):
    outcome = cli(*arguments.split())
    assert (outcome.status, words in outcome.err) == (2, True), outcome.err
    assert sorted(path.name for path in Path().iterdir()) == ["out", "study.yaml"]


def test_lost_weights_are_explained(cli, solved):
    weights = Path("out/trials/0000/weights.safetensors")
    weights.write_bytes(weights.read_bytes()[:50])
    assert "is damaged" in cli("eval", "out").err
    weights.unlink()
    assert "train out/trials/0000/config.yaml" in cli("eval", "out").err
