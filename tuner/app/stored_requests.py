"""Takes the requests of a study that no driver is running.

As a script it takes the folder, and 1 if the user has agreed to run that folder's code.
"""

import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from trainables.common.isolation import isolating
from tuner.app.callbacks import OnText, ignore
from tuner.core.machine import usable_memory
from tuner.engine.steering.editor import Editor
from tuner.engine.steering.inbox import Inbox
from tuner.engine.versioning import StudyCode
from tuner.results import journal, trust
from tuner.results.recorder import Recorder


def take_stored(recorder: Recorder, code: StudyCode, warn: OnText = ignore) -> None:
    editor = Editor(recorder.record, code, usable_memory)
    list(Inbox(recorder, editor.handlers, warn, running=False).take())


def main(folder: str, agreed: str) -> None:
    with (
        suppress(journal.StillRunning),  # then its driver takes them
        trust.consent(agreed == "1"),
        isolating(),
        closing(Recorder.take(Path(folder))) as recorder,
    ):
        take_stored(recorder, StudyCode(recorder, ignore, time.time()))


if __name__ == "__main__":
    main(*sys.argv[1:])
