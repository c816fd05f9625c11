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
        self._peak = 0
        """The most that ran since the last look, which may fall between two trials of a worker."""

    def limit(self, controller: Controller) -> int:
        self._peak = max(self._peak, controller.num_running)
        if time.monotonic() - self._looked >= SECONDS_BETWEEN_LOOKS:
            self._looked = time.monotonic()
            nodes = list(self._nodes().values())
            room = sum(node.holds(self._trial) for node in nodes)
            if room:
                self._post(controller.num_running / room)
            else:
                self._notify("No node can hold a trial now. The study waits for one to join.")
            share = fair_share(room, self._others())
            limit = min(share, self._most or share)
            if self._demand is None and has_autoscaler():
                self._demand = Demand(self._trial)
            if self._demand and self._demand.is_asking and limit > self._max_concurrent:
                # The new room is used from the next look. A trial that had to wait while the
                # request still held it would make the autoscaler add one more node.
                self._demand.set(0)
            else:
                self._max_concurrent = limit
                if self._demand:
                    self._demand.set(self._missing(controller, min(share, room)), nodes)
            self._peak = 0
        return self._max_concurrent

    def _missing(self, controller: Controller, share: int) -> int:
        """A trial that waits for its worker is a request already, so it is not counted again."""
        if not controller.wants_more or self._peak < share:
            return 0
        missing = int(min(controller.num_wanted, self._most or DEFAULT_TRIALS)) - self._peak
        # Its request names memory, though, which an autoscaler may take for impossible.
        return missing if share else max(1, missing)

    def leave(self) -> None:
        internal_kv._internal_kv_del(self._key, namespace=STUDIES)

    def _post(self, part: float) -> None:
        internal_kv._internal_kv_put(self._key, json.dumps([time.time(), part]), namespace=STUDIES)

    def _others(self) -> Sequence[float]:
        keys = set(internal_kv._internal_kv_list(b"", namespace=STUDIES)) - {self._key}
        values = (internal_kv._internal_kv_get(key, namespace=STUDIES) for key in keys)
        posts = [json.loads(value) for value in values if value]
        return [part for posted, part in posts if time.time() - posted < SECONDS_TO_FORGET]
