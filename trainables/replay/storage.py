"""The most recent transitions of every seed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from trainables.common.data import Array, Spaces, Step
from trainables.replay.observations import Frames, ImageVectors, Vectors
from trainables.replay.ring import Ring


class Storage:
    """Holds positions `oldest` up to `head`, as `Ring` numbers them.

    Observations, which are nearly all of the bytes, are on `device` if there is one. The rest stays
    on the host, so that choosing what to read never waits for the device.
    """

    MUTABLE_STEPS = 2
    """`truncate` can still change the last two of `retained_steps`: the newest and the next."""

    def __init__(
        self,
        spaces: Spaces,
        grid: tuple[int, int],
        capacity: int,
        device: torch.device | None = None,
    ) -> None:
        self.n_envs, self.device = grid[1], device
        self._length = -(-capacity // self.n_envs)
        self.capacity = self._length * self.n_envs
        self._move_to(0)
        self.observation_store = _observation_store(spaces)(spaces, grid, self._length, device)
        kind = np.int64 if spaces.discrete else np.float32
        self.actions = Ring(grid, self._length, spaces.action_shape, kind)
        self.rewards = Ring(grid, self._length, (), np.float32)
        self.continues = Ring(grid, self._length, (), bool)  # the target bootstraps
        self.ends = Ring(grid, self._length, (), bool)  # the next step does not continue this one
        rings = {name: getattr(self, name) for name in ("actions", "rewards", "continues", "ends")}
        self._rings: dict[str, Ring] = self.observation_store.rings | rings
        self._live = Ring(grid, self._length, (), bool) if spaces.idles else None
        self._rings |= {"live": self._live} if self._live else {}
        self._forbidden: Ring | None = None
        self._n_seeds, self._n_actions = grid[0], spaces.n_actions
        self._stack = spaces.frame_stack
        self.bytes_per_vector_step = grid[0] * grid[1] * self.bytes_per_step(spaces)

    @staticmethod
    def bytes_per_step(spaces: Spaces) -> int:
        action = (8 if spaces.discrete else 4) * math.prod(spaces.action_shape)
        masks = spaces.n_actions // 8 if spaces.masks else 0  # in case the environment gives them
        return _observation_store(spaces).bytes_per_step(spaces) + action + masks + 6 + spaces.idles

    @property
    def has_masks(self) -> bool:
        return self._forbidden is not None

    def keep_masks(self) -> None:
        """Adds a bit for each action that a successor forbids. Call it before `add`."""
        grid, shape = (self._n_seeds, self.n_envs), (-(-self._n_actions // 8),)
        self._forbidden = self._rings["forbidden"] = Ring(grid, self._length, shape, np.uint8)

    def successor_masks(self, rows: Array) -> Array | None:
        if self._forbidden is None:
            return None
        return np.asarray(np.unpackbits(self._forbidden.take(rows), -1, self._n_actions) == 0)

    def add(self, observation: Array, action: Array, step: Step, mask: Array | None = None) -> None:
        """`mask` is the successor's."""
        time = self._time
        if self._forbidden:
            self._forbidden.write(time, np.array(0) if mask is None else np.packbits(~mask, -1))
        self.observation_store.write(time, observation, step)
        self.actions.write(time, action)
        self.rewards.write(time, step.learning_reward)
        self.continues.write(time, ~step.terminal if step.may_end else True)
        self.ends.write(time, step.may_end and step.terminal | step.episode_over)
        if self._live:
            self._live.write(time, np.array(True) if step.live is None else step.live)
        self._move_to(time + 1)

    def rows(self, positions: Array) -> Array:
        """Their rows in each ring of the storage's length."""
        return self.rewards.rows(positions, self._time > self._length)

    def since(self, start: int) -> tuple[Array, Array]:
        """The positions from `start` on, and a `[seed, position]` mask of the live ones."""
        new = np.arange(max(start, self.oldest), self.head)
        each = np.broadcast_to(new, (self._n_seeds, len(new)))
        return new, self._live.read(each) if self._live else np.ones(each.shape, bool)

    def truncate(self, where: Array, last: Array, first: Array) -> None:
        """Ends the episodes `where` at their newest step, as a time limit would have."""
        time = self._time - 1
        self.observation_store.truncate(time, where, last, first)
        self.ends.write(time, self.ends.span(time, time + 1)[:, 0] | where)

    @property
    def retained_steps(self) -> range:
        """The vector steps of which some ring holds a part. Frames reach further at both ends."""
        return range(max(0, self._time - self._length - self._stack), self._time + 1)

    def span(self, start: int, stop: int) -> dict[str, Any]:
        """Copies these steps from every ring, for a checkpoint.

        For a step that a ring does not hold, it copies the step in that place. So spans that
        cover `retained_steps`, put back in the order they were taken, restore every ring.
        """
        rings = {name: ring.span(start, stop) for name, ring in self._rings.items()}
        return {"start": start, "rings": rings}

    def put(self, span: dict[str, Any]) -> None:
        for name, values in span["rings"].items():
            self._rings[name].put(span["start"], values)

    def hold(self, parts: Sequence["Storage"]) -> None:
        """Makes these storages of vectors views of this one's seeds, with all that they hold."""
        for name, ring in self._rings.items():
            ring.hold([part._rings[name] for part in parts], parts[0]._time)

    def state_dict(self) -> dict[str, Any]:
        """Leaves out the rings, which `span` copies."""
        return {"time": self._time, "seen": self.observation_store.state_dict()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._move_to(saved["time"])
        self.observation_store.load_state_dict(saved["seen"])

    def _move_to(self, time: int) -> None:
        self._time, self.head = time, time * self.n_envs
        self.oldest = self.head - self.capacity if time > self._length else 0


def _observation_store(spaces: Spaces) -> type[Frames | Vectors]:
    return Frames if spaces.pixels else ImageVectors if spaces.inset else Vectors
