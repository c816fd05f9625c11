"""What a study came to, with what each figure rests on."""

from dataclasses import dataclass
from typing import Any, Literal

from tuner.core import words
from tuner.report.analysis.parameters import algorithm_name
from tuner.report.text import confirmation
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord

Basis = Literal["confirmed", "search", "provisional", "training"]
OBJECTIVES = confirmation.NAMES | {
    "last_100_average_returns": "last-100 average",
    "area_under_curve": "area under the curve",
    "success_rate": "success rate",
}


@dataclass(frozen=True)
class Figure:
    """Only a confirmed one has an interval, and each seed's score."""

    basis: Basis
    mean: float
    seeds: list[int]
    interval: list[float] | None = None
    scores: list[float] | None = None


@dataclass(frozen=True)
class Outcome:
    record: StudyRecord
    label: str
    """Tells it from the studies beside it."""
    winner: TrialRecord | None
    figure: Figure | None
    baseline: Figure | None
    """None if the baseline is itself the winner, or has no score after all of its steps."""

    @property
    def objective(self) -> str:
        return str(self.record.study["objective"])

    @property
    def objective_in_words(self) -> str:
        return OBJECTIVES.get(self.objective, self.objective)

    @property
    def algorithm(self) -> str:
        given = self.config["algorithm"]
        options = given["choice"] if isinstance(given, dict) else [given]
        return " or ".join(dict.fromkeys(str(algorithm_name(option)) for option in options))

    @property
    def env(self) -> str:
        return _named(self.config["env"])

    @property
    def config(self) -> dict[str, Any]:
        """Where these keys are searched, the winner's values are those that its figure is of."""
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
        if failed := baseline and confirmation.left_out(baseline):
            caveats.append(
                f"The baseline's figure leaves out {words.counted(failed, 'seed')} that failed, "
                "diverged or had no score."
            )
        return caveats

    @property
    def _confirmed(self) -> dict[str, Any]:
        return self.record.confirmed or {}


def outcome_of(record: StudyRecord, label: str | None = None) -> Outcome:
    winner, first, found = record.best(), baseline_of(record), record.confirmed
    figure = _of_seeds(found) or _of_trial(record, winner)
    baseline = _of_seeds(found and found["baseline"])
    if not baseline and first and first is not winner and first.state == "completed":
        baseline = _of_trial(record, first)
    return Outcome(record, label or record.study["name"], winner, figure, baseline)


def baseline_of(record: StudyRecord) -> TrialRecord | None:
    return next((trial for trial in record.trials[:1] if trial.origin == "baseline"), None)


def span(interval: list[float]) -> str:
    return " to ".join(map(words.number, interval))


def _of_seeds(found: dict[str, Any] | None) -> Figure | None:
    if not found or found["mean"] is None:
        return None
    return Figure("confirmed", found["mean"], found["seeds"], found["interval"], found["scores"])


def _of_trial(record: StudyRecord, trial: TrialRecord | None) -> Figure | None:
    if trial is None or trial.score is None:
        return None
    if trial.state != "completed":
        return Figure("provisional", trial.score, trial.seeds)
    return Figure("search" if record.is_search else "training", trial.score, trial.seeds)


def _named(section: Any) -> str:
    if isinstance(section, list):
        return ", ".join(dict.fromkeys(map(_named, section)))
    if not isinstance(section, dict):
        return str(section)
    if "choice" in section:
        return " or ".join(dict.fromkeys(map(_named, section["choice"])))
    return _named(section.get("id") or section.get("value", "-"))
