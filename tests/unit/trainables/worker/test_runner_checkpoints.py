"""How a worker saves, restores and reports failures."""

import math
import time

import pytest

from building import toy
from disturbing import undisturbed
from small_configs import config
from trainables.common.store import Store
from trainables.training.build import Training
from trainables.training.checkpoint import Checkpoints
from trainables.training.loop import Loop
from trainables.worker import runner as trials
from trainables.worker.runner import CheckpointConfig, Trial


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
