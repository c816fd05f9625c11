"""What a study asks of an autoscaler, with a list in place of Ray's placement groups."""

import contextlib
import math
from types import SimpleNamespace
from unittest.mock import MagicMock, Mock

import pytest

from trainables.config import Resources
from tuner.app.session import Needs, Session
from tuner.executors.ray import autoscaling, capacity
from tuner.executors.sizing import Node

TRIAL, SMALL = Node(1, 0, 10), Node(2, 0, 100)


@pytest.fixture
def queued(monkeypatch):
    """The placement groups that exist."""
    queued = []

    def placement_group(bundles):
        queued.append(group := Mock(bundles=bundles, placed=False, ready=lambda: group))
        return group

    ray = Mock(wait=lambda groups, **_: ([one for one in groups if one.placed], []))
    ray.util = Mock(placement_group=placement_group, remove_placement_group=queued.remove)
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
        (0, 3, study(1), 1, 2),
        (0, 1, study(1), 1, 1),
        (1, 5, study(4), 2, 1),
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


def test_a_trial_gets_new_room_only_after_the_request_has_left_it(queued):
    nodes = {0: SMALL}
    own = capacity.Capacity(TRIAL, lambda: nodes, print, 6)
    assert (own.limit(study(2)), len(queued)) == (2, 4)
    nodes[1] = SMALL
    looks = [(own.limit(study(running)), len(queued)) for running in (2, 2, 4)]
    assert looks == [(2, 0), (4, 0), (4, 2)]


def test_a_request_that_took_a_lost_workers_room_gives_way_for_one_look(queued):
    own = capacity.Capacity(TRIAL, lambda: {0: SMALL}, print, 6)
    own.limit(study(2))
    queued[1].placed = True
    assert [(own.limit(study(2)), len(queued)) for _ in range(2)] == [(2, 0), (2, 4)]


def test_the_request_stays_while_a_worker_changes_trials(queued, monkeypatch):
    own = capacity.Capacity(TRIAL, lambda: {0: SMALL}, print, 6)
    for seconds, running in ((0, 2), (math.inf, 2), (0, 1)):
        monkeypatch.setattr(capacity, "SECONDS_BETWEEN_LOOKS", seconds)
        own.limit(study(running))
        assert len(queued) == 4


def test_a_node_that_joins_by_hand_is_no_sign_of_an_autoscaler(monkeypatch):
    def status():
        nodes.append(SimpleNamespace(instance_id="", node_id=b"1"))
        return {autoscaling.format_readonly_node_type(b"1".hex())}

    nodes = []
    monkeypatch.setattr(autoscaling, "_kinds_of_node", status)
    monkeypatch.setattr(autoscaling, "internal_kv", Mock())
    monkeypatch.setattr(
        autoscaling, "get_cluster_resource_state", lambda _: Mock(node_states=list(nodes))
    )
    assert not autoscaling.has_autoscaler()


def test_the_first_request_holds_its_nodes_until_they_have_been_checked(
    queued, new_study, monkeypatch
):
    def check_nodes(*_, **__):
        held.append(len(queued))

    held, record = [], new_study("trials=3").record
    monkeypatch.setattr(autoscaling, "has_autoscaler", lambda *_: True)
    monkeypatch.setattr(capacity, "live_nodes", lambda: {0: SMALL} if queued else {})
    monkeypatch.setattr("tuner.executors.ray.connection.connect", MagicMock())
    monkeypatch.setattr("tuner.executors.ray.workspace.Workspace", Mock())
    monkeypatch.setattr("tuner.app.session.dashboard", MagicMock())
    gpus, executor = Mock(first_nodes=lambda _: [SMALL]), Mock(check_nodes=check_nodes)
    monkeypatch.setattr("tuner.executors.ray.gpus.NodeGpus", Mock(return_value=gpus))
    monkeypatch.setattr("tuner.executors.ray.executor.RayExecutor", Mock(return_value=executor))
    needs = Needs(Mock(resources=Resources(), envs=[], eval_env=None), 10, None)
    with contextlib.ExitStack() as stack:
        Session(Mock(), address="head:1")._open_executor(stack, record, needs, "storage")
    assert (held, queued) == ([3], [])


def test_memory_is_asked_for_only_where_it_is_what_the_nodes_lack(queued):
    demand = autoscaling.Demand(TRIAL)
    demand.set(1, [SMALL])
    assert [group.bundles for group in queued] == [[{"CPU": 1}]]
    demand.set(2, [Node(8, 0, 20)])
    assert [group.bundles for group in queued] == [[{"CPU": 1, "memory": 10}]] * 2


def test_a_search_wants_its_running_and_its_remaining_trials(new_study):
    controller = new_study("trials=5", max_concurrent=2)
    first = controller.next_job()
    controller.next_job()
    controller.on_lost(first.run, "gone", blameless=True)
    assert controller.num_wanted == 5
