"""The base class of the learners that train on batches from a replay buffer."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor

from trainables.accel.accelerate import Accelerator, Runner
from trainables.algorithms.base import Learner, Task
from trainables.algorithms.batch_queue import BatchQueue
from trainables.algorithms.optimiser import State
from trainables.algorithms.params import OffPolicyParams
from trainables.common.data import AnyBatch, Array, Batch, Lookup

P = TypeVar("P", bound=OffPolicyParams)


class OffPolicyLearner(Learner[P]):
    takes_lookups: ClassVar[bool] = True
    """Any other learner is never given a `Lookup`."""

    def __init__(
        self, params: P, task: Task, accelerator: Accelerator, rows: Sequence[P] = ()
    ) -> None:
        super().__init__(params, task, accelerator, rows)
        shape = (len(task.seeds), params.batch_size)
        self.state["errors"] = torch.zeros(shape, device=accelerator.device)
        self._queue: BatchQueue | None = None
        self._updaters: dict[bool, Runner] = {}

    @abstractmethod
    def update(self, state: State, batch: Batch[Tensor], full: bool) -> None:
        """One gradient step, in place. To be compilable it has fixed shapes, reads no tensor's
        value and draws no random number."""

    @abstractmethod
    def explore(self, observation: Array, steps: int, mask: Array | None = None) -> Array:
        """The actions to train with, once the warm-up is over."""

    def after_step(self, vector_steps: int, n_envs: int) -> None:
        """Called after each step of the environments."""

    def is_full(self, update: int) -> bool:
        """Whether this update, counting from 1, includes the delayed part, such as TD3's actor."""
        return True

    def learn(self, batches: AnyBatch[Any] | Lookup, steps: int) -> None:
        """Makes an update for each `batch_size` samples. Every call must bring the same number."""
        if self._queue is None:
            self._queue = BatchQueue(batches, self.params.batch_size, self.state, self.noise.names)
        queue = self._queue
        queue.load(batches)
        if queue.noise:
            self.noise.draw(queue.noise)
        self.schedule_learning_rate(steps)
        first, self.updates = self.updates + 1, self.updates + queue.depth
        if queue.depth == 1:
            self._updater(queue, self.is_full(first))(1)
            return
        for full, updates in groupby(range(first, self.updates + 1), self.is_full):
            self._updater(queue, full)(len(list(updates)))

    def _updater(self, queue: BatchQueue, full: bool) -> Runner:
        if full not in self._updaters:
            self._updaters[full] = self.accelerator.bind(
                partial(self._update_from, queue, full), [*self.state.values(), queue.cursor]
            )
        return self._updaters[full]

    def _update_from(self, queue: BatchQueue, full: bool) -> None:
        batch = queue.take(self.state)
        reward = self.scaling.rewards(self.state, batch.reward, self.params.n_steps)
        self.update(self.state, batch._replace(reward=reward), full)

    def errors(self) -> Array:
        """The absolute TD error of each sample in the last batch."""
        return self.state["errors"].cpu().numpy()

    def close(self) -> None:
        super().close()
        self._updaters.clear()

    @staticmethod
    def record_metrics(state: State, loss: Tensor, q: Tensor, errors: Tensor) -> None:
        state["errors"].copy_(errors.detach())
        state["loss_sum"].add_(loss.detach())
        state["q_sum"].add_(q.detach().mean(-1))
