"""A study's winner and baseline, with their scores and what each score is based on."""

from dataclasses import dataclass
from typing import Any, Literal

from tuner.core import words
from tuner.results.migrations import omitted_seeds
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord

Basis = Literal["confirmed", "search", "provisional", "training"]
OBJECTIVES = {
    "last_10_average_returns": "last-10 average",
    "eval_return": "greedy evaluation",
    "last_100_average_returns": "last-100 average",
    "area_under_curve": "area under the curve",
    "success_rate": "success rate",
}


@dataclass(frozen=True)
class Score:
    """A mean over seeds. Only a confirmed one has an interval and each seed's score."""

    basis: Basis
    mean: float
    seeds: list[int]
    interval: list[float] | None = None
    scores: list[float] | None = None


@dataclass(frozen=True)
class Outcome:
    record: StudyRecord
    label: str
    """Unique among the studies that are compared."""
    winner: TrialRecord | None
    score: Score | None
    baseline: Score | None
    """None if the baseline is itself the winner, or has no score after all of its steps."""

    @property
    def objective(self) -> str:
        return self.record.objective.metric

    @property
    def objective_in_words(self) -> str:
        return OBJECTIVES.get(self.objective, self.objective)

    @property
    def algorithm(self) -> str:
        return _name(self.config, "algorithm")

    @property
    def env(self) -> str:
        return _name(self.config, "env")

    @property
    def config(self) -> dict[str, Any]:
        """The winner's configuration, or the study's keys while there is no winner."""
        return self.winner.config if self.winner else self.record.study

    @property
    def verdict(self) -> str | None:
        return self._confirmed.get("verdict")

    @property
    def difference(self) -> dict[str, Any] | None:
        return self._confirmed.get("difference")

    @property
    def baseline_won(self) -> bool:
        return self.record.is_search and self.winner is baseline_of(self.record) is not None

    @property
    def caveats(self) -> list[str]:
        caveats = list(self._confirmed.get("caveats", ()))
        baseline = self._confirmed.get("baseline")
        if failed := baseline and omitted_seeds(baseline):
            caveats.append(
                f"The baseline's score leaves out {words.counted(failed, 'seed')} that failed, "
                "diverged or had no score."
            )
        return caveats

    @property
    def _confirmed(self) -> dict[str, Any]:
        return self.record.confirmed or {}


def outcome_of(record: StudyRecord, label: str | None = None) -> Outcome:
    winner, first, found = record.best(), baseline_of(record), record.confirmed
    score = _confirmed_score(found) or _trial_score(record, winner)
    baseline = _confirmed_score(found and found["baseline"])
    if not baseline and first and first is not winner and first.state == "completed":
        baseline = _trial_score(record, first)
    return Outcome(record, label or record.study["name"], winner, score, baseline)


def baseline_of(record: StudyRecord) -> TrialRecord | None:
    return next((trial for trial in record.trials[:1] if trial.origin == "baseline"), None)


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


def _name(config: dict[str, Any], key: str) -> str:
    """Names the `algorithm` or `env`, which may be a choice or a list of tasks."""
    from tuner.space import space  # imported late, as `status` and `--help` need no NumPy

    def name(section: Any) -> str:
        if isinstance(section, list):
            return ", ".join(dict.fromkeys(map(name, section)))
        if isinstance(section, space.Choice):
            return " or ".join(dict.fromkeys(map(name, section.options)))
        if isinstance(section, dict):
            return name(section.get("id") or section.get("name", "-"))
        return str(section)

    return name(space.parse(config[key], (key,), []))
