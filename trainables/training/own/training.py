"""Adapts a user's trainer to `BaseTraining`, for one seed."""

import time
from bisect import bisect_right
from functools import partial
from statistics import fmean
from typing import Any

import torch

from trainables.common.data import Array
from trainables.common.episodes import WINDOWS
from trainables.common.messages import Metrics
from trainables.config import TrainingConfig
from trainables.envs.state.global_random import GlobalRandom
from trainables.envs.wrappers import normalizers
from trainables.evaluation.evaluate import evaluate_sequentially, metrics_of, statistics_to_keep
from trainables.own.state import OwnRandom, from_weights, to_weights
from trainables.policy import Player, trainer
from trainables.training import transfer
from trainables.training.base import BaseTraining, Diverged
from trainables.training.own import heartbeat
from trainables.training.own.monitor import Monitor
from trainables.training.weights import read_weights


class OwnTraining(BaseTraining):
    def __init__(self, config: TrainingConfig) -> None:
        super().__init__(config)
        self._monitor = Monitor(config)
        self._random = OwnRandom(config.seed, self.accelerator.device)
        self.episodes = self._monitor.episodes
        saved = read_weights(config.start_from, transfer.KEY) if config.start_from else None
        self._monitor.statistics.start = normalizers.from_weights(saved.row(0)) if saved else {}
        with self.accelerator.active(), self._random.active():
            self._trainer = self._monitor.build_trainer(self.accelerator.device.type)
            if saved:
                files = from_weights(transfer.own_state(saved, config.algorithm))
                trainer.load_files(self._trainer, files)

    @property
    def steps(self) -> int:
        return self._monitor.steps

    def tensors(self) -> dict[str, torch.Tensor]:
        statistics = {name: torch.from_numpy(rows) for name, rows in self._statistics().items()}
        return to_weights([trainer.saved_files(self._trainer)]) | statistics

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "files": trainer.saved_files(self._trainer),
            "steps": self.steps,
            "episodes": self.episodes.state_dict(),
            "random": self._random.state_dict(),
            "statistics": self._monitor.statistics.state_dict(),
        }

    def load_state_dict(self, saved: dict[str, Any]) -> int:
        super().load_state_dict(saved)
        self._monitor.steps, restarted = saved["steps"], len(self._monitor.made)
        self.episodes.load_state_dict(saved["episodes"])
        self._monitor.statistics.load_state_dict(saved["statistics"])
        for env in self._monitor.made:
            env.seeded = False
        with self.accelerator.active(), self._random.active():
            trainer.load_files(self._trainer, saved["files"])
        self._random.load_state_dict(saved["random"])
        return restarted if self.steps else 0

    def close(self) -> None:
        for env in (*self._monitor.made, *self._monitor.eval_envs):
            env.close()

    def _train(self, until: int, pause: float) -> None:
        """A trainer that steps no monitored environment reports its own returns instead."""
        while (before := self.steps) < until and time.monotonic() < pause:
            returns = None
            with self._random.active(), self._monitor.within_budget():
                returns = self._trainer.advance(until - before)
            if self.steps == before:
                self._monitor.steps = until
                for total in () if returns is None else returns:
                    self.episodes.add_return(0, float(total), until)
        if not self.episodes.is_finite():
            raise Diverged(self.steps)

    def _extend_curves(self) -> None:
        """Adds a point for each report that is due, including those that `advance` ran past."""
        every, (returns,) = self.config.report_every, self.episodes.returns
        due = range((self._reported_steps // every + 1) * every, self.config.steps + every, every)
        for steps in (min(steps, self.config.steps) for steps in due):
            if steps <= self.steps and (ended := bisect_right(self.episodes.end_steps[0], steps)):
                self._curves[0].append(fmean(returns[:ended][-WINDOWS[0] :]))

    def _run_evaluation(self, pause: float) -> list[Metrics]:
        """Like a trainer's training, this cannot be paused."""
        if (act := getattr(self._trainer, "act", None)) is None:
            return [self._unevaluated]
        statistics = self._statistics()
        player = partial(Player, self.config, act=act, statistics=statistics)
        steps = evaluate_sequentially(self.config, player, statistics)
        with GlobalRandom(self.config.seed, "playing").active():
            try:
                while True:
                    next(steps)
                    heartbeat.beat()
            except StopIteration as over:
                return metrics_of(over.value, self.config)

    def _statistics(self) -> dict[str, Array]:
        return statistics_to_keep(self.config, self._monitor.statistics.moments())

    def _take_averages(self) -> Metrics:
        return {"loss": None, "mean_max_q": None}
