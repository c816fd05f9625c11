"""One trial as plain messages, so that it runs the same in a Ray worker and without one."""

import math
import time
import traceback
from contextlib import suppress
from typing import Any

from trainables.config import TrainingConfig
from trainables.suite import Suite
from trainables.training import Diverged, Training

Message = dict[str, Any]
OUT_OF_TIME = {"state": "pruned", "reason": "the study's time limit was reached"}


class Trial:
    """Each `advance` gives a message that holds some of these keys.

    - `report`: `steps`, `seconds`, `compile_seconds`, `metrics` and `compiled`; with `episodes`.
    - `notices`: lines for the user.
    - `end`: `state`, `reason`, and `traceback` after an exception. No message follows.
    - `weights`: the networks, with the end of a trial that did not fail or diverge.
    """

    def __init__(
        self, config: TrainingConfig, deadline: float | None = None, reported_steps: int = 0
    ) -> None:
        """`deadline` is in seconds since the epoch, which every node of a cluster agrees on.

        A trial that was paused trains its `reported_steps` again, in silence and to the same end.
        """
        self._config, self._reported_steps = config, reported_steps
        self._deadline = math.inf if deadline is None else time.monotonic() + deadline - time.time()
        self.training: Training | Suite | None = None

    def advance(self) -> Message:
        try:
            return self._advance()
        except Diverged as error:
            return {"end": {"state": "diverged", "reason": str(error)}}
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
            return {
                "end": {"state": "failed", "reason": reason, "traceback": traceback.format_exc()}
            }

    def close(self) -> None:
        if self.training is not None:
            with suppress(Exception):  # the trial's result is in; a broken simulator cannot undo it
                self.training.close()

    def _build(self) -> Training | Suite:
        return Suite(self._config) if self._config.tasks else Training(self._config)

    def _advance(self) -> Message:
        training = self.training = self.training or self._build()
        report = training.advance(self._deadline)
        if self._reported_steps and report.steps <= self._reported_steps:
            return {"end": OUT_OF_TIME} if time.monotonic() >= self._deadline else {}
        accelerators = training.accelerators
        message: Message = {
            "report": {
                "steps": report.steps,
                "seconds": training.seconds,
                "compile_seconds": sum(each.compile_seconds for each in accelerators),
                "metrics": report.metrics,
                "compiled": all(each.compiling for each in accelerators),
            },
            "episodes": report.episodes,
            "notices": [notice for each in accelerators for notice in each.notices],
        }
        if training.done:
            message["end"] = {"state": "completed", "reason": "trained for all of its steps"}
        elif time.monotonic() >= self._deadline:
            message["end"] = OUT_OF_TIME
        if "end" in message:
            message["weights"] = training.weights()
        return message
