"""Finds the metrics that a study has beside the built-in ones."""

from trainables.common.objective import EVALUATED, RETURNS
from tuner.results.record import StudyRecord

IN_EVERY_REPORT = (*RETURNS, "score", "steps_per_second")


def own_metrics(record: StudyRecord, evaluated: bool) -> list[str]:
    """Their names in evaluation or in training. Those of a script have only one name."""
    if record.is_script:
        reported = dict.fromkeys(name for trial in record.trials for name in trial.metrics)
        return [name for name in reported if name not in IN_EVERY_REPORT]
    return [EVALUATED * evaluated + name for name in record.study.get("metrics") or ()]
