"""Trains several trainings as the rows of one model, between the points at which they stop."""

import time
from collections.abc import Sequence
from typing import Any

from trainables.accel.accelerate import Accelerator
from trainables.algorithms.base import Task
from trainables.algorithms.off_policy import OffPolicyLearner
from trainables.algorithms.ppo import PPO
from trainables.envs.state.global_random import GlobalRandom
from trainables.replay.storage import Storage
from trainables.training.build import Training
from trainables.training.loop import Loop
from trainables.training.on_policy_loop import OnPolicyLoop
from trainables.training.pack import rows
from trainables.training.pack.envs import JoinedEnvs, JoinedEpisodes
from trainables.training.replay_building import build_replay, build_rollout_buffer


class SharedRandom(Exception):
    """The rows have drawn from one global generator, so none has the result that it has alone."""


class Pack:
    """`members` have one `pack_key` and one `phase`.

    It borrows their state for a stretch of steps and hands it back. So each one evaluates, reports,
    saves and fails as it does alone, and a pack of fewer can take over at any time.
    """

    def __init__(self, members: Sequence[Training]) -> None:
        self.members, first = members, members[0]
        config, like = first.config, first.accelerator
        self._rows = [slice(i * config.seeds, (i + 1) * config.seeds) for i in range(len(members))]
        self.accelerator = Accelerator(
            compile=like.compiling, threads=like.threads, allow_gpu=like.device.type == "cuda"
        )
        self._global_random = GlobalRandom(config.seed, "training")
        seeds = [seed for member in members for seed in member.config.seed_list]
        params = [row for member in members for row in member.learner.rows]
        task, loops = Task(first.loop.envs.spaces, seeds, config.steps), [m.loop for m in members]
        self._envs = JoinedEnvs(loops, self._rows)
        with self.accelerator.active():
            self.loop = self._build_loop(
                type(first.learner)(params[0], task, self.accelerator, params)
            )
        self.loop.episodes = JoinedEpisodes(loops, self._envs)

    def train(self, until: int, pause: float) -> dict[Training, Exception | SystemExit]:
        """Trains until `until` steps or the time `pause`, and returns what members have failed of.

        While the loop is `mid_round` the members must be left alone, and the next call only ends
        that round. If it raises, they are all unusable.
        """
        loop, errors, resumes_a_round = self.loop, self._envs.errors, self.loop.mid_round
        started, compiling = time.perf_counter(), self.accelerator.compile_seconds
        with self.accelerator.active(), self._global_random.active():
            if not resumes_a_round:
                loop.load_rows(rows.join([member.loop.rows() for member in self.members]))
            while loop.steps < until and time.monotonic() < pause:
                loop.step()
                if (resumes_a_round or errors) and not loop.mid_round:
                    break
        if self._global_random.was_used:
            raise SharedRandom
        if not loop.mid_round:
            state = loop.rows()
            for member, own in zip(self.members, self._rows, strict=True):
                member.loop.load_rows(rows.take(state, own))
        self._share_out(time.perf_counter() - started, self.accelerator.compile_seconds - compiling)
        return {} if loop.mid_round else self._failures()

    def close(self) -> None:
        self.loop.learner.close()

    def _build_loop(self, learner: Any) -> Loop | OnPolicyLoop:
        first, envs = self.members[0], self._envs
        if isinstance(learner, PPO):
            return OnPolicyLoop(envs, build_rollout_buffer(first.config, learner), learner)
        assert isinstance(learner, OffPolicyLearner)
        parts = [storage for member in self.members for storage in member.storages]
        grid = (len(learner.rows), parts[0].n_envs)
        storage = Storage(envs.spaces, grid, parts[0].capacity, parts[0].device)
        loop = Loop(envs, build_replay(storage, learner, envs), learner)
        storage.hold(parts)
        for member in self.members:
            member.learner.close()  # its compiled update would read the replay where it was
        return loop

    def _share_out(self, seconds: float, compiling: float) -> None:
        count = len(self.members)
        for member in self.members:
            member.count_seconds(seconds / count, compiling / count)
            member.accelerator.compile_seconds += compiling / count
            if member.accelerator.compiling and not self.accelerator.compiling:
                member.accelerator.fall_back(self.accelerator.notices[-1])

    def _failures(self) -> dict[Training, Exception | SystemExit]:
        failures = {}
        for place, member in enumerate(self.members):
            try:
                member.check(self._envs.errors.get(place))
            except (Exception, SystemExit) as error:
                failures[member] = error
        return failures


def phase(training: Training) -> object:
    """The same for those of one `pack_key` that can be packed now."""
    loop = training.loop
    if loop.mid_round or not training.can_be_packed:
        return training
    devices = tuple(storage.device for storage in training.storages)
    return loop.steps, loop.masks.current is None, devices
