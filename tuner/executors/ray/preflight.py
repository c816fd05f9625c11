"""Asks each node that could run a trial, as it joins, for its versions and about the storage."""

import contextlib
import math
import secrets
import time
from collections.abc import Callable
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from trainables.common import versions
from trainables.common.store import Store
from tuner.core.errors import InputError
from tuner.executors.ray.capacity import SECONDS_BETWEEN_LOOKS, live_nodes, name_of
from tuner.executors.sizing import Node

SECONDS_TO_ANSWER = 90
RELAY_THREADS = 8


class Preflight:
    def __init__(self, trial: Node, address: str, notify: Callable[[str], None]) -> None:
        self._trial, self._address, self._notify = trial, address, notify
        self._marker = f"probe-{secrets.token_hex(4)}"
        Store(address).write(self._marker, b"")  # it goes with the study's other spare files
        self.relay, self._relay_actor = self._marker, _start_relay(self._marker)
        self._known: set[str] = set()
        self._asked: dict[Any, str] = {}
        self._looked = -math.inf

    def check_first_nodes(self, storage_is_required: bool) -> None:
        self._check(SECONDS_TO_ANSWER, storage_is_required)

    def check_late_nodes(self) -> None:
        """Does not wait for answers, so call it often."""
        if time.monotonic() - self._looked >= SECONDS_BETWEEN_LOOKS:
            self._looked = time.monotonic()
            self._check(0, storage_is_required=False)

    def _check(self, seconds: float, storage_is_required: bool) -> None:
        for key, node in live_nodes().items():
            if key not in self._known and node.holds(self._trial):
                self._known.add(key)
                self._asked[self._ask(key)] = key
        asked = list(self._asked)
        for answer in ray.wait(asked, num_returns=len(asked), timeout=seconds)[0] if asked else ():
            key = self._asked.pop(answer)
            with contextlib.suppress(ray.exceptions.RayError):  # a node may leave at any time
                theirs, cause = ray.get(answer)
                self._compare(key, theirs, cause, storage_is_required)

    def _ask(self, node: str) -> Any:
        def ask(address: str, marker: str) -> Any:  # nested, so that Ray sends it whole
            from importlib import metadata

            try:
                from trainables.common.store import why_unreachable
                from trainables.common.versions import of_this_node
            except ImportError as error:
                found = next(iter(metadata.distributions(name="rl-tuner")), None)
                return {"rl-tuner": found.version if found else f"nowhere ({error})"}, None
            return of_this_node(), why_unreachable(address, marker)

        there = NodeAffinitySchedulingStrategy(node, soft=False)
        task: Any = ray.remote(num_cpus=0, max_retries=0)(ask)
        return task.options(scheduling_strategy=there).remote(self._address, self._marker)

    def _compare(self, key: str, theirs: dict[str, str], cause: str | None, required: bool) -> None:
        node = name_of(key)
        if differing := versions.mismatch(theirs, versions.of_this_node()):
            raise InputError(f"--address: {node} {differing}.")
        if cause and required:
            raise InputError(
                f"storage: {node} cannot reach {self._address}: {cause}. Give storage a folder "
                "that every node shares, or an s3:// address that each may write."
            )
        if cause:
            self._notify(f"The checkpoints of {node} travel through Ray, as it cannot reach them.")


def _start_relay(name: str) -> Any:
    """Saves for the nodes that cannot. With tasks, Ray would start a process for most calls."""

    class Relay:  # nested, so that Ray sends it whole
        def call(self, *arguments: Any) -> Any:
            from trainables.common import store

            return store.call(*arguments)

    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    actor: Any = ray.remote(num_cpus=0, max_restarts=-1)(Relay)
    return actor.options(
        name=name, scheduling_strategy=here, max_concurrency=RELAY_THREADS
    ).remote()
