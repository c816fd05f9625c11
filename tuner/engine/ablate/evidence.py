"""The result of an ablation, as the journal stores it and `ablate --json` shows it."""

from statistics import fmean
from typing import Any

from tuner.core.statistics import paired_difference
from tuner.engine.confirm.constraints import mean_metrics
from tuner.results.record import StudyRecord
from tuner.results.score_range import seen_range
from tuner.results.trial_record import TrialRecord

EARNS, COSTS, UNCLEAR, NO_EFFECT, UNTESTED = "earns", "costs", "unclear", "no effect", "untested"


def evidence(record: StudyRecord) -> dict[str, Any]:
    """A run with no outcome counts as the worst score that the study or the ablation has seen."""
    ablations, objective, key = record.ablations, record.objective, record.objective.key
    plan = ablations.plan
    assert plan
    seen = (run.outcome for run in ablations.planned() if run.outcome is not None)
    worst = min([*seen_range(record), *seen], key=key)
    tested = sum(bool(change["config"]) for change in plan.changes)

    def scores_of(runs: list[TrialRecord]) -> dict[str, Any]:
        scores = [worst if run.outcome is None else run.outcome for run in runs]
        failed = [run.seeds[0] for run in runs if run.outcome is None]
        scored = [run for run in runs if run.outcome is not None]
        broken = list(map(str, objective.broken(mean_metrics(scored, objective))))
        return {"scores": scores, "mean": fmean(scores), "failed_seeds": failed, "broken": broken}

    winner, changes = scores_of(ablations.of(None)), list[dict[str, Any]]()
    for change in plan.changes:
        found: dict[str, Any] = {name: one for name, one in change.items() if name != "config"}
        found |= {"scores": [], "mean": None, "failed_seeds": [], "broken": [], "difference": None}
        if change["config"]:
            found |= scores_of(ablations.of(change["key"]))
            found["difference"] = paired_difference(winner["scores"], found["scores"], tested)
        changes.append(found | {"verdict": _verdict(record, winner, found)})
    changes.sort(key=lambda one: -key(one["difference"] and one["difference"]["mean"]))
    earning = [one["key"] for one in changes if one["verdict"] == EARNS]
    return {"trial": plan.trial, "seeds": plan.seeds, **winner, "earn": earning, "changes": changes}


def _verdict(record: StudyRecord, winner: dict[str, Any], put_back: dict[str, Any]) -> str:
    """Keeping the constraints comes before the score, as it does in the search."""
    if (difference := put_back["difference"]) is None:
        return UNTESTED
    if bool(winner["broken"]) != bool(put_back["broken"]):
        return EARNS if put_back["broken"] else COSTS
    if difference["interval"] is None:
        return NO_EFFECT
    low, high = sorted(map(record.objective.key, difference["interval"]))
    return EARNS if low > 0 else COSTS if high < 0 else UNCLEAR
