"""Tells Ray's autoscaler how many more trials a study could run.

The demand is made of tasks that do nothing. `request_resources` holds one request for the whole
cluster, and would keep the nodes of a driver that was killed.
"""

import json
import time
from collections.abc import Callable, Iterable
from typing import Any

import ray
from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
from ray.autoscaler._private.util import format_readonly_node_type
from ray.autoscaler.v2.sdk import get_cluster_resource_state
from ray.experimental import internal_kv

from tuner.executors.sizing import Node

DEFAULT_TRIALS = 8  # as nodes cost money, a study must ask for more with `max_concurrent`
SECONDS_TO_FIRST_STATUS = 10


class Demand:
    def __init__(self, trial: Node) -> None:
        def room_for_a_trial() -> None:  # nested, so that Ray sends it whole
            pass

        needs: dict[str, Any] = {"num_cpus": trial.cpu, "num_gpus": trial.gpu}
        self._task: Any = ray.remote(max_calls=0, max_retries=0, **needs)(room_for_a_trial)
        self._trial, self._memory = trial, 0
        self._waiting: list[Any] = []

    def set(self, trials: int, nodes: Iterable[Node] = ()) -> None:
        """Call it again every few seconds: a task ends as soon as any node has room for it."""
        if waiting := self._waiting:
            waiting = ray.wait(waiting, num_returns=len(waiting), timeout=0)[1]
        # Only if memory is what the nodes lack, as many autoscalers are told of cores alone.
        small = self._trial._replace(memory=1)
        lacks_memory = any(node.holds(self._trial) < node.holds(small) for node in nodes)
        memory = int(self._trial.memory) * lacks_memory
        kept = max(0, trials) if memory == self._memory else 0
        for surplus in waiting[kept:]:
            ray.cancel(surplus)
        self._waiting, self._memory = waiting[:kept], memory
        task = self._task.options(memory=memory)
        self._waiting += [task.remote() for _ in range(trials - len(self._waiting))]


def has_autoscaler(meanwhile: Callable[[], None] | None = None) -> bool:
    """With `meanwhile`, it waits for the first status of a cluster that has only just started."""
    nodes = get_cluster_resource_state(internal_kv.internal_kv_get_gcs_client()).node_states
    if any(node.instance_id for node in nodes):  # version 2 of the autoscaler, or KubeRay
        return True
    deadline = time.monotonic() + SECONDS_TO_FIRST_STATUS
    while not (kinds := _kinds_of_node()) and meanwhile and time.monotonic() < deadline:
        meanwhile()
        time.sleep(0.5)
    started_by_hand = {format_readonly_node_type(node.node_id.hex()) for node in nodes}
    return bool(kinds - started_by_hand)


def _kinds_of_node() -> set[str]:
    """As version 1 of the autoscaler reports them. It also runs where it may add no node."""
    status = json.loads(internal_kv._internal_kv_get(DEBUG_AUTOSCALING_STATUS) or "{}")
    return set(status.get("autoscaler_report", {}).get("active_nodes", ()))
