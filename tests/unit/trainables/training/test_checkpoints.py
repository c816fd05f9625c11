"""A training that is saved and loaded goes on as if nothing had happened."""

import io
import math
import os
import pickle
import time
import zipfile
from importlib.util import find_spec

import numpy as np
import pytest

from building import ON_CPU, needs_compiler, toy
from disturbing import disturbed, undisturbed
from trainables.common import archive
from trainables.common.store import Store
from trainables.config import TrainingConfig
from trainables.envs.backends import atari
from trainables.envs.state import action_log
from trainables.training import checkpoint
from trainables.training.build import Training
from trainables.training.checkpoint import Checkpoints
from trainables.training.loop import Loop
from trainables.worker import runner as trials
from trainables.worker.runner import CheckpointConfig, Trial

SMALL = {"net_arch": [8], "batch_size": 8, "train_freq": 1, "learning_starts": 20}
PIXELS = {"conv_layers": [[2, 3, 2]], "features_dim": 8, "center_pixels": True}
GAME = {
    "id": "ALE/Breakout-v5",
    "n_envs": 2,
    "screen_size": 16,
    "kwargs": {"max_num_frames_per_episode": 200},
}


def config(algorithm="dqn", env="CartPole-v1", params=None, **keys):
    settings = {"algorithm": algorithm, "env": env, "steps": 300, "params": SMALL | (params or {})}
    keys = {"eval": {"episodes": 2, "max_steps": 20}} | keys
    return TrainingConfig.model_validate(settings | ON_CPU | keys)


def wrapped(env, *wrappers):
    return {"id": env, "wrappers": list(wrappers)}


CASES = {
    "dqn": config(params={"target_update_interval": 50, "lr_schedule": "linear"}),
    "seeds, copies, priorities and a buffer that wraps": config(
        env={"id": "CartPole-v1", "n_envs": 3},
        params={"replay": "proportional", "n_steps": 3, "buffer_size": 60},
        seeds=2,
        steps=600,
    ),
    "td3": config("td3", "Pendulum-v1", {"gradient_steps": 3, "buffer_size": 100}),
    "sac": config("sac", "Pendulum-v1", seeds=2, objective="area_under_curve"),
    "evaluation at each report": config(objective="eval_return"),
    "tasks": config(env=["CartPole-v1", {"id": "Acrobot-v1", "n_envs": 2}]),
    "pictures": config(env=toy("MatchPicture"), params=PIXELS | {"buffer_size": 50}),
    "wrappers with statistics": config(
        "td3", wrapped("Pendulum-v1", "NormalizeObservation", "NormalizeReward")
    ),
    "global generators": config(env=toy("Careless") | {"n_envs": 2}),
    "state that outlives episodes": config(env=toy("Wanderer")),
    "a simulator out of sight": config(env=toy("Wanderer", hidden=True)),
    "the same, wrapped": config(
        env=toy("Wanderer", hidden=True) | {"wrappers": ["NormalizeObservation"]}
    ),
    "compiled": pytest.param(
        config("sac", "Pendulum-v1", {"gradient_steps": 2}, compile=True), marks=needs_compiler
    ),
    "mujoco": pytest.param(
        config("sac", "Hopper-v5"), marks=pytest.mark.skipif(not find_spec("mujoco"), reason="none")
    ),
}


@pytest.mark.parametrize("settings", CASES.values(), ids=CASES)
def test_a_resumed_training_equals_an_undisturbed_one(settings, tmp_path, ticking, monkeypatch):
    monkeypatch.setattr(checkpoint, "MAX_BYTES_PER_PIECE", 3000)
    assert disturbed(settings, tmp_path) == (undisturbed(settings), 0)


def test_atari_resumes_exactly_and_replays_only_since_its_last_seeding(
    tmp_path, ticking, monkeypatch
):
    monkeypatch.setattr(atari, "STEPS_BETWEEN_SEEDINGS", 60)
    env = GAME | {"grayscale": False, "frame_blend": True, "frame_stack": 2}
    settings = config(env=env, params=PIXELS | {"buffer_size": 150, "n_steps": 2}, steps=500)
    assert disturbed(settings, tmp_path, ticks=131) == (undisturbed(settings), 0)
    for path in tmp_path.glob("t/state-*"):
        log = archive.unpack(path.read_bytes())["training"]["loop"]["envs"]["log"]
        assert len(log["actions"]) <= 60 + 50


def test_an_episode_too_long_to_play_again_is_restored_from_attributes(
    tmp_path, ticking, monkeypatch
):
    monkeypatch.setattr(action_log, "MAX_STEPS", 5)
    settings = config("td3", "Pendulum-v1")
    assert disturbed(settings, tmp_path) == (undisturbed(settings), 0)


