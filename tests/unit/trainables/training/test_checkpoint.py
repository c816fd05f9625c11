"""A training that is saved and loaded goes on as if nothing had happened."""

from importlib.util import find_spec

import numpy as np
import pytest

from building import toy
from disturbing import disturbed, undisturbed
from small_configs import config
from trainables.common import archive
from trainables.common.store import Store
from trainables.envs.backends import atari
from trainables.envs.state import action_log
from trainables.training import checkpoint
from trainables.training.build import Training
from trainables.training.checkpoint import Checkpoints

PIXELS = {"conv_layers": [[2, 3, 2]], "features_dim": 8, "center_pixels": True}
GAME = {
    "id": "ALE/Breakout-v5",
    "n_envs": 2,
    "screen_size": 16,
    "kwargs": {"max_num_frames_per_episode": 200},
}


def brief(algorithm="dqn", env="CartPole-v1", params=None, **keys):
    """Learners and their options are resumed in `test_contract.py`, so this makes few updates."""
    return config(algorithm, env, {"train_freq": 10} | (params or {}), **{"steps": 140} | keys)


CASES = {
    "seeds, copies, priorities and a buffer that wraps": brief(
        env={"id": "CartPole-v1", "n_envs": 3},
        params={"replay": "proportional", "n_steps": 3, "buffer_size": 60, "lr_schedule": "linear"},
        seeds=2,
        steps=450,
        objective="area_under_curve",
    ),
    "evaluation at each report": brief(objective="eval_return", eval={"episodes": 1, "every": 40}),
    "tasks": brief(env=["CartPole-v1", {"id": "Acrobot-v1", "n_envs": 2}]),
    "pictures": brief(env=toy("MatchPicture"), params=PIXELS | {"buffer_size": 50}),
    "wrappers with statistics": brief(
        "td3", {"id": "Pendulum-v1", "wrappers": ["NormalizeObservation", "NormalizeReward"]}
    ),
    "global generators": brief(env=toy("Careless") | {"n_envs": 2}, steps=280),
    "state that outlives episodes": brief(env=toy("Wanderer")),
    "state in C": brief(env=toy("Wanderer", hidden=True)),
    "state in C, wrapped": brief(
        env=toy("Wanderer", hidden=True) | {"wrappers": ["NormalizeObservation"]}
    ),
    "mujoco": pytest.param(
        brief("sac", "Hopper-v5"), marks=pytest.mark.skipif(not find_spec("mujoco"), reason="none")
    ),
}


@pytest.mark.parametrize("settings", CASES.values(), ids=CASES)
def test_a_resumed_training_equals_an_undisturbed_one(settings, tmp_path, ticking, monkeypatch):
    monkeypatch.setattr(checkpoint, "MAX_BYTES_PER_PIECE", 3000)
    assert disturbed(settings, tmp_path, ticks=53) == (undisturbed(settings), 0)


def test_atari_resumes_exactly_and_replays_only_since_its_last_seeding(
    tmp_path, ticking, monkeypatch
):
    monkeypatch.setattr(atari, "STEPS_BETWEEN_SEEDINGS", 60)
    env = GAME | {"grayscale": False, "frame_blend": True, "frame_stack": 2}
    params, evaluation = (
        PIXELS | {"buffer_size": 150, "n_steps": 2},
        {"episodes": 1, "max_steps": 1},
    )
    settings = brief(env=env, params=params, steps=300, eval=evaluation)
    assert disturbed(settings, tmp_path, ticks=163) == (undisturbed(settings), 0)
    for path in tmp_path.glob("t/state-*"):
        log = archive.unpack(path.read_bytes())["training"]["loop"]["envs"]["log"]
        assert len(log["actions"]) <= 60 + 50 < int(path.name.split("-")[1]) // 2


def test_an_episode_too_long_to_play_again_is_restored_from_attributes(
    tmp_path, ticking, monkeypatch
):
    monkeypatch.setattr(action_log, "MAX_STEPS", 5)
    settings = brief("td3", "Pendulum-v1")
    assert disturbed(settings, tmp_path) == (undisturbed(settings), 0)


@pytest.mark.parametrize("pictures", [False, True])
def test_an_episode_that_cannot_be_restored_restarts_and_replay_has_no_seam(pictures, tmp_path):
    settings = config(env=toy("Remote", pictures=pictures), params=PIXELS if pictures else {})
    first, second = Training(settings), Training(settings)
    checkpoints = Checkpoints(Store(str(tmp_path)), "t")
    first.advance()  # 15 steps: an episode of 10, and half of the next
    assert checkpoints.load(checkpoints.save(first), second) == 1
    assert second.advance().episodes == [[(25, 10.0)]]
    third = Training(settings)
    checkpoints.load(checkpoints.save(second), third)
    storage, position = third.storages[0], np.array([[14, 15]])
    rows = storage.ends.rows(position)
    assert (storage.ends.take(rows).tolist(), storage.continues.take(rows).all()) == ([[1, 0]], 1)
    times = [
        seen.reshape(2, -1)[:, 0].tolist()
        for seen in (
            storage.observation_store.observations(position, rows),
            storage.observation_store.successors(position, rows),
        )
    ]
    assert times == [[4, 0], [5, 1]]


def test_what_belongs_to_a_process_is_not_carried_over(tmp_path):
    settings = config(env=toy("Remote"))
    first, second = Training(settings), Training(settings)
    checkpoints = Checkpoints(Store(str(tmp_path)), "t")
    first.advance()
    (env,) = second.loop.envs._envs.values()
    port = env.port
    checkpoints.load(checkpoints.save(first), second)
    assert env.port == port


def test_only_new_replay_is_written_and_disk_use_stays_near_the_buffer(tmp_path):
    params = PIXELS | {"buffer_size": 400, "learning_starts": 10**6}
    training = Training(config(env=toy("MatchPicture"), params=params, steps=2000))
    store, written, held = Store(str(tmp_path)), [], []
    checkpoints = Checkpoints(store, "t")
    while not training.done:
        training.advance()
        before = store.sizes()
        checkpoints.save(training)
        written.append(
            sum(v for k, v in store.sizes().items() if "replay" in k and k not in before)
        )
        checkpoints.remove_stale()
        held.append(sum(size for name, size in store.sizes().items() if "replay" in name))
    each = training.storages[0].bytes_per_vector_step
    assert max(written) < 1.25 * 100 * each
    assert 400 * each < held[-1] < 1.25 * 700 * each
    assert len(list(tmp_path.glob("t/state-*"))) == 2
