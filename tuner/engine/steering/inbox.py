"""Takes the requests in a study's folder, each exactly once.

A request takes effect in one journal event, which carries it. So after a crash the journal shows
whether it has, even if its file has no answer yet.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from tuner.core import words
from tuner.core.errors import InputError, TunerError
from tuner.results import events, requests
from tuner.results.events import Command, Request
from tuner.results.record import StudyRecord
from tuner.results.recorder import Recorder
from tuner.results.requests import Answer, Posted
from tuner.results.trial_record import UNFINISHED

SECONDS_BETWEEN_LOOKS = 0.25
Handler = Callable[[Request], list[events.Event]]
"""Gives a request's events, of which the last carries it. Raises `InputError` for a bad one."""


class Inbox:
    def __init__(
        self,
        recorder: Recorder,
        handlers: Mapping[Command, Handler],
        notify: Callable[[str], None],
        running: bool = True,
    ) -> None:
        """`handlers` is for the requests other than `stop`."""
        self._recorder, self._record, self._running = recorder, recorder.record, running
        self._notify = notify
        self._handlers: dict[Command, Handler] = {
            "stop": partial(_stop, recorder.record),
            **handlers,
        }
        self._waiting: list[Request] = []
        self._taken: set[int] = set()
        self._looked = -math.inf

    def take(self, only: Command | None = None) -> Iterator[events.Event]:
        """Yields each event once it is journalled. Call it as often as you like."""
        for request in [one for one in self._look() if only in (None, one["command"])]:
            self._waiting.remove(request)
            if not (taken := self._journalled(request)):
                try:
                    effects = self._effects_of(request)
                except Exception as error:  # a request must never end the study
                    cause = "" if isinstance(error, TunerError) else f"{type(error).__name__}: "
                    self._answer(request, Answer(f"{cause}{error}", refused=True))
                    continue
                for event in effects:
                    self._recorder.write(event)
                    yield event
                taken = self._record.requests[-1]
            self._answer(request, Answer(self._describe(taken), taken["trial"]))

    def _look(self) -> list[Request]:
        if time.monotonic() - self._looked >= SECONDS_BETWEEN_LOOKS:
            self._looked = time.monotonic()
            found = list(requests.read_all(self._record.folder, but=self._taken))
            self._waiting = [one.request for one in found if one.answer is None]
            # The number of a refused request is used again.
            self._taken |= {
                one.request["number"] for one in found if one.answer and not one.answer.refused
            }
        return self._waiting

    def _journalled(self, request: Request) -> Request | None:
        same = (one for one in self._record.requests if one["number"] == request["number"])
        return next((one for one in same if one["sent"] == request["sent"]), None)

    def _effects_of(self, request: Request) -> list[events.Event]:
        record, command = self._record, request["command"]
        if not record.is_search:
            raise InputError(f"{record.folder}: holds one training. Only a search can be steered.")
        if command not in self._handlers:
            raise InputError(
                f"{record.folder}: confirm or ablate is running, and takes no {command}. "
                "Wait for its end, or stop it."
            )
        effects = self._handlers[command](request)
        return effects if self._running else [events.Steered(events.FORMAT, record.owner), *effects]

    def _describe(self, request: Request) -> str:
        if request["trial"] is None:
            keys = ", ".join(one.partition("=")[0] for one in request["settings"])
            if request["number"] in self._record.idle_edits:
                return f"Nothing changed: the study already had that {keys}."
            return f"Changed {keys}."
        trial = self._record.trials[request["trial"]]
        if request["command"] == "stop":
            return f"Trial {trial.id} is stopped at {trial.steps:,} steps."
        return f"Trial {trial.id} is enqueued: {words.settings(trial.searched)}"

    def _answer(self, request: Request, answer: Answer) -> None:
        answer.stored = not self._running
        requests.write(self._record.folder, Posted(request, answer))
        what = "A request is refused" if answer.refused else f"Request {request['number']}"
        self._notify(f"{what}: {answer.text}")


def _stop(record: StudyRecord, request: Request) -> list[events.Event]:
    number, count = request["trial"], len(record.trials)
    if number is None or not 0 <= number < count:
        has = f"Its trials are 0 to {count - 1}." if count else "None has begun yet."
        raise InputError(f"--trial {number}: the study has no such trial. {has}")
    if (trial := record.trials[number]).state not in UNFINISHED:
        raise InputError(f"--trial {number}: has ended already, as {trial.state}: {trial.reason}.")
    return [events.Ended(number, "pruned", requests.STOPPED, request=request)]
