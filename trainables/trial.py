"""One trial as plain messages, so that it runs the same in a Ray worker and without one."""

import math
import time
import traceback
from contextlib import suppress
from typing import Any

from trainables.config import TrainingConfig
from trainables.training import Diverged, Training

Message = dict[str, Any]


class Trial:
    """Each `advance` gives a message that holds some of these keys.

    - `report`: `steps`, `seconds`, `compile_seconds`, `metrics` and `compiled`; with `episodes`.
    - `notices`: lines for the user.
    - `end`: `state`, `reason`, and `traceback` after an exception. No message follows.
    - `weights`: the networks, with the end of a trial that did not fail or diverge.
    """

    def __init__(self, config: TrainingConfig, deadline: float | None = None) -> None:
        """`deadline` is in seconds since the epoch, which every node of a cluster agrees on."""
        self._config = config
        self._deadline = math.inf if deadline is None else time.monotonic() + deadline - time.time()
        self.training: Training | None = None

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

    def _advance(self) -> Message:
        training = self.training = self.training or Training(self._config)
        report = training.advance(self._deadline)
        message: Message = {
            "report": {
                "steps": report.steps,
                "seconds": training.seconds,
                "compile_seconds": training.accelerator.compile_seconds,
                "metrics": report.metrics,
                "compiled": training.accelerator.compiling,
            },
            "episodes": report.episodes,
            "notices": training.accelerator.notices,
        }
        if training.done:
            message["end"] = {"state": "completed", "reason": "trained for all of its steps"}
        elif time.monotonic() >= self._deadline:
            message["end"] = {"state": "pruned", "reason": "the study's time limit was reached"}
        if "end" in message:
            message["weights"] = training.weights()
        return message
