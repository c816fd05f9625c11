"""Everything that a report computes about one study, each part on first use."""

from functools import cached_property

from tuner.report.analysis.importance import Importance, importance_at
from tuner.report.analysis.outcome import Outcome
from tuner.report.analysis.parameters import Parameter, parameters_of
from tuner.report.analysis.stages import Stage, stages_of


class Analysis:
    def __init__(self, outcome: Outcome) -> None:
        self.outcome, self.record = outcome, outcome.record

    @cached_property
    def rungs(self) -> list[int]:
        """Only those that stopped a trial, because placing the rest needs the training code."""
        return sorted({trial.rung for trial in self.record.trials if trial.rung})

    @cached_property
    def parameters(self) -> list[Parameter]:
        return parameters_of(self.record)

    @cached_property
    def stages(self) -> list[Stage]:
        return stages_of(self.record, self.rungs) if self.parameters else []

    @cached_property
    def importance(self) -> list[Importance]:
        return [importance_at(stage, self.parameters) for stage in self.stages]
