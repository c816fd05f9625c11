"""Finds the runs that have lost a report, and says how far to retrain them."""

from typing import Any, cast

from trainables.common.objective import Objective
from tuner.results import events
from tuner.results.events import End, Redo
from tuner.results.trial_record import ACTIVE_STATES, Key, TrialRecord

# Copied from `trainables.config`, which imports PyTorch.
REPORTS, MAX_STEPS_BETWEEN_REPORTS = 20, 5_000


class LostReports:
    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._lost: set[Key] = set()
        self._late: dict[Key, str] = {}
        """The runs with a late report and no sign of damage, and their environments."""
        self._on_time: set[str] = set()

    @property
    def runs(self) -> set[Key]:
        """A late report means a lost one only in an environment whose others come on time."""
        return self._lost | {key for key, env in self._late.items() if env in self._on_time}

    def check(self, run: TrialRecord, event: events.RunEvent, after_gap: bool) -> None:
        """Call it before `event` is applied. `after_gap`: lines were lost since its last report."""
        every, suspect = report_every(run.config), after_gap or (event.seq is None and run.began)
        match event:
            case events.Reported(steps=steps):
                lost = after_gap and _was_due(run, steps)
                env, spacing = repr(run.config.get("env")), (steps - run.steps) / every
                is_own = ":" in str(run.config.get("algorithm"))  # it may overshoot at will
                if 0.75 <= spacing <= 1.25 and steps < run.config["steps"]:
                    self._on_time.add(env)
                elif event.seq is None and spacing > 1.25 and _was_due(run, steps) and not is_own:
                    self._late[run.key] = env
            case events.Checkpointed(steps=steps):
                lost = after_gap and _was_due(run, steps + every)
            case events.Ended(state="completed"):
                lost = bool(suspect) and not has_final_report(run, self._objective)
            case events.Ended(rung=int(rung)):
                lost = bool(suspect) and run.steps < rung
            case _:
                lost = after_gap and isinstance(event, events.Ended)
        if lost:
            self._lost.add(run.key)


def redo(run: TrialRecord) -> Redo:
    """A run that completed or failed does so again by itself. Any other is given its end."""
    if run.state == "completed":
        return Redo(run.config["steps"] + 1)
    if run.state in ACTIVE_STATES or run.interrupted:
        return Redo(run.steps + 1)
    end = End(cast(events.EndState, run.state), run.reason or "", run.rung)
    return Redo(max(run.steps + run.has_failed, run.rung or 0), end)


def report_every(config: dict[str, Any]) -> int:
    even: int = -(-config["steps"] // REPORTS)
    if Objective.of(config).needs_evaluation:
        return int(config.get("eval", {}).get("every") or even)
    return min(even, MAX_STEPS_BETWEEN_REPORTS)


def has_final_report(run: TrialRecord, objective: Objective) -> bool:
    target = run.config.get("target_score")
    at_target = target is not None and objective.has_reached(target, run.metrics)
    evaluated = run.metrics.get("eval_return") is not None
    return run.steps >= run.config["steps"] or (at_target and evaluated)


def _was_due(run: TrialRecord, steps: int) -> bool:
    """Whether a report was due after the run's last one, and before its next at `steps`."""
    every = report_every(run.config)
    last_due = (steps - 1 if steps == run.config["steps"] else steps - every) // every
    return last_due > run.steps // every
