"""`warm_start`: the trials of earlier studies, as points in the space of this one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trainables.common.settings import SettingError
from tuner.core.errors import InputError
from tuner.results.ranking import by_progress
from tuner.results.reader import read_record
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord
from tuner.space import space
from tuner.space.plain import unescape


@dataclass(frozen=True)
class WarmStart:
    points: list[tuple[space.Point, float]] = field(default_factory=list)
    """Each with its quantile in its own study, where 0 is the best."""
    winners: list[space.Point] = field(default_factory=list)
    """Each study's best point that lies in the space. These are tried first."""
    folders: list[Path] = field(default_factory=list)

    @property
    def found(self) -> dict[str, Any]:
        """Stored in the journal, so that the study can resume without the earlier ones."""
        return {"points": self.points, "winners": self.winners}


def read_warm_start(
    folders: Sequence[str], beside: Path, locate: Callable[[dict[str, Any]], space.Point | None]
) -> WarmStart:
    """Looks for each folder beside the study file, and then in the working directory."""
    earlier = WarmStart()
    for name in folders:
        folder = Path(name).expanduser()
        try:
            record = read_record(beside / folder if (beside / folder).exists() else folder)
        except InputError as error:
            raise SettingError(("warm_start",), str(error)) from None
        ended = _best_first(record)
        points = [locate(unescape(trial.config)) for trial in ended]
        inside = [(p, (place + 0.5) / len(ended)) for place, p in enumerate(points) if p]
        if not inside:
            raise SettingError(
                ("warm_start",),
                f"none of the {len(ended)} ended trials of {name} lies in this study's space. "
                "Let the ranges overlap, or remove it.",
            )
        earlier.folders.append(record.folder.resolve())
        earlier.points.extend(inside)
        earlier.winners.append(inside[0][0])
    return earlier


def _best_first(record: StudyRecord) -> list[TrialRecord]:
    ended = (trial for trial in record.trials if trial.has_outcome or trial.state == "pruned")
    winner, objective = record.best(), record.objective
    return sorted(ended, key=lambda one: (one is winner, by_progress(one, objective)), reverse=True)
