"""Shows a running study or training on the console."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from tuner.core import words
from tuner.core.clock import Clock
from tuner.report.text.summary import make_console, verdict
from tuner.results import feasibility
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord

SHOWN_METRICS = {"last_10_average_returns": "last-10", "eval_return": "eval", "loss": "loss"}


class ConsoleDisplay:
    """Prints each notice and warning once, however many trials give it."""

    def __init__(self, stderr: bool = False, quiet: bool = False) -> None:
        self._out, self._err = make_console(stderr), make_console(stderr=True)
        self._out.quiet = self._err.quiet = quiet
        self._printed: set[str] = set()

    def say(self, *lines: str) -> None:
        self._out.print("\n".join(lines), soft_wrap=True)

    def notify(self, notice: str) -> None:
        if self._is_new(notice):
            self._out.print(notice, style="yellow", soft_wrap=True)

    def warn(self, warning: str) -> None:
        if self._is_new(warning):
            self._err.print(warning, style="yellow", soft_wrap=True)

    def progress(
        self, record: StudyRecord, steps_left: Callable[[], float], clock: Clock
    ) -> AbstractContextManager[Callable[[], None]]:
        if record.is_search:
            from tuner.report.text.progress import Progress  # rich.live is slow to import

            return Progress(self._out, record, steps_left, clock)
        (trial,) = record.trials
        shown = len(trial.curve)

        def show_new_report() -> None:
            nonlocal shown
            if shown != (shown := len(trial.curve)):
                self.say(_report_line(trial))

        return nullcontext(show_new_report)

    def conclude(self, record: StudyRecord, stopped: BaseException | None) -> None:
        if record.is_search:
            self.say("", *verdict(record))
            return
        (trial,) = record.trials
        if stopped:
            saved = f"Its checkpoint is at step {trial.saved_steps:,}. " * bool(trial.checkpoints)
            again = record.resume_command()
            self.warn(f"Training was {stopped}. {saved}Next: {again}")
        elif record.state == "finished":
            cut = "" if trial.state == "completed" else f", when {trial.reason}"
            score = "has no value yet" if trial.score is None else trial.score
            took = words.duration(trial.seconds)
            self.say(f"{record.objective} {score} after {took}{cut}.")
            if record.objective.bounds:
                self.say(f"Constraints: {feasibility.standing(record.objective, trial.metrics)}.")
            if unended := trial.metrics.get("eval_cut_episodes"):
                self.say(f"Evaluation episodes cut before their end: {words.number(unended)}.")
            self.say(f"Next: {words.command('show', record.folder, 0)}")

    def _is_new(self, text: str) -> bool:
        is_new = text not in self._printed
        self._printed.add(text)
        return is_new


def _report_line(trial: TrialRecord) -> str:
    steps, total, metrics = trial.steps, trial.config["steps"], trial.metrics
    known = (pair for pair in SHOWN_METRICS.items() if pair[0] in metrics)  # a script has fewer
    shown = [f"{name} {words.number(metrics[key]):>8}" for key, name in known]
    own = dict.fromkeys((trial.objective.metric, *trial.objective.constrained))
    shown += [
        f"{name} {words.number(metrics.get(name)):>8}"
        for name in own
        if name not in words.OBJECTIVES
    ]
    rate = metrics["steps_per_second"] or 0
    left = f", {words.duration((total - steps) / rate)} left" if rate and steps < total else ""
    return f"{steps:>{len(f'{total:,}')},} steps  {'  '.join(shown)}  {rate:,.0f} steps/s{left}"
