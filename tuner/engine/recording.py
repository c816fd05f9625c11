"""Turns a worker's messages into journal events."""

from collections.abc import Callable

from trainables.common.messages import (
    Checkpointed,
    Ended,
    Message,
    Notice,
    Printed,
    Report,
    Resolved,
    Restored,
    Weights,
)
from tuner.report.text.resumption import restoration_notice
from tuner.results import events
from tuner.results.recorder import Recorder
from tuner.results.script_output import append_output, output_files
from tuner.results.trial_record import TrialRecord
from tuner.space import space


class MessageRecorder:
    def __init__(self, recorder: Recorder, notify: Callable[[str], None]) -> None:
        self._recorder, self._notify = recorder, notify
        self._boards = None
        if recorder.record.is_search:  # `train` starts sooner without this import
            from tuner.results.tensorboard import TensorBoardWriter

            self._boards = TensorBoardWriter()

    def record(self, run: TrialRecord, message: Message) -> None:
        """Leaves out a failure, as the controller first finds out whose fault it is."""
        recorder = self._recorder
        match message:
            case Resolved(config):
                escaped = {key: space.escape(value) for key, value in config.items()}
                recorder.write(events.Resolved(run.key, escaped))
            case Restored(steps, restarted, problem):
                recorder.write(events.Restored(run.key, steps, restarted, problem))
                if notice := restoration_notice(run):
                    self._notify(notice)
            case Report():
                fields = {key: one for key, one in vars(message).items() if key != "packable"}
                recorder.add_report(run, **fields)
                if self._boards:
                    self._boards.write(recorder.record.folder_of(run), run.steps, run.metrics)
            case Weights(content, milestone):
                recorder.save_weights(run, content, milestone)
            case Checkpointed(name, steps, seconds):
                recorder.write(events.Checkpointed(run.key, name, steps, seconds))
            case Printed(seed, text):
                append_output(output_files(recorder.record.folder_of(run), run.seeds)[seed], text)
            case Notice(text):
                self._notify(text)
            case Ended(state, reason) if state != "failed":
                recorder.end(run, state, reason)
