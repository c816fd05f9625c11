"""How many trials a study may run now, as nodes come and go and other studies share them."""

import json
import math
import time
from collections.abc import Callable, Sequence

import ray
from ray.experimental import internal_kv

from tuner.executors.base import Controller
from tuner.executors.ray.autoscaling import DEFAULT_TRIALS, Demand, has_autoscaler
from tuner.executors.sizing import Node, fair_share

SECONDS_BETWEEN_LOOKS = 2.0
SECONDS_TO_FORGET = 20.0  # a study whose driver was killed
STUDIES = b"tuner studies"


def live_nodes() -> dict[str, Node]:
    return {
        node["NodeID"]: Node(*(node["Resources"].get(key, 0) for key in ("CPU", "GPU", "memory")))
        for node in ray.nodes()
        if node["Alive"]
    }


def name_of(key: str) -> str:
    hosts = {node["NodeID"]: node["NodeManagerHostname"] for node in ray.nodes()}
    return f"the node {hosts[key]} ({key[:8]})"


class Capacity:
    """Each study posts the part of the cluster that it uses, in Ray's own key-value store."""

    def __init__(
        self,
        trial: Node,
        nodes: Callable[[], dict[str, Node]],
        notify: Callable[[str], None],
        most: int | None = None,
    ) -> None:
        """`most` is the study's own limit."""
        self._trial, self._nodes, self._notify, self._most = trial, nodes, notify, most
        self._demand: Demand | None = None
        self._key = ray.get_runtime_context().get_job_id().encode()
        self._looked, self._max_concurrent = -math.inf, 1

    def limit(self, controller: Controller) -> int:
        if time.monotonic() - self._looked >= SECONDS_BETWEEN_LOOKS:
            self._looked = time.monotonic()
            nodes = list(self._nodes().values())
            room = sum(node.holds(self._trial) for node in nodes)
            if room:
                self._post(controller.num_running / room)
            else:
                self._notify("No node can hold a trial now. The study waits for one to join.")
            share = fair_share(room, self._others())
            self._max_concurrent = min(share, self._most or share)
            self._ask_for_more(controller, min(share, room), nodes)
        return self._max_concurrent

    def _ask_for_more(self, controller: Controller, share: int, nodes: Sequence[Node]) -> None:
        if self._demand is None and has_autoscaler():
            self._demand = Demand(self._trial)
        if self._demand:
            wanted = min(controller.num_wanted, self._most or DEFAULT_TRIALS)
            is_full = controller.wants_more and controller.num_running >= share
            self._demand.set(int(wanted) - share if is_full else 0, nodes)

    def leave(self) -> None:
        internal_kv._internal_kv_del(self._key, namespace=STUDIES)

    def _post(self, part: float) -> None:
        internal_kv._internal_kv_put(self._key, json.dumps([time.time(), part]), namespace=STUDIES)

    def _others(self) -> Sequence[float]:
        keys = set(internal_kv._internal_kv_list(b"", namespace=STUDIES)) - {self._key}
        values = (internal_kv._internal_kv_get(key, namespace=STUDIES) for key in keys)
        posts = [json.loads(value) for value in values if value]
        return [part for posted, part in posts if time.time() - posted < SECONDS_TO_FORGET]