@pytest.mark.parametrize("pictures", [False, True])
def test_an_episode_that_cannot_be_restored_restarts_and_replay_has_no_seam(pictures, tmp_path):
    settings = config(env=toy("Remote", pictures=pictures), params=PIXELS if pictures else {})
    first, second, keeper = (
        Training(settings),
        Training(settings),
        Checkpoints(Store(str(tmp_path)), "t"),
    )
    first.advance()  # 15 steps: an episode of 10, and half of the next
    assert keeper.load(keeper.save(first), second) == 1
    assert second.advance().episodes == [[(25, 10.0)]]
    third = Training(settings)
    keeper.load(keeper.save(second), third)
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
    first, second, keeper = (
        Training(settings),
        Training(settings),
        Checkpoints(Store(str(tmp_path)), "t"),
    )
    first.advance()
    (env,) = second.loop.envs._envs.values()
    port = env.port
    keeper.load(keeper.save(first), second)
    assert env.port == port


def test_only_new_replay_is_written_and_disk_use_stays_near_the_buffer(tmp_path):
    params = PIXELS | {"buffer_size": 2000, "learning_starts": 10**6}
    training = Training(config(env=toy("MatchPicture"), params=params, steps=10_000))
    store, written, held = Store(str(tmp_path)), [], []
    keeper = Checkpoints(store, "t")
    while not training.done:
        training.advance()
        before = store.sizes()
        keeper.save(training)
        written.append(
            sum(v for k, v in store.sizes().items() if "replay" in k and k not in before)
        )
        keeper.remove_stale()
        held.append(sum(size for name, size in store.sizes().items() if "replay" in name))
    each = training.storages[0].bytes_per_vector_step
    assert max(written) < 1.1 * 500 * each
    assert 2000 * each < held[-1] < 1.1 * 3500 * each
    assert len(list(tmp_path.glob("t/state-*"))) == 2


def run_until(trial, key):
    messages = [trial.advance()]
    while key not in messages[-1]:
        assert "end" not in messages[-1], messages[-1]
        messages.append(trial.advance())
    return messages


@pytest.fixture
def interrupted(tmp_path, ticking):
    """A trial with two checkpoints, and a way to go on from them."""
    keeping = {"address": str(tmp_path), "folder": "t", "every": 0.1}
    trial = Trial(config(), keeping=CheckpointConfig(**keeping))
    told = (
        run_until(trial, "checkpoint") + run_until(trial, "checkpoint") + run_until(trial, "report")
    )
    saved = [message["checkpoint"] for message in told if "checkpoint" in message]
    names, reported = [each["name"] for each in saved], told[-1]["report"]["steps"]

    def go_on():
        rest = run_until(
            Trial(config(), None, reported, CheckpointConfig(**keeping, names=names)), "end"
        )
        steps = [message["report"]["steps"] for message in told + rest if "report" in message]
        assert steps == list(range(15, 301, 15))
        assert rest[-1]["weights"] == undisturbed(config())[1]
        return rest[0]["restored"]

    return saved, go_on


def test_a_trial_goes_on_from_its_newest_checkpoint_and_reports_nothing_twice(interrupted):
    saved, go_on = interrupted
    assert go_on() == {"steps": saved[1]["steps"], "restarted": 0, "problem": None}


@pytest.mark.parametrize("damage", ["cut", "flipped", "gone"])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(interrupted, tmp_path, damage):
    saved, go_on = interrupted
    path = tmp_path / "t" / saved[1]["name"]
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content[:1000] if damage == "cut" else content)
    if damage == "gone":
        path.unlink()
    restored = go_on()
    assert (restored["steps"], path.name in restored["problem"]) == (saved[0]["steps"], True)


def test_with_all_replay_gone_a_trial_trains_again_to_the_same_end(interrupted, tmp_path):
    for path in tmp_path.glob("t/replay-*"):
        path.unlink()
    assert interrupted[1]()["steps"] == 0


@pytest.mark.parametrize("fault", ["no answer", "not mounted", "the simulator"])
def test_a_restore_that_fails_for_now_stalls_and_keeps_the_files(interrupted, tmp_path, fault):
    def fail(*_):
        raise OSError(fault) if fault == "no answer" else ConnectionError(fault)

    saved, go_on = interrupted
    before, names = set(tmp_path.rglob("*")), [each["name"] for each in saved]
    address = tmp_path / "elsewhere" if fault == "not mounted" else tmp_path
    with pytest.MonkeyPatch.context() as patch:
        if fault != "not mounted":
            patch.setattr(
                *((Store, "read") if fault == "no answer" else (Loop, "load_state_dict")), fail
            )
        message = Trial(config(), None, 100, CheckpointConfig(str(address), "t", names)).advance()
    assert (list(message), set(tmp_path.rglob("*"))) == (["stalled"], before)
    assert go_on()["steps"] == saved[1]["steps"]


def test_the_weights_come_before_the_final_evaluation_and_outlast_its_error(tmp_path, monkeypatch):
    keeping = {"address": str(tmp_path), "folder": "t"}
    trial, (_, weights) = (
        Trial(config(), keeping=CheckpointConfig(**keeping)),
        undisturbed(config()),
    )
    with monkeypatch.context() as patch:
        patch.setattr(Training, "_begin_evaluation", lambda _: 1 / 0)
        first, last = run_until(trial, "trained")[-1], trial.advance()
    assert (first, last["weights"], last["end"]["state"]) == (
        {"trained": weights},
        weights,
        "failed",
    )
    assert last["end"]["reason"].startswith("ZeroDivisionError")
    again = Trial(
        config(), None, 285, CheckpointConfig(**keeping, names=[last["checkpoint"]["name"]])
    )
    rest = run_until(again, "end")
    assert (rest[0]["restored"]["steps"], rest[-1]["end"]["state"]) == (300, "completed")


