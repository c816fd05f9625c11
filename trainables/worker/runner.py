"""One trial as plain messages, so that it runs the same in a Ray worker and without one."""

import math
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from trainables.common.store import Files, Store
from trainables.config import TrainingConfig
from trainables.envs.variables import redact
from trainables.training.base import BaseTraining, Diverged, EvaluationFailed, Report
from trainables.training.checkpoint import Checkpoints, Lost
from trainables.training.group import Group
from trainables.training.milestones import Milestones
from trainables.training.probe import probe
from trainables.training.suite import build_training

Message = dict[str, Any]
OUT_OF_TIME = {"state": "pruned", "reason": "the study's time limit was reached"}
SECONDS_A_CALL = 1.0  # so that a request to stop is heard, and a hung trial is told by its silence
MIN_SECONDS_BETWEEN_SAVES = 30.0
MAY_QUOTE_A_SECRET = {"end", "stalled", "restored"}
TRAINING_FOR_EACH_SAVE = 30  # times as long as the last save took, unless the study gives a period


@dataclass(frozen=True)
class CheckpointConfig:
    """Where and when a trial keeps its checkpoints."""

    address: str
    folder: str
    names: Sequence[str] = ()
    """Those that the journal has, oldest first."""
    every: float | None = None
    at_steps: Sequence[int] = ()
    """The reports at which it may be paused."""


