"""What a study asks of an autoscaler, with a list in place of Ray's queue of tasks."""

import math
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from tuner.executors.ray import autoscaling, capacity
from tuner.executors.sizing import Node

TRIAL, SMALL = Node(1, 0, 10), Node(2, 0, 100)


@pytest.fixture
def queued(monkeypatch):
    """The options of the tasks that wait."""
    queued = []

    def options(**asked):
        return SimpleNamespace(remote=lambda: queued.append(SimpleNamespace(**asked)) or queued[-1])

    ray = Mock(wait=lambda tasks, **_: ([], tasks[: len(queued)]), cancel=queued.remove)
    ray.remote = lambda **_: lambda _: SimpleNamespace(options=options)
    monkeypatch.setattr(autoscaling, "ray", ray)
    monkeypatch.setattr(capacity, "ray", ray)
    monkeypatch.setattr(capacity, "internal_kv", Mock(_internal_kv_list=lambda *_, **__: []))
    monkeypatch.setattr(capacity, "has_autoscaler", lambda: True)
    monkeypatch.setattr(capacity, "SECONDS_BETWEEN_LOOKS", 0)
    ray.get_runtime_context().get_job_id.return_value = "job"
    return queued


def study(running, wanted=math.inf, wants_more=True):
    return SimpleNamespace(num_running=running, num_wanted=wanted, wants_more=wants_more)


@pytest.mark.parametrize(
    ("nodes", "most", "controller", "limit", "asked"),
    [
        (1, None, study(2), 2, 6),
        (1, 20, study(2), 2, 18),
        (1, 20, study(2, wanted=3), 2, 1),
        (1, 20, study(1), 2, 0),
        (0, 3, study(1), 1, 3),
        (6, None, study(12), 12, 0),
        (6, 5, study(5), 5, 0),
    ],
)
def test_a_full_study_asks_for_what_it_could_use_within_its_limit(
    queued, nodes, most, controller, limit, asked
):
    own = capacity.Capacity(TRIAL, lambda: dict(enumerate([SMALL] * nodes)), print, most)
    assert (own.limit(controller), len(queued)) == (limit, asked)
    own.limit(controller)
    assert len(queued) == asked
    own.limit(study(limit, wants_more=False))
    assert not queued


def test_memory_is_asked_for_only_where_it_is_what_the_nodes_lack(queued):
    demand = autoscaling.Demand(TRIAL)
    demand.set(1, [SMALL])
    assert [task.memory for task in queued] == [0]
    demand.set(2, [Node(8, 0, 20)])
    assert [task.memory for task in queued] == [10, 10]


def test_a_search_wants_its_running_and_its_remaining_trials(new_study):
    controller = new_study("trials=5", max_concurrent=2)
    first = controller.next_job()
    controller.next_job()
    controller.on_lost(first.run, "gone", blameless=True)
    assert controller.num_wanted == 5
