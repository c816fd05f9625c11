"""Tells Ray's autoscaler how many more trials a study could run.

The demand is made of empty placement groups, which end with the driver. Waiting tasks are counted
twice as they move to a new node. `request_resources` holds one request for the whole cluster,
outlives a killed driver, and gets no node at all from version 2 unless all of it can be met.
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
from ray.util.placement_group import PlacementGroup

from tuner.executors.sizing import Node

DEFAULT_TRIALS = 8  # as nodes cost money, a study must ask for more with `max_concurrent`
SECONDS_TO_FIRST_STATUS = 10


class Demand:
    def __init__(self, trial: Node) -> None:
        self._trial, self._bundle = trial, dict[str, float]()
        self._groups: dict[Any, PlacementGroup] = {}
        """By the reference that is ready once a node holds the group."""

    @property
    def is_asking(self) -> bool:
        return bool(self._groups)

    def set(self, trials: int, nodes: Iterable[Node] = ()) -> None:
        """Call it again every few seconds, as a group takes any room that comes free.

        All then give way until the next call, so that a trial that waits for the room gets it.
        """
        if self._groups and ray.wait(list(self._groups), timeout=0)[0]:
            trials = 0
        # Only if memory is what the nodes lack, as many autoscalers are told of cores alone.
        trial, small = self._trial, self._trial._replace(memory=1)
        lacks_memory = any(node.holds(trial) < node.holds(small) for node in nodes)
        bundle = {"CPU": trial.cpu, "GPU": trial.gpu, "memory": int(trial.memory) * lacks_memory}
        kept = max(0, trials) if bundle == self._bundle else 0
        while len(self._groups) > kept:
            ray.util.remove_placement_group(self._groups.popitem()[1])
        self._bundle = bundle
        while len(self._groups) < trials:
            group = ray.util.placement_group([{key: n for key, n in bundle.items() if n}])
            self._groups[group.ready()] = group


def has_autoscaler(meanwhile: Callable[[], None] | None = None) -> bool:
    """With `meanwhile`, it waits for the first status of a cluster that has only just started."""
    deadline = time.monotonic() + SECONDS_TO_FIRST_STATUS
    while True:
        kinds = _kinds_of_node()  # first, or a node that joins now would pass for a kind of its own
        nodes = get_cluster_resource_state(internal_kv.internal_kv_get_gcs_client()).node_states
        if any(node.instance_id for node in nodes):  # version 2 of the autoscaler, or KubeRay
            return True
        if kinds or not meanwhile or time.monotonic() > deadline:
            return bool(kinds - {format_readonly_node_type(node.node_id.hex()) for node in nodes})
        meanwhile()
        time.sleep(0.5)


def _kinds_of_node() -> set[str]:
    """As version 1 of the autoscaler reports them. It also runs where it may add no node."""
    status = json.loads(internal_kv._internal_kv_get(DEBUG_AUTOSCALING_STATUS) or "{}")
    return set(status.get("autoscaler_report", {}).get("active_nodes", ()))