class Trial:
    """Each `advance` gives a message that holds some of these keys.

    - `resolved`: the configuration with its defaults, of a trial that was not `built` before.
    - `restored`: the `steps` it goes on from, the episodes `restarted`, and any `problem`.
    - `report`: `steps`, `seconds`, `compile_seconds`, `metrics` and `compiled`; with `episodes`.
    - `saved`: weights that the study asks for on the way, by name.
    - `slow`: the next call may take long, as when it saves a checkpoint.
    - `long`: so may every call, as a user's trainer cannot be paused between reports.
    - `checkpoint`: its `name`, `steps` and `seconds`. Journal it before the next call.
    - `notices`: lines for the user.
    - `suspended`: the answer to `suspend`. No message follows.
    - `stalled`: the `reason` why its checkpoint cannot be loaded for now. No message follows.
    - `end`: `state`, `reason`, and `traceback` after an exception. No message follows.
    - `weights`: the networks, with the end of a sound training.
    - `trained`: the same before the final evaluation, which may crash or hang.
    """

    def __init__(
        self,
        config: TrainingConfig,
        deadline: float | None = None,
        reported_steps: int = 0,
        keeping: CheckpointConfig | None = None,
        store: Files | None = None,
        built: bool = True,
    ) -> None:
        """`deadline` is in seconds since the epoch, which every node of a cluster agrees on.

        What lies between its checkpoint and `reported_steps` is trained again in silence.
        Without `keeping`, each call goes on to the next report.
        """
        self._config, self._reported_steps, self._keeping = config, reported_steps, keeping
        self._deadline = math.inf if deadline is None else time.monotonic() + deadline - time.time()
        self._checkpoints = keeping and Checkpoints(store or Store(keeping.address), keeping.folder)
        self._next_save = math.inf
        self._held: Message | None = None
        self._milestones = Milestones(config)
        self._at_target: Report | None = None
        self._untidy = self._suspending = self._weights_sent = False
        self._built = built
        self.training: BaseTraining | Group | None = None

    def advance(self) -> Message:
        try:
            message = self._advance()
        except Diverged as error:
            message = {"end": {"state": "diverged", "reason": str(error)}}
        except EvaluationFailed as error:
            message = self._rescue() | {"end": {"state": "failed"} | _described(error.__cause__)}
        except (Exception, SystemExit) as error:
            message = {"end": {"state": "failed"} | _described(error)}
        if told := message.keys() & MAY_QUOTE_A_SECRET:
            message |= redact({key: message[key] for key in told}, self._config.as_study())
        return message | {"long": True} if self._config.whole_trainer else message

    def suspend(self) -> None:
        """Asks for a checkpoint, and for nothing after it."""
        self._suspending = True

    def close(self) -> None:
        if self.training is not None:
            with suppress(Exception):  # the trial's result is in; a broken simulator cannot undo it
                self.training.close()

    def _advance(self) -> Message:
        if self._untidy and self._checkpoints:
            self._untidy = False
            with suppress(OSError):  # the next save tidies again
                self._checkpoints.remove_stale()
        held, self._held = self._held, None
        if self._suspending and self._at_target:
            return {"suspended": True}  # a checkpoint would lie beyond a report never sent
        if self._suspending:
            return (held or {}) | self._save() | {"suspended": True}
        if held is not None:
            return held | self._save()
        if not self._built:
            self._config, self._built = probe(self._config).config, True
            return {"resolved": self._config.as_study(), "slow": True}
        if self.training is None and self._keeping:
            return self._begin(self._keeping)
        training = self.training = self.training or build_training(self._config)
        pause = min(time.monotonic() + SECONDS_A_CALL, self._next_save)
        before = self._reported_steps
        report = self._work(training, pause if self._keeping else math.inf)
        message = self._tell(training, report) if report else {}
        if message.get("end") == OUT_OF_TIME:
            return message | self._save()
        over = self._at_target or training.steps >= self._config.steps
        if over and not (report or self._weights_sent):
            self._weights_sent = True
            return {"trained": training.weights()}
        if self._keeping and "end" not in message and not self._at_target:
            at_rung = any(before < at <= self._reported_steps for at in self._keeping.at_steps)
            if at_rung or time.monotonic() >= self._next_save:
                self._held = message
                return {"slow": True}
        return message

    def _work(self, training: BaseTraining | Group, pause: float) -> Report | None:
        """A report that reaches the target waits for the final evaluation."""
        if self._at_target is None:
            report, target = training.work(pause, self._deadline), self._config.target_score
            score = report.metrics["score"] if report and report.settled else None
            if target is None or score is None or score < target:
                return report
            self._at_target = report
            return None
        if (evaluated := training.conclude(pause)) is None:
            return None
        return replace(self._at_target, metrics=self._at_target.metrics | evaluated)

    def _begin(self, keeping: CheckpointConfig) -> Message:
        """From the newest checkpoint that is not proven damaged, or else from the start."""
        assert self._checkpoints
        restarted, problem = 0, None
        self.training = build_training(self._config)
        for name in reversed(keeping.names):
            try:
                restarted = self._checkpoints.load(name, self.training)
                break
            except Lost as error:
                problem = problem or f"{name} cannot be used: {error}"
                self._start_afresh()
            except (Exception, SystemExit) as error:
                self.close()
                self.training = None  # half loaded, and never to be saved
                return {"stalled": _described(error)}
        self._next_save = time.monotonic() + (keeping.every or MIN_SECONDS_BETWEEN_SAVES)
        if not (keeping.names or self._reported_steps):
            return {}
        steps = self.training.steps
        return {"restored": {"steps": steps, "restarted": restarted, "problem": problem}}

    def _rescue(self) -> Message:
        """The training itself is sound, so another try need only evaluate."""
        assert self.training
        message: Message = {}
        with suppress(Exception):
            message["weights"] = self.training.weights()
            message |= {} if self._at_target else self._save()
        return message

    def _start_afresh(self) -> None:
        self.close()
        self.training = None  # its replay goes before the next is made
        self.training = build_training(self._config)

    def _save(self) -> Message:
        if not (self.training and self._checkpoints and self._keeping):
            return {}
        started = time.monotonic()
        try:
            name = self._checkpoints.save(self.training)
        except OSError as error:
            cause = error.strerror or str(error)
            notice = f"A checkpoint could not be saved in {self._keeping.address}: {cause}."
            message: Message = {"notices": [f"{notice} Training goes on without it."]}
        else:
            saved = {"name": name, "steps": self.training.steps}
            message = {"checkpoint": saved | {"seconds": time.monotonic() - started}}
            self._untidy = True
        now = time.monotonic()
        usual = max(MIN_SECONDS_BETWEEN_SAVES, TRAINING_FOR_EACH_SAVE * (now - started))
        self._next_save = now + (self._keeping.every or usual)
        return message

    def _tell(self, training: BaseTraining | Group, report: Report) -> Message:
        accelerators = training.accelerators
        message: Message = {}
        if not self._reported_steps or report.steps > self._reported_steps:
            if names := self._milestones.passed(report, self._reported_steps):
                message["saved"] = dict.fromkeys(names, training.weights())
            self._reported_steps = report.steps
            message["report"] = {
                "steps": report.steps,
                "seconds": training.seconds,
                "compile_seconds": sum(each.compile_seconds for each in accelerators),
                "metrics": report.metrics,
                "compiled": all(each.compiling for each in accelerators),
            }
            message["episodes"] = report.episodes
            message["notices"] = [notice for each in accelerators for notice in each.notices]
        if self._at_target:
            reason = f"reached the target score of {self._config.target_score:g}"
            message["end"] = {"state": "completed", "reason": reason}
        elif training.done:
            message["end"] = {"state": "completed", "reason": "trained for all of its steps"}
        elif time.monotonic() >= self._deadline:
            message["end"] = OUT_OF_TIME
        if "end" in message:
            message["weights"] = training.weights()
        return message


def _described(error: BaseException | None) -> dict[str, str]:
    lines = traceback.format_exception(error)
    return {"reason": f"{type(error).__name__}: {error}", "traceback": "".join(lines)}
