"""Shows the progress of a running search: a live table on a terminal, plain lines elsewhere."""

import time
from collections.abc import Callable

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.segment import Segments
from rich.table import Table
from rich.text import Text

from tuner.core import words
from tuner.core.clock import Clock
from tuner.report.text.summary import trial_counts, trial_table
from tuner.results.record import StudyRecord
from tuner.results.trial_record import ABLATION, ACTIVE_STATES, TrialRecord

SECONDS_BETWEEN_FRAMES = 0.5
SECONDS_BETWEEN_LINES = 30
ROWS_KEPT_FREE = 8  # for the dashboard's address above the table, and the bar below it


class Progress:
    def __init__(
        self, console: Console, record: StudyRecord, steps_left: Callable[[], float], clock: Clock
    ) -> None:
        self._console, self._record = console, record
        self._steps_left, self._clock = steps_left, clock
        self._started = self._last_line = time.monotonic()
        self._last_frame = 0.0
        self._announced = {(one.key, one.state) for one in record.all_runs}
        self._steps_before = sum(one.steps for one in self._record.all_runs)
        self._live = None
        if console.is_terminal and not console.is_dumb_terminal:
            self._live = Live(
                console=console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )

    def __enter__(self) -> Callable[[], None]:
        if self._live:
            self._live.start()
        return self.refresh

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()
            self._console.print(self._table())
        else:
            self._announce_ends()

    def refresh(self) -> None:
        now = time.monotonic()
        if now - self._last_frame < SECONDS_BETWEEN_FRAMES:
            return
        self._last_frame = now
        if self._live:
            share, text = self._estimate()
            footer = Table.grid(padding=(0, 1))
            footer.add_row(ProgressBar(1.0, share, width=20), Text(text))
            self._live.update(Group(self._table(), footer), refresh=True)
            return
        self._announce_ends()
        if now - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = now
            running = [_status_line(t) for t in self._record.all_runs if t.state == "running"]
            self._console.print("; ".join([self._estimate()[1], *running]))

    def _announce_ends(self) -> None:
        for trial in self._record.all_runs:
            if trial.state not in ACTIVE_STATES and (trial.key, trial.state) not in self._announced:
                self._announced.add((trial.key, trial.state))
                detail: str | None = words.settings(trial.searched) if trial.of is None else ""
                if trial.state in ("failed", "diverged"):
                    detail = trial.reason
                elif trial.origin == ABLATION and trial.of is not None:
                    if trial.interrupted and not trial.steps:
                        continue
                    own = self._record.trials[trial.of].searched
                    put_back = {key: v for key, v in trial.searched.items() if own.get(key) != v}
                    detail = f"with {words.settings(put_back)}" if put_back else ""
                self._console.print(words.visible_line(f"{_status_line(trial)}  {detail}".rstrip()))

    def _table(self) -> Segments:
        """If not all rows fit, running trials are kept first, then the best, then the newest."""
        trials = list(self._record.all_runs)
        order = [t for t in trials if t.state in ACTIVE_STATES] + self._record.best_trials()[:5]
        chosen = list(dict.fromkeys(trial.key for trial in order + trials[::-1]))
        shown = set(chosen[: max(3, self._console.height - ROWS_KEPT_FREE)])
        return trial_table(self._record, [t for t in trials if t.key in shown], self._console.width)

    def _estimate(self) -> tuple[float, str]:
        """The share of the time that has passed, and a line that says so."""
        elapsed = time.monotonic() - self._started
        done = sum(one.steps for one in self._record.all_runs) - self._steps_before
        allowed = self._clock.deadline and max(0.0, self._clock.left())
        estimates = [elapsed * self._steps_left() / done if done else None, allowed]
        seconds = min((estimate for estimate in estimates if estimate is not None), default=None)
        share = 0.0 if seconds is None else elapsed / (elapsed + seconds)
        remaining = "" if seconds is None else f", about {words.duration(seconds)} left"
        timing = f"{share:.0%}, {words.duration(elapsed)} so far{remaining}"
        return share, f"{timing}: {trial_counts(self._record)}"


def _status_line(trial: TrialRecord) -> str:
    name = f"{trial.id}" if trial.of is None else f"{trial.of} on a fresh seed ({trial.key})"
    score = words.number(trial.score) + " (breaks the constraints)" * (trial.feasible is False)
    return f"trial {name} {trial.state} at {trial.steps:,} steps, score {score}"
