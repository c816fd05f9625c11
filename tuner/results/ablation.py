"""The runs of a study's ablations: the winner, and the winner with one change put back."""

from typing import Any

from tuner.results.events import AblationPlanned
from tuner.results.trial_record import ABLATION, ACTIVE_STATES, UNFINISHED, TrialRecord


class Ablations:
    """A later plan for the same trial keeps the runs of earlier ones."""

    def __init__(self) -> None:
        self.runs: list[TrialRecord] = []
        self.plan: AblationPlanned | None = None
        self.evidence: dict[str, Any] | None = None
        """The result of the latest one that came to its end."""
        self._found: dict[tuple[int, str | None, int], TrialRecord] = {}

    def begin(self, plan: AblationPlanned, winner: TrialRecord) -> None:
        """Its unfinished runs are left interrupted, for the driver to queue."""
        self.plan = plan
        arms: dict[str | None, tuple[dict[str, Any], dict[str, Any]]] = {None: (winner.config, {})}
        for change in plan.changes:
            if change["config"]:
                arms[change["key"]] = change["config"], {change["key"]: change["baseline"]}
        for seed in plan.seeds:
            for key, (config, put_back) in arms.items():
                if (plan.trial, key, seed) not in self._found:
                    own, searched = config | {"seed": seed, "seeds": 1}, winner.searched | put_back
                    run = TrialRecord(len(self.runs), own, searched, ABLATION, None, plan.trial)
                    self._found[plan.trial, key, seed] = run
                    self.runs.append(run)
        self.pause()
        for run in self.runs:
            if run.of != plan.trial:
                run.forget_checkpoints()

    def pause(self) -> None:
        for run in self.runs:
            if run.state in ACTIVE_STATES:
                run.state, run.reason, run.interrupted = "paused", "it waits for ablate", True

    def of(self, key: str | None) -> list[TrialRecord]:
        """The present plan's runs with `key` put back, by seed. None gives the winner's own."""
        plan = self.plan
        return [self._found[plan.trial, key, seed] for seed in plan.seeds] if plan else []

    def planned(self) -> list[TrialRecord]:
        keys = [one["key"] for one in self.plan.changes if one["config"]] if self.plan else []
        return sorted(
            (run for key in (None, *keys) for run in self.of(key)), key=lambda run: run.id
        )

    @property
    def is_over(self) -> bool:
        return all(run.state not in UNFINISHED for run in self.planned())
