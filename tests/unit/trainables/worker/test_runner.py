"""A job is run in short calls, saves checkpoints, and continues from them."""

import math
import time

import pytest

from building import ON_CPU, toy
from disturbing import undisturbed
from trainables.common.messages import (
    Blocked,
    Checkpointed,
    Ended,
    Notice,
    Report,
    Resolved,
    Restored,
    Suspended,
    Weights,
    find,
)
from trainables.common.store import Store
from trainables.config import TrainingConfig
from trainables.training.build import Training
from trainables.training.checkpoint import Checkpoints
from trainables.training.loop import Loop
from trainables.worker.job import CheckpointConfig, Job
from trainables.worker.runner import JobRunner

CONFIG = ON_CPU | {
    "algorithm": "dqn",
    "env": "CartPole-v1",
    "steps": 300,
    "params": {"net_arch": [8], "batch_size": 8, "train_freq": 10, "learning_starts": 20},
    "eval": {"episodes": 2, "max_steps": 20},
}


@pytest.fixture(scope="module")
def weights():
    return undisturbed(TrainingConfig.model_validate(CONFIG))[1]


@pytest.fixture
def runner(tmp_path):
    def make(names=(), config=None, every=None, at_steps=(), address=tmp_path, **job):
        checkpoints = CheckpointConfig(str(address), "t", names, every, at_steps)
        return JobRunner(Job(CONFIG | (config or {}), checkpoints=checkpoints, **job))

    return make


def run_until(runner, kind):
    sent = []
    while not find(kind, sent):
        assert not find(Ended, sent), sent[-1]
        sent += runner.advance()
    return sent


def of_kind(kind, messages):
    return [message for message in messages if isinstance(message, kind)]


@pytest.fixture
def interrupted(runner, weights, ticking):
    """A run's two checkpoints, and a function that continues from them."""
    first = runner(every=0.1)
    sent = [one for kind in (Checkpointed, Checkpointed, Report) for one in run_until(first, kind)]
    saved, reported = of_kind(Checkpointed, sent), of_kind(Report, sent)[-1].steps

    def resume():
        rest = run_until(runner([one.name for one in saved], reported_steps=reported), Ended)
        assert [one.steps for one in of_kind(Report, sent + rest)] == list(range(15, 301, 15))
        assert of_kind(Weights, rest)[-1].content == weights
        return find(Restored, rest)

    return saved, resume


def test_a_run_continues_from_its_newest_checkpoint_and_reports_nothing_twice(interrupted):
    saved, resume = interrupted
    assert resume() == Restored(saved[1].steps, 0, None)


@pytest.mark.parametrize("damage", ["cut", "flipped", "gone"])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(interrupted, tmp_path, damage):
    saved, resume = interrupted
    path = tmp_path / "t" / saved[1].name
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content[:1000] if damage == "cut" else content)
    if damage == "gone":
        path.unlink()
    restored = resume()
    assert (restored.steps, path.name in restored.problem) == (saved[0].steps, True)


def test_with_all_replay_gone_a_run_trains_again_to_the_same_end(interrupted, tmp_path):
    for path in tmp_path.glob("t/replay-*"):
        path.unlink()
    assert interrupted[1]().steps == 0


@pytest.mark.parametrize("fault", ["no answer", "not mounted", "the simulator"])
def test_a_restore_that_fails_for_now_keeps_the_files(interrupted, runner, tmp_path, fault):
    def fail(*_):
        raise OSError(fault) if fault == "no answer" else ConnectionError(fault)

    saved, resume = interrupted
    before, names = set(tmp_path.rglob("*")), [one.name for one in saved]
    address = tmp_path / "elsewhere" if fault == "not mounted" else tmp_path
    with pytest.MonkeyPatch.context() as patch:
        if fault != "not mounted":
            patch.setattr(
                *((Store, "read") if fault == "no answer" else (Loop, "load_state_dict")), fail
            )
        sent = runner(names, address=address, reported_steps=100).advance()
    assert (type(sent[-1]), set(tmp_path.rglob("*"))) == (Blocked, before)
    assert resume().steps == saved[1].steps


