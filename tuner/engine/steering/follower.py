"""Makes a running study follow its requests, and its jobs a time limit that has changed."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from trainables.common.messages import OUT_OF_TIME, Ended, Message, RunId, Suspended
from tuner.engine.stages import Stages
from tuner.engine.steering.editor import Editor
from tuner.engine.steering.inbox import Inbox
from tuner.results import events
from tuner.results.events import Command
from tuner.results.recorder import Recorder
from tuner.results.trial_record import TrialRecord


@dataclass(frozen=True)
class Runs:
    """A controller's runs, as far as a request affects them."""

    running: Collection[RunId]
    """A live view."""
    add: Callable[[TrialRecord], None]
    requeue: Callable[[Sequence[TrialRecord]], None]
    after_end: Callable[[TrialRecord], None]


class Follower:
    def __init__(
        self,
        recorder: Recorder,
        stages: Stages,
        runs: Runs,
        editor: Editor | None,
        notify: Callable[[str], None],
    ) -> None:
        self._record, self._stages, self._runs, self._editor = recorder.record, stages, runs, editor
        self._inbox = Inbox(recorder, editor.handlers if editor else {}, notify)
        self._outdated: set[RunId] = set()

    def take(self, only: Command | None = None) -> None:
        for event in self._inbox.take(only):
            self._follow(event)

    def is_outdated(self, run: RunId) -> bool:
        """Whether its job's deadline is that of an earlier time limit."""
        return run in self._outdated

    def late(self) -> Collection[RunId]:
        """The jobs that do not know that the time is up."""
        return self._outdated if self._outdated and self._stages.clock.left() <= 0 else ()

    def under_current_limit(self, run: RunId, messages: Sequence[Message]) -> Sequence[Message]:
        """A job that ends at an earlier time limit has only paused."""
        if run in self._outdated and self._stages.clock.left() > 0:
            return [Suspended() if _is_out_of_time(one) else one for one in messages]
        return messages

    def forget(self, run: RunId) -> None:
        self._outdated.discard(run)

    def _follow(self, event: events.Event) -> None:
        runs, stages = self._runs, self._stages
        if isinstance(event, events.Ended):
            if event.run not in runs.running:
                runs.after_end(self._record.find(event.run))
            return
        if isinstance(event, events.TrialAdded):
            runs.add(self._record.trials[event.run])
        assert self._editor
        deadline = stages.clock.deadline
        stages.follow(*self._editor.current())
        if deadline != stages.clock.deadline:
            self._outdated = set(runs.running)
        runs.requeue(stages.interrupted())


def _is_out_of_time(message: Message) -> bool:
    return isinstance(message, Ended) and message.reason == OUT_OF_TIME
