"""Asks every node that could run a trial whether it has this package and reaches the storage."""

import contextlib
import secrets
from collections.abc import Callable
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from trainables.store import open_store
from tuner.cluster.capacity import live_nodes
from tuner.cluster.sizing import Node
from tuner.errors import InputError

SECONDS_TO_ANSWER = 90


def check_nodes(trial: Node, address: str, required: bool, notify: Callable[[str], None]) -> None:
    """Unless the storage at `address` is `required`, a node may work without it."""

    def ask(name: str) -> tuple[str, str] | None:  # nested, so that Ray sends it whole
        try:
            from trainables.store import open_store as open_there
        except ImportError as error:
            return "package", str(error)
        try:
            there = open_there(address)
            there.write(f"{name}-{secrets.token_hex(4)}", there.read(name))
        except OSError as error:
            return "storage", error.strerror or str(error)
        return None

    store, name = open_store(address), f"probe-{secrets.token_hex(4)}"
    store.write(name, b"")
    task: Any = ray.remote(num_cpus=0, max_retries=0)(ask)
    asked = {
        task.options(scheduling_strategy=NodeAffinitySchedulingStrategy(key, False)).remote(
            name
        ): key
        for key, node in live_nodes().items()
        if node.holds(trial)
    }
    answered, _ = ray.wait(list(asked), num_returns=len(asked), timeout=SECONDS_TO_ANSWER)
    store.remove(found for found in store.sizes() if found.startswith("probe-"))
    hosts = {node["NodeID"]: node["NodeManagerHostname"] for node in ray.nodes()}
    for answer in answered:
        problem: tuple[str, str] | None = None
        with contextlib.suppress(ray.exceptions.RayError):  # a node may leave at any time
            problem = ray.get(answer)
        if problem:
            node = f"the node {hosts[asked[answer]]} ({asked[answer][:8]})"
            _report(node, *problem, address, required, notify)


def _report(
    node: str, lacks: str, cause: str, address: str, required: bool, notify: Callable[[str], None]
) -> None:
    if lacks == "package":
        raise InputError(f"--address: {node} needs this version of rl-tuner ({cause}). Install it.")
    mend = "Give storage a folder that every node shares, or an s3:// address that each may write."
    if required:
        raise InputError(f"storage: {node} cannot reach {address}: {cause}. {mend}")
    notify(
        f"Warning: {node} cannot reach the study's folder ({cause}), so its trials keep no "
        f"checkpoints and start over if they are stopped. {mend}"
    )
