"""What every report shows of a study: its winner, its baseline and what its keys explain."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, Literal

from trainables.common import command_line
from tuner.core import words
from tuner.report.analysis.importance import Importance, importance_at
from tuner.report.analysis.parameters import Parameter, parameters_of
from tuner.report.analysis.stages import Stage, stages_of
from tuner.report.analysis.tradeoffs import Tradeoff, tradeoffs_of
from tuner.results import feasibility
from tuner.results.migrations import omitted_seeds
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord
from tuner.space import space

Basis = Literal["confirmed", "search", "provisional", "training"]


@dataclass(frozen=True)
class Score:
    """A mean over seeds. Only a confirmed one has an interval and each seed's score."""

    basis: Basis
    mean: float
    seeds: list[int]
    interval: list[float] | None = None
    scores: list[float] | None = None


class Outcome:
    def __init__(self, record: StudyRecord, label: str | None = None) -> None:
        self.record, self.winner = record, record.best()
        self.label: str = label or record.study["name"]
        """Unique among the studies that are compared."""
        self.config = self.winner.config if self.winner else record.study
        if command := self.config.get("command"):
            self.algorithm, self.env = command_line.title(command), "its own environment"
        else:
            self.algorithm = _name(space.parse(self.config["algorithm"], ("algorithm",), []))
            self.env = _name(space.parse(self.config["env"], ("env",), []))
        self.objective = record.objective.metric
        self.objective_in_words = words.OBJECTIVES.get(self.objective, self.objective)
        self.objective_in_words += "" if record.objective.maximize else ", lower is better"
        bounds = " and ".join(map(str, record.objective.bounds))
        self.constraints_in_words = bounds and f", with {bounds}"
        self.goal = f"{record.objective}{self.constraints_in_words}"
        """Equal for studies that optimise the same thing."""
        self.breaks = feasibility.winner_is_feasible(record) is False
        """Whether the winner breaks the constraints."""
        self.winner_metrics = feasibility.winner_metrics(record)

        confirmed = record.confirmed or {}
        self.verdict: str | None = confirmed.get("verdict")
        self.difference: dict[str, Any] | None = confirmed.get("difference")
        self.score = _confirmed_score(confirmed) or _trial_score(record, self.winner)
        self.caveats: list[str] = list(confirmed.get("caveats", ()))
        if confirmed.get("baseline") and (failed := omitted_seeds(confirmed["baseline"])):
            self.caveats.append(
                f"The baseline's score leaves out {words.counted(failed, 'seed')} that failed, "
                "diverged or had no score."
            )

        first = next((trial for trial in record.trials[:1] if trial.origin == "baseline"), None)
        self.baseline_trial = first if record.is_search else None
        self.baseline_won = self.winner is not None and self.winner is self.baseline_trial
        self.baseline = _confirmed_score(confirmed.get("baseline"))
        """None if the baseline is itself the winner, or has no score after all of its steps."""
        if not self.baseline and first and first is not self.winner and first.state == "completed":
            self.baseline = _trial_score(record, first)

    def runs_behind(self, trial: TrialRecord, score: Score) -> list[TrialRecord]:
        """The runs that gave a winner's or a baseline's score, without those that failed."""
        if score.basis != "confirmed":
            return [trial]
        runs = [trial, *(run for run in self.record.confirmation_runs if run.of == trial.id)]
        return [run for run in runs if run.seeds[0] in score.seeds and run.outcome is not None]

    @cached_property
    def progress(self) -> tuple[list[TrialRecord], list[float | None]]:
        """Completed trials in the order in which they ended, and the best score after each.

        That is None until a trial has kept the constraints.
        """
        completed = (trial for trial in self.record.trials if trial.outcome is not None)
        trials = sorted(completed, key=lambda trial: trial.ended_at or 0)
        better = partial(max, key=self.record.objective.key)
        return trials, list(accumulate((None if t.violation else t.score for t in trials), better))

    @cached_property
    def tradeoffs(self) -> list[Tradeoff]:
        return tradeoffs_of(self.record) if self.record.is_search else []

    @cached_property
    def parameters(self) -> list[Parameter]:
        return parameters_of(self.record)

    @cached_property
    def stages(self) -> list[Stage]:
        return stages_of(self.record) if self.parameters else []

    @cached_property
    def importance(self) -> list[Importance]:
        return [importance_at(stage, self.parameters) for stage in self.stages]


def _confirmed_score(found: dict[str, Any] | None) -> Score | None:
    if not found or found["mean"] is None:
        return None
    return Score("confirmed", found["mean"], found["seeds"], found["interval"], found["scores"])


def _trial_score(record: StudyRecord, trial: TrialRecord | None) -> Score | None:
    if trial is None or trial.score is None:
        return None
    if trial.state != "completed":
        return Score("provisional", trial.score, trial.seeds)
    return Score("search" if record.is_search else "training", trial.score, trial.seeds)


def _name(section: Any) -> str:
    """Names a parsed `algorithm` or `env`, which may be a choice or a list of tasks."""
    if isinstance(section, list):
        return ", ".join(dict.fromkeys(map(_name, section)))
    if isinstance(section, space.Choice):
        return " or ".join(dict.fromkeys(map(_name, section.options)))
    if isinstance(section, dict):
        return _name(section.get("id") or section.get("name", "-"))
    return str(section)
