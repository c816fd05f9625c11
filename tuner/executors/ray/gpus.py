"""Tries the GPUs of each node. Ray counts every card that the driver lists, usable or not."""

import time
from collections.abc import Callable
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from trainables.accel.gpus import Card, usable_cards
from tuner.core.errors import InputError
from tuner.executors.ray.capacity import live_nodes, name_of
from tuner.executors.ray.switches import HIDE_OTHER_GPUS
from tuner.executors.sizing import GPU_ADVICE, Node

SECONDS_TO_ANSWER = 300  # loading CUDA's libraries from a network disk can take minutes


class NodeGpus:
    """Ray cannot be told to avoid one card of a node, so a node is usable only if all are."""

    def __init__(self, notify: Callable[[str], None], tried: bool = True) -> None:
        """Unless the GPUs are to be `tried`, Ray's count stands."""
        self._notify, self._tried = notify, tried
        self._asked: dict[str, Any] = {}
        self._cards: dict[str, list[Card]] = {}
        self.faults: dict[str, str] = {}
        """By node id, why its GPUs cannot be used."""

    def first_nodes(self, wanted: float | None) -> list[Node]:
        """Waits for the answers. Refuses if a GPU is `wanted`, and those that Ray counts fail."""
        self._look(SECONDS_TO_ANSWER)
        for key in self._asked:
            self.faults[key] = f"{name_of(key)}: it gave no answer in {SECONDS_TO_ANSWER} s"
        if wanted and self.faults and not self._cards:
            fault = next(iter(self.faults.values()))
            raise InputError(f"resources.gpu: PyTorch cannot use the GPUs of {fault}. {GPU_ADVICE}")
        return list(self.nodes().values())

    def nodes(self) -> dict[str, Node]:
        """The live nodes, without the GPUs that have failed or are still being tried."""
        nodes = self._look(0)
        for fault in self.faults.values():
            self._notify(f"No trial uses the GPUs of {fault}. Run tuner doctor there.")
        for key, node in nodes.items() if self._tried else ():
            memory = min((card.memory for card in self._cards.get(key, ())), default=0)
            nodes[key] = node._replace(gpu=node.gpu if memory else 0, card_memory=memory)
        return nodes

    def _look(self, seconds: float) -> dict[str, Node]:
        nodes, deadline = live_nodes(), time.monotonic() + seconds
        known = {*self._asked, *self._cards, *self.faults}
        new = (key for key in nodes.keys() - known if self._tried and nodes[key].gpu)
        self._asked |= {key: _ask(key) for key in new}
        for key, answer in list(self._asked.items()):
            try:
                self._cards[key] = ray.get(answer, timeout=max(0, deadline - time.monotonic()))
                self.faults.pop(key, None)
            except ray.exceptions.GetTimeoutError:
                continue
            except ray.exceptions.RayError as error:
                cause = str(getattr(error, "cause", error)).strip().partition("\n")[0]
                self.faults[key] = f"{name_of(key)}: {cause.rstrip('.')}"
            del self._asked[key]
        return nodes


def _ask(node: str) -> Any:
    """Reserves no GPU, as other studies may hold them all. The process ends, with its context."""
    task: Any = ray.remote(num_cpus=0, max_retries=0, max_calls=1)(usable_cards)
    return task.options(
        scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False),
        runtime_env={"env_vars": {HIDE_OTHER_GPUS: "0"}},
    ).remote()