def test_a_trial_that_the_time_limit_ends_saves_and_goes_on_to_the_same_weights(tmp_path, ticking):
    keeping = {"address": str(tmp_path), "folder": "t"}
    last = run_until(
        Trial(config(), time.time() + 0.2, keeping=CheckpointConfig(**keeping)), "end"
    )[-1]
    steps, names = last["checkpoint"]["steps"], [last["checkpoint"]["name"]]
    assert (last["end"]["state"], 0 < steps < 300) == ("pruned", True)
    rest = run_until(Trial(config(), None, steps, CheckpointConfig(**keeping, names=names)), "end")
    assert rest[-1]["weights"] == undisturbed(config())[1]


def test_a_worker_resolves_a_configuration_that_the_driver_could_not_build():
    given = config(env=["CartPole-v1", "Acrobot-v1"])
    assert Trial(given, built=False).advance()["resolved"]["env"][1]["score_range"]


def test_an_error_does_not_carry_a_secret_into_the_journal(monkeypatch):
    monkeypatch.setenv("TOY_KEY", "hunter2-and-more")
    end = run_until(Trial(config(env=toy("Paced", prize="${TOY_KEY}"))), "end")[-1]["end"]
    assert ("${TOY_KEY}" in end["reason"], "hunter2" in str(end)) == (True, False)


def test_a_full_disk_costs_the_checkpoint_and_not_the_trial(tmp_path, ticking, monkeypatch):
    def write(store, name, content):
        real(store, name, content[:10])
        if "state" in name:
            raise OSError(28, "No space left on device")

    real = Store.write
    monkeypatch.setattr(Store, "write", write)
    told = run_until(
        Trial(config(), keeping=CheckpointConfig(str(tmp_path), "t", every=0.1)), "end"
    )
    assert told[-1]["end"]["state"] == "completed"
    assert any("No space left" in line for message in told for line in message.get("notices", ()))
    assert not any("checkpoint" in message for message in told)
    assert not list(tmp_path.iterdir())


def test_a_trial_saves_when_it_is_suspended_and_at_the_rungs_where_it_may_pause(tmp_path):
    trial = Trial(config(), keeping=CheckpointConfig(str(tmp_path), "t", at_steps=[40]))
    at_rung = run_until(trial, "checkpoint")[-1]
    assert at_rung["report"]["steps"] == at_rung["checkpoint"]["steps"] == 45
    run_until(trial, "report")
    trial.suspend()
    last = trial.advance()
    assert (last["suspended"], last["checkpoint"]["steps"]) == (True, 60)


@pytest.mark.parametrize("seconds_to_save", [0.01, 5.0])
def test_by_default_saving_takes_under_a_twentieth_of_the_time(
    tmp_path, monkeypatch, seconds_to_save
):
    def slowly(function, seconds):
        def slow(*arguments):
            now[0] += seconds
            return function(*arguments)

        return slow

    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(Checkpoints, "save", slowly(Checkpoints.save, seconds_to_save))
    trial = Trial(config(steps=1000), keeping=CheckpointConfig(str(tmp_path), "t"))
    trial.advance()
    trial.training.loop.step = slowly(trial.training.loop.step, 1.0)
    saves = [m["checkpoint"]["seconds"] for m in run_until(trial, "end") if "checkpoint" in m]
    assert len(saves) >= 5
    assert sum(saves) < 0.05 * now[0]


def test_a_long_evaluation_does_not_keep_a_trial_from_answering(tmp_path, ticking, monkeypatch):
    monkeypatch.setattr(trials, "SECONDS_A_CALL", 0.05)
    settings = config(env=toy("Constant", length=1000), steps=20, eval={"episodes": 12})
    told = run_until(
        Trial(settings, keeping=CheckpointConfig(str(tmp_path), "t", every=math.inf)), "end"
    )
    assert told[-1]["report"]["metrics"]["eval_return"] == 1000
    assert told[-30:-1] == [{}] * 29


def test_a_pickle_in_a_checkpoint_is_refused_and_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").mkdir, ()

    array = io.BytesIO()
    np.save(array, np.array([Trap()]))
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archived:
        archived.writestr("index.npy", array.getvalue())
    for content in (file.getvalue(), pickle.dumps(Trap())):
        with pytest.raises(archive.Unreadable):
            archive.unpack(content)
    assert not (tmp_path / "sprung").exists()


def test_s3_asks_no_metadata_address_for_keys(monkeypatch):
    def client(**_):
        raise OSError(os.environ.get("AWS_EC2_METADATA_DISABLED"))

    monkeypatch.setattr("pyarrow.fs.S3FileSystem", client)
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    with pytest.raises(OSError, match="true"):
        Store("s3://bucket/prefix?region=nowhere").read("name")
