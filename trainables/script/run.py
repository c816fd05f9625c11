"""One seed's run of a script. A thread reads it, so that it never waits for the study."""

import shutil
import signal
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from trainables.common import command_line
from trainables.common.messages import NOTHING_READ, Ended
from trainables.envs import variables
from trainables.script.config import ScriptConfig
from trainables.script.curve import Curve
from trainables.script.lines import LineReader
from trainables.script.output import Line, Output
from trainables.script.process import Process, resource_variables
from trainables.script.read import Read
from trainables.script.reader import Reader
from trainables.script.used_files import UsedFiles

SECONDS_BETWEEN_LOOKS = 0.25
MAX_SIGNAL = 64


class ScriptRun:
    """Hold `lock` to use `curve`, `output` or `unread`. Always `close` it."""

    def __init__(
        self,
        config: ScriptConfig,
        seed: int,
        start: Path,
        own: Path | None,
        news: threading.Event,
    ) -> None:
        """The script starts in `start`. Its `{dir}` is `own`, emptied, or else a temporary folder.

        `news` is set whenever the curve has a point.
        """
        self._news, self.lock = news, threading.Lock()
        self.curve, self.output = Curve(config), Output(config.command)
        self.heard_at = time.monotonic()
        with ExitStack() as undo:
            scratch = tempfile.TemporaryDirectory(prefix="tuner-", ignore_cleanup_errors=True)
            temporary = Path(undo.enter_context(scratch)).resolve()
            own = own or temporary / "run"
            shutil.rmtree(own, ignore_errors=True)
            own.mkdir()
            start = start if start.is_dir() else own  # on a node that was sent no file
            self.used = UsedFiles(temporary / "used", start, own)
            self._reader = _reader(config.read, own)
            variables.expand({"command": config.command}, ("command",))  # names one that is unset
            values = command_line.values_of(config.as_study(), seed, own)
            self.output.keep(f"$ {command_line.for_a_shell(config.command, values)}\n")
            threads = max(1, config.resources.threads // config.seeds)
            added = resource_variables(threads, config.resources.gpu != 0) | self.used.variables
            self._process = Process(command_line.fill(config.command, values), start, added)
            self._scratch = undo.pop_all()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Does not wait."""
        with self.lock:
            self._process.stop()

    def close(self) -> None:
        """Returns once the script and all its descendants have ended."""
        self.stop()
        self._thread.join()
        self._scratch.close()

    def last_lines(self) -> str:
        lines = "".join(f"\n    {line}" for line in self.output.last_lines())
        return f"The script's last lines:{lines}"

    def unread(self) -> str:
        """What was looked for, beside what the script gave."""
        said = self._reader.looked_for(self.output.redacted)
        if len(self.curve.missing) == 1:
            said += [f"Nothing gave its {min(self.curve.missing)}."]
        return "\n".join([self.last_lines(), *said])

    def _follow(self) -> None:
        try:
            looked = 0.0
            while (written := self._process.read(SECONDS_BETWEEN_LOOKS)) is not None:
                if is_due := time.monotonic() - looked >= SECONDS_BETWEEN_LOOKS:
                    looked = time.monotonic()
                with self.lock:
                    self.heard_at = time.monotonic() if written else self.heard_at
                    self._add(self.output.feed(written), is_due)
            with self.lock:
                self._add(self.output.end(), True)
        except Exception as error:
            with self.lock:
                self.curve.end(Ended("failed", f"its output could not be read: {error!r}"))
        status = self._process.close()
        with self.lock:
            self._conclude(status)
        self._news.set()

    def _add(self, lines: list[Line], is_due: bool) -> None:
        for reading in self._reader.read(lines, is_due):
            self.heard_at = time.monotonic()
            self.curve.add(reading)
        self.curve.notices.update(self._reader.notices())
        if self.curve.over:
            self._process.stop()
        if self.curve.points:
            self._news.set()

    def _conclude(self, status: int) -> None:
        curve = self.curve
        if 128 < status <= 128 + MAX_SIGNAL:
            cause = (
                f"the script was ended by signal {status - 128} ({signal.strsignal(status - 128)})"
            )
            curve.end(Ended("failed", cause, self.last_lines()))
        elif status:
            cause = (
                f"the script exited with status {status}: {self.output.last_lines()[-1].strip()}"
            )
            # Another try would start from step 0, so only a failure at the start is worth one.
            curve.end(Ended("failed", cause, self.last_lines(), final=not curve.missing))
        elif curve.missing:
            curve.end(Ended("failed", NOTHING_READ, self.unread()))
        elif not curve.over:
            curve.complete()


def _reader(read: Read, own: Path) -> Reader:
    if read.pattern:
        return LineReader(read.pattern)
    from trainables.script.event_files import EventFiles  # imports tensorboardX

    return EventFiles(read, own)
