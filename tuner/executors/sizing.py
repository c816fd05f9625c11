"""What one trial asks of the cluster, and how many fit at once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from trainables.config import Resources
from tuner.core.errors import InputError
from tuner.core.machine import usable_cores, usable_memory
from tuner.study.plan import refuse_if_too_large

MAX_TRIALS_PER_GPU = 4  # each has its own CUDA context, and they take turns on the card
GPU_ADVICE = "For a fix run tuner doctor, or train on the CPU with --set resources.gpu=0."


class Node(NamedTuple):
    """The resources of a machine, or those that a trial asks for."""

    cpu: float
    gpu: float
    memory: float
    card_memory: float = math.inf
    """That of its smallest GPU."""

    def holds(self, trial: "Node") -> int:
        by_kind = [_fits(self.cpu, trial.cpu), _fits(self.memory, trial.memory)]
        if 0 < trial.gpu < 1:  # a fraction cannot span two cards
            by_kind.append(int(self.gpu) * _fits(1, trial.gpu))
        elif trial.gpu:
            by_kind.append(_fits(self.gpu, trial.gpu))
        return min(by_kind)


class Sizing(NamedTuple):
    trial: Node
    max_concurrent: int


def local_node(wanted: Resources) -> Node:
    """The most that a local Ray could offer. Only Ray can tell how many GPUs it will count."""
    return Node(usable_cores(), math.ceil(wanted.gpu or 0), usable_memory())


def size_trials(
    nodes: Sequence[Node],
    wanted: Resources,
    memory_bytes: int,
    one_a_node: bool = False,
    gpu_bytes: int = 0,
) -> Sizing:
    """Refuses a request that no node can meet, for which Ray would wait forever."""
    trial = Node(wanted.cpu, wanted.gpu or 0.0, memory_bytes)
    if not any(node.cpu for node in nodes):
        raise InputError("--address: no node offers a core. Wait until a worker has joined.")
    for kind in ("cpu", "gpu"):
        asked, most = getattr(trial, kind), max(getattr(node, kind) for node in nodes)
        if asked > most:
            raise InputError(
                f"resources.{kind}: a trial asks for {asked:g}, and no node has more than "
                f"{most:g}. Lower it, or remove it."
            )
    able = [node for node in nodes if node.holds(trial._replace(memory=1))]
    if not able:
        raise InputError("resources: no node has both that many CPUs and GPUs. Lower one of them.")
    refuse_if_too_large(memory_bytes, max(node.memory for node in able), "no node offers more than")
    if one_a_node:  # more than half of the largest
        trial = trial._replace(cpu=max(trial.cpu, max(node.cpu for node in able) // 2 + 1))
    if wanted.gpu is None and (with_gpus := [n for n in able if n.gpu and n.holds(trial)]):
        per_gpu = max(math.ceil(node.holds(trial) / node.gpu) for node in with_gpus)
        smallest = min(node.card_memory for node in with_gpus)
        per_gpu = max(1, int(min(per_gpu, MAX_TRIALS_PER_GPU, smallest / max(gpu_bytes, 1))))
        # Ray counts resources in ten-thousandths.
        trial = trial._replace(gpu=10_000 // per_gpu / 10_000)
    if trial.gpu:
        trial = trial._replace(card_memory=min(node.card_memory for node in able if node.gpu))
    return Sizing(trial, sum(node.holds(trial) for node in able))


def fair_share(room: int, others: Sequence[float]) -> int:
    """How many of `room` trials a study may run, beside studies that use these fractions of it."""
    return max(1, room // (len(others) + 1), math.floor(room * (1 - sum(others)) + 1e-9))


def _fits(available: float, needed: float) -> int:
    return math.floor(available / needed + 1e-9)