def test_the_weights_come_before_the_final_evaluation_and_outlast_its_error(runner, weights):
    first = runner()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Training, "_run_evaluation", lambda *_: 1 / 0)
        before, last = run_until(first, Weights)[-1], first.advance()
    assert before == find(Weights, last) == Weights(weights)
    assert (last[-1].state, last[-1].reason[:17]) == ("failed", "ZeroDivisionError")
    rest = run_until(runner([find(Checkpointed, last).name], reported_steps=285), Ended)
    assert (find(Restored, rest).steps, rest[-1].state) == (300, "completed")


def test_a_run_that_the_time_limit_ends_saves_and_continues(runner, weights, ticking):
    sent = run_until(runner(deadline=time.time() + 0.2), Ended)
    saved = find(Checkpointed, sent)
    assert (sent[-1].state, 0 < saved.steps < 300) == ("pruned", True)
    assert Weights(weights) in run_until(runner([saved.name], reported_steps=saved.steps), Ended)


def test_a_run_without_checkpoints_reports_only_what_is_new(weights):
    whole, again = (run_until(JobRunner(Job(CONFIG, reported_steps=at)), Ended) for at in (0, 75))
    episodes = [[one.episodes for one in of_kind(Report, sent)] for sent in (whole, again)]
    assert (episodes[0][5:], again[-2]) == (episodes[1], Weights(weights))


def test_a_target_that_was_reported_before_a_crash_still_ends_the_run(runner):
    study = {"env": toy("Constant", length=10), "target_score": 5}
    reported = of_kind(Report, run_until(runner(config=study), Ended))[-1].steps
    again = runner(config=study, reported_steps=reported)
    sent = run_until(again, Ended)
    assert (find(Report, sent), sent[-1].state) == (None, "completed")
    assert again.training.steps == reported < 300


def test_a_worker_resolves_a_configuration_that_the_driver_could_not_build(runner):
    sent = runner(config={"env": ["CartPole-v1", "Acrobot-v1"]}, resolved=False).advance()
    assert find(Resolved, sent).config["env"][1]["score_range"]


def test_an_error_does_not_carry_a_secret_into_the_journal(runner, monkeypatch):
    monkeypatch.setenv("TOY_KEY", "hunter2-and-more")
    end = run_until(runner(config={"env": toy("Paced", prize="${TOY_KEY}")}), Ended)[-1]
    assert ("${TOY_KEY}" in end.reason, "hunter2" in str(end)) == (True, False)


def test_a_full_disk_costs_the_checkpoint_and_not_the_run(runner, tmp_path, ticking, monkeypatch):
    def write(store, name, content):
        real(store, name, content[:10])
        if "state" in name:
            raise OSError(28, "No space left on device")

    real = Store.write
    monkeypatch.setattr(Store, "write", write)
    sent = run_until(runner(every=0.1), Ended)
    assert (sent[-1].state, find(Checkpointed, sent)) == ("completed", None)
    assert "No space left" in find(Notice, sent).text
    assert not list(tmp_path.iterdir())


def test_a_run_saves_when_it_is_suspended_and_at_the_rungs_where_it_may_pause(runner):
    run = runner(at_steps=[40])
    *_, report, saved = run_until(run, Checkpointed)
    assert report.steps == saved.steps == 45
    run_until(run, Report)
    run.suspend()
    *_, saved, last = run.advance()
    assert (last, saved.steps) == (Suspended(), 60)


@pytest.mark.parametrize("seconds", [0.01, 5.0])
def test_by_default_saving_takes_under_a_twentieth_of_the_time(runner, monkeypatch, seconds):
    def slowly(function, seconds):
        def slow(*arguments):
            now[0] += seconds
            return function(*arguments)

        return slow

    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(Checkpoints, "save", slowly(Checkpoints.save, seconds))
    run = runner(config={"steps": 1000})
    run.advance()
    run.training.loop.step = slowly(run.training.loop.step, 1.0)
    saves = [one.seconds for one in of_kind(Checkpointed, run_until(run, Ended))]
    assert len(saves) >= 5
    assert sum(saves) < 0.05 * now[0]


def test_a_long_evaluation_does_not_keep_a_run_from_answering(runner, ticking, monkeypatch):
    monkeypatch.setattr("trainables.worker.runner.SECONDS_PER_CALL", 0.05)
    study = {"env": toy("Constant", length=1000), "steps": 20, "eval": {"episodes": 12}}
    run = runner(config=study, every=math.inf)
    run_until(run, Weights)
    assert [run.advance() for _ in range(29)] == [[]] * 29
    assert find(Report, run_until(run, Ended)).metrics["eval_return"] == 1000
