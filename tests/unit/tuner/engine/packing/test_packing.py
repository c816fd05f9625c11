"""Which runs are packed, on scripted scores and a scripted clock."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

import scripted
from trainables.common.messages import Packed, Unpacked
from tuner.engine.packing.controller import PackingController
from tuner.engine.packing.sizes import PackSizes
from tuner.executors.base import Action, Shrink

INDEPENDENT = ("search=random", "scheduler=none", "trials=40")
STOPS = range(200, 1001, 200)


class Workers:
    """Runs jobs one after another. A run takes a second, and `gain` times less in a pack."""

    def __init__(self, controller, clock, workers=1, gain=2.0, memory=1e12, card=0.0, **report):
        executor = SimpleNamespace(
            max_concurrent=workers, gpu_memory_per_job=card, memory_per_job=lambda: memory
        )
        sizes = PackSizes(controller, executor, memory_bytes=10**9, gpu_bytes=11 * 10**8)
        self.packing = PackingController(controller, sizes, controller.notices.append)
        self.controller, self.record, self.clock, self.gain = (
            controller,
            controller.record,
            clock,
            gain,
        )
        self.fields, self.sizes = {"packable": True, "seconds": 0.1} | report, []

    def take(self):
        if job := self.packing.wants_more and self.packing.next_job():
            self.sizes.append(len(job.members) or 1)
            self.packing.on_started(job.run)
        return job

    def finish(self, job):
        left = {one.run: one for one in job.members or [job]}
        for steps in STOPS:
            rate = 1000 * (self.gain if len(left) > 1 else 1)
            self.clock[0] += len(left) * STOPS.step / rate
            by_run = {run: self._said(one, steps, rate, len(left)) for run, one in left.items()}
            action = self.packing.on_messages(
                job.run, [Packed(by_run)] if job.members else by_run[job.run]
            )
            if action is Action.STOP:
                return
            for run in action.runs if isinstance(action, Shrink) else ():
                del left[run]

    def play(self):
        while job := self.take():
            self.finish(job)
        self.controller.finish()
        return self.sizes

    def _said(self, job, steps, rate, packed):
        score = scripted.noisy_score(job.config, steps)
        report, *end = scripted.report(steps, score, steps == STOPS[-1])
        metrics = report.metrics | {"steps_per_second": rate, "loss": 1.0}
        return [replace(report, metrics=metrics, packed=packed, **self.fields), *end]


@pytest.fixture
def workers(new_study, clock):
    def workers(*overrides, **options):
        controller = new_study(*overrides, max_concurrent=options.get("workers", 1))
        return Workers(controller, clock, **options)

    return workers


@pytest.mark.parametrize(
    ("overrides", "options", "sizes"),
    [
        ((), {}, [1, 16, 16, 7]),
        ((), {"gain": 0.9}, [1, 16, *[1] * 23]),
        ((), {"packable": False}, [1] * 40),
        ((), {"seconds": 5.0}, [1] * 40),
        ((), {"memory": 1.95e9}, [1, *[5] * 7, 4]),
        ((), {"card": 80e9}, [32, 8]),
        ((), {"card": 3.1e9}, [10] * 4),
        (("max_concurrent=13",), {}, [1, 13, 13, 13]),
        (("pack=1",), {}, [1] * 40),
        (("pack=25",), {"gain": 0.9}, [25, 15]),
        (("params.batch_size={int: [1, 1000]}",), {}, [1] * 40),
    ],
)
def test_packs_are_as_large_as_gains_memory_and_settings_allow(workers, overrides, options, sizes):
    assert workers(*INDEPENDENT, *overrides, **options).play() == sizes


def test_runs_of_other_shapes_wait_for_a_pack_of_their_own(workers):
    overrides = (*INDEPENDENT, "params.batch_size={choice: [8, 16]}")
    packed, alone = workers(*overrides), workers(*overrides, "pack=1")
    while job := packed.take():
        assert len({one.config["params"]["batch_size"] for one in job.members}) <= 1
        packed.finish(job)
    packed.controller.finish()
    assert len(packed.sizes) < len(alone.play()) / 3
    assert scripted.gist(packed.record)[1:] == scripted.gist(alone.record)[1:]


def test_the_trials_are_shared_evenly_among_the_workers(workers):
    pool = workers(*INDEPENDENT, "trials=22", workers=3)
    pool.finish(pool.take())
    assert [len(pool.take().members) for _ in range(3)] == [7, 7, 7]
    assert pool.packing.num_running == 3


def test_a_model_has_seen_four_trials_end_for_each_that_runs(workers):
    pool = workers("trials=20", "scheduler=none", workers=2)
    shared = 0
    while job := pool.take():
        ended = sum(trial.state == "completed" for trial in pool.record.trials)
        origins = {pool.record.trials[one.run].origin for one in job.members}
        assert "modelled" not in origins or len(job.members) <= ended / 4
        pool.finish(job)
        shared += "modelled" in origins
    assert shared


@pytest.mark.parametrize("adaptive", ["search=tpe", "scheduler=asha", "step_budget=12000"])
def test_one_worker_packs_nothing_whose_order_would_change_the_study(workers, adaptive):
    assert set(workers(*INDEPENDENT, "trials=12", adaptive).play()) == {1}


def test_a_pruned_run_leaves_its_pack(workers):
    pool = workers("search=random", "pack=12")
    assert pool.play() == [12]
    assert {"pruned", "completed"} == {trial.state for trial in pool.record.trials}
    assert all(trial.steps < 1000 for trial in pool.record.trials if trial.state == "pruned")


def test_confirmation_packs_the_seeds_that_wait_for_no_result(workers):
    assert workers("trials=6", "confirm={top: 1, seeds: 5, baseline: false}").play()[6:] == [5]


@pytest.mark.parametrize("pack", ["auto", 30])
def test_packs_end_within_the_time_limit_and_each_run_is_timed_as_if_alone(workers, pack):
    pool = workers(*INDEPENDENT, "trials=1000", "time_limit=12s", f"pack={pack}")
    sizes = pool.play()
    assert max(sizes) > 4
    assert sizes[-1] == 1
    *whole, _ = pool.record.trials
    assert [trial.wall for trial in whole] == pytest.approx([1] * len(whole), 1e-3)
    assert {trial.state for trial in whole} == {"completed"}


def test_a_run_alone_keeps_its_own_time_when_packs_are_slower(workers):
    pool = workers(*INDEPENDENT, gain=0.5)
    assert pool.play()[-1] == 1
    assert [trial.wall for trial in pool.record.trials] == pytest.approx([1] * 40, 1e-3)


def test_a_run_that_has_barely_begun_does_not_set_the_pace(workers, clock):
    pool = workers(*INDEPENDENT, "trials=1000", "time_limit=12s", workers=2)
    first, second = pool.take(), pool.take()
    pool.finish(first)
    pool.packing.on_started(second.run)
    clock[0] += 0.01  # before its first update a run is far quicker
    pool.packing.on_messages(second.run, pool._said(second, 200, 20_000, 1))
    assert len(pool.take().members) == 5


@pytest.mark.parametrize(
    ("break_up", "later"),
    [
        (lambda packing, name: packing.on_lost(name, "a segmentation fault"), 2),
        (lambda packing, name: packing.on_killed(name), 2),
        (lambda packing, name: packing.on_messages(name, [Unpacked("MemoryError")]), 2),
        (lambda packing, name: packing.on_messages(name, [Unpacked("shared", for_good=True)]), 1),
    ],
)
def test_the_runs_of_a_broken_pack_go_on_alone_and_unblamed(workers, break_up, later):
    pool = workers(*INDEPENDENT, "trials=8", "pack=4")
    break_up(pool.packing, pool.take().run)
    assert [trial.num_failures for trial in pool.record.trials] == [0] * 4
    assert pool.play() == [4, 1, 1, 1, 1, *[later] * (4 // later)]
    assert {trial.state for trial in pool.record.trials} == {"completed"}
    assert "The pack of trials 0, 1, 2, 3 broke up" in pool.controller.notices[0]


def test_a_run_that_fails_in_a_pack_is_tried_again_alone(workers):
    pool = workers(*INDEPENDENT, "trials=4", "pack=4")
    said = {run: scripted.ended("failed", "no licence is free") for run in (2, 3)}
    said |= {run: scripted.report(1000, 0.0, last=True) for run in (0, 1)}
    pool.packing.on_messages(pool.take().run, [Packed(said)])
    assert pool.play() == [4, 1, 1, 1]  # the first is the health check
    assert {trial.state for trial in pool.record.trials} == {"completed"}


def test_packs_that_break_up_never_make_later_ones_larger(workers):
    pool = workers(*INDEPENDENT, "pack=4", workers=2)
    first, second = pool.take().run, pool.take().run
    pool.packing.on_messages(first, [Unpacked("shared", for_good=True)])
    pool.packing.on_killed(second)
    assert set(pool.play()[2:]) == {1}


def test_a_pack_whose_node_is_lost_forms_again(workers):
    pool = workers(*INDEPENDENT, "trials=4", "pack=4")
    pool.packing.on_lost(pool.take().run, "the node has died", blameless=True)
    assert pool.play() == [4, 4]


def test_a_pack_is_suspended_as_one(workers):
    pool = workers(*INDEPENDENT, "pack=4")
    name = pool.take().run
    pool.packing.interrupt("a test")
    assert pool.packing.poll(lambda _: 0.0) == {name: Action.SUSPEND}


@pytest.mark.parametrize(
    ("value", "status"), [("AUTO", 0), ("false", 0), ("8", 0), ("0", 2), ("x", 2)]
)
def test_pack_is_auto_or_a_count(cli, write, value, status):
    outcome = cli("plan" if status else "check", write(f"{scripted.STUDY}pack: {value}\n"))
    assert outcome.status == status
    assert not status or "pack: must be auto, or how many runs" in outcome.err
