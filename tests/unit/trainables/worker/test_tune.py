"""What keeps Tune and its workers cheap, on Tune's own classes. No Ray runs here."""

import gc
import os
import signal
import sys
import weakref
from dataclasses import replace
from unittest.mock import Mock

import pytest
import ray
import torch
from ray import tune
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Trial
from ray.tune.utils import flatten_dict

import trainables.worker.tune
from simulated_cuda import simulated_cuda
from trainables.common import versions
from trainables.common.messages import Ended, Weights, find
from trainables.worker import leaks
from trainables.worker.job import CheckpointConfig, Job
from trainables.worker.tune import Driver, Opaque, Worker
from tuner.executors.ray.executor import RayExecutor
from tuner.executors.sizing import Node, Sizing

JOB = Job(
    {"algorithm": "dqn", "env": "CartPole-v1", "steps": 20},
    checkpoints=CheckpointConfig("nowhere", "trial-0"),
)
CONFIG = {"job": Opaque((JOB, Driver({})))}


@pytest.fixture(autouse=True)
def no_ray(monkeypatch):
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray was to be started"))


@pytest.fixture
def launched(monkeypatch):
    """The `TuneConfig` of a search."""
    monkeypatch.setenv("TUNE_MAX_PENDING_TRIALS_PG", "2")
    monkeypatch.setattr(tune, "Tuner", Mock())
    monkeypatch.setattr("tuner.executors.ray.executor.Capacity", lambda *_: Mock(limit=lambda _: 2))
    controller = Mock(num_running=0, must_leave=False, next_job=lambda: JOB)
    RayExecutor(Sizing(Node(1, 0, 1), 2), Mock(), print).run(controller, Mock())
    return tune.Tuner.call_args.kwargs["tune_config"]


@pytest.fixture
def controller(launched):
    return TuneController(scheduler=launched.scheduler, storage=Mock(), reuse_actors=True)


def add_trial(controller):
    trial = Trial("stub", stub=True)
    trial.placement_group_factory = tune.PlacementGroupFactory([{"CPU": 1}])
    trial.create_placement_group_factory = lambda: None
    controller.add_trial(trial)
    return trial


def choose(controller):
    return controller.scheduler_alg.choose_trial_to_run(controller._wrapped())


def test_a_free_worker_goes_to_the_trial_that_has_none_on_its_way(controller):
    assert choose(controller) is None
    older, newer = add_trial(controller), add_trial(controller)
    assert choose(controller) is newer
    controller._set_trial_status(newer, Trial.RUNNING)
    assert choose(controller) is older


def test_tune_lets_go_of_ended_trials(controller):
    trials = weakref.WeakSet(add_trial(controller) for _ in range(3))
    for trial in trials:
        controller._set_trial_status(trial, Trial.RUNNING)
    del trial
    controller.stop_trial(controller.get_trials()[0])
    controller._schedule_trial_stop(controller.get_trials()[1], exception=RuntimeError())
    controller._maybe_add_actors()
    gc.collect()
    assert [trial.status for trial in trials] == [Trial.RUNNING]


@pytest.fixture
def worker(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(trainables.worker.tune, "Gauge", Mock())
    monkeypatch.setattr(trainables.worker.tune, "setproctitle", Mock())
    worker = Worker.__new__(Worker)  # its constructor asks Ray where it is
    worker.setup(CONFIG)
    yield worker
    gc.unfreeze()


def test_tune_sees_into_neither_jobs_nor_messages(launched, worker):
    config = launched.search_alg.suggest("any")
    assert config["job"].value[0] == replace(JOB, gpu=0)
    while not (result := worker.step())["done"]:
        pass
    assert len(find(Weights, result["messages"].value).content) > 10_000
    assert len(repr(flatten_dict(result | {"config": config}))) < 300


def test_a_worker_frees_each_trial_without_walking_through_its_libraries(worker):
    class Cycle:
        def __init__(self):
            self.itself = self

    for _ in range(3):
        worker.step()
        worker._runner.training.cycle = Cycle()
        cycle = weakref.ref(worker._runner.training.cycle)
        worker.reset_config(CONFIG)
        assert cycle() is None
        assert len(gc.get_objects()) < 10_000
    held = Cycle()
    cycle = weakref.ref(held)
    worker.cleanup()
    del held
    worker.cleanup()
    assert cycle() is None  # alive between two trials, and yet not frozen


def test_a_worker_that_has_outgrown_its_share_takes_no_other_trial(worker, monkeypatch):
    def after_a_trial(megabytes):
        monkeypatch.setattr(leaks, "_resident_bytes", lambda: megabytes * 10**6)
        worker.reset_config(CONFIG)
        return worker.step()

    for megabytes in (594, 785, 890):
        assert not after_a_trial(megabytes)["done"]
    with pytest.raises(trainables.worker.tune.Retired, match="outgrown"):
        after_a_trial(977)


def test_a_worker_that_has_met_a_gpu_error_takes_no_other_trial(worker, monkeypatch):
    with simulated_cuda() as card:
        worker.step()
        card.error = "an illegal memory access was encountered"
        monkeypatch.setattr(torch.cuda, "empty_cache", lambda: torch.ones(1, device="cuda"))
        while not (ended := find(Ended, worker.step()["messages"].value)):
            pass
        assert card.error in ended.reason
        worker.reset_config(CONFIG)
    with pytest.raises(trainables.worker.tune.Retired, match="GPU error"):
        worker.step()


def test_a_worker_with_other_versions_trains_nothing_and_names_both(worker):
    ours = versions.of_this_node()
    worker.reset_config({"job": Opaque((JOB, Driver(ours | {"torch": "1.0"})))})
    said = worker.step()["messages"].value[0].reason
    assert f"torch {ours['torch']}, and the driver has 1.0" in said


def test_a_worker_of_a_shielded_node_outlasts_sigterm_and_its_simulators_do_not(monkeypatch):
    monkeypatch.setattr(os, "register_at_fork", Mock())
    before = signal.getsignal(signal.SIGTERM)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        trainables.worker.tune._handle_sigterm()
        assert callable(signal.getsignal(signal.SIGTERM))
        assert signal.SIGTERM not in signal.pthread_sigmask(signal.SIG_BLOCK, [])
        os.register_at_fork.call_args.kwargs["after_in_child"]()
        assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    finally:
        signal.signal(signal.SIGTERM, before)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])


def test_all_answers_are_read_in_one_step_until_a_worker_is_free(controller, monkeypatch):
    read, calls = [], controller._actor_manager._actor_task_events
    monkeypatch.setattr(ray, "wait", lambda asked, **_: ([one for one in asked if one != 2], []))
    monkeypatch.setattr(ray, "get", lambda call: call)
    for call in range(6):
        calls.track_future(call, on_result=read.append)
    choose(controller)
    controller.scheduler_alg.read_answers(until=lambda: 4 in read)
    assert read == [0, 1, 3, 4]


@pytest.mark.parametrize(("seconds", "calls"), [(1, 1), (5, 3)])
def test_among_many_workers_each_trains_on_until_it_has_news(worker, seconds, calls):
    worker.reset_config({"job": Opaque((JOB, Driver({}, seconds_per_call=seconds)))})
    worker._runner.advance = Mock(side_effect=[[], [], [Weights(b"")], []])
    worker.step()
    assert worker._runner.advance.call_count == calls
