"""What a confirmation found, as the journal keeps it and `status --json` gives it."""

from collections.abc import Sequence
from typing import Any

from tuner.confirm.race import Standing
from tuner.confirm.statistics import difference, summary
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord

METRICS = ("last_10_average_returns", "eval_return")
BETTER, SAME, NO_BETTER = "better", "indistinguishable", "no better"


def evidence(record: StudyRecord, standing: Standing) -> dict[str, Any]:
    plan, winner = record.confirmation, standing.left[0]
    assert plan is not None
    runs = [run for run in record.retrials[plan.first_run :] if run.has_outcome]
    choosing = {
        one: [run for run in runs if run.origin == "choosing" and run.of == one]
        for one in plan.candidates
    }
    found: dict[str, Any] = {"trial": winner}
    found |= _figures([run for run in runs if run.origin == "publishing"])
    found["candidates"] = [
        {"trial": one, "dropped": one not in standing.left} | _figures(own, metrics=())
        for one, own in choosing.items()
    ]
    found |= {"baseline": None, "difference": None, "verdict": None, "caveats": _caveats(found)}
    if plan.baseline == winner:
        found["verdict"] = NO_BETTER if len(record.trials) > 1 else None
    elif plan.baseline is not None:
        # The baseline is a candidate whatever it scored in the search, so that run counts too.
        own = record.trials[plan.baseline]
        unpicked = [own] if own.has_outcome and len(own.seeds) == 1 else []
        baseline: dict[str, Any] = {"trial": own.id, **_figures(unpicked + choosing[own.id])}
        found["baseline"] = baseline
        if found["interval"] and baseline["scores"] and not found["failed_seeds"]:
            gap = found["difference"] = difference(found["scores"], baseline["scores"])
            found["verdict"] = (
                BETTER if gap["interval"][0] > 0 else SAME if gap["mean"] > 0 else NO_BETTER
            )
    return found


def _caveats(found: dict[str, Any]) -> list[str]:
    failed, scores, caveats = len(found["failed_seeds"]), found["scores"], []
    if failed:
        caveats.append(
            f"The winner is unreliable: {failed} of its {failed + len(scores)} fresh seeds failed, "
            "diverged or had no score. The figure leaves those out, and no verdict rests on it."
        )
    if len(scores) > 1 and len(set(scores)) == 1:
        # The share of worse seeds at which so many good ones in a row is still one time in twenty.
        share = 1 - 0.05 ** (1 / len(scores))
        caveats.append(
            f"All seeds scored the same, so the interval says nothing: up to {share:.0%} of seeds "
            "could still do worse."
        )
    return caveats


def _figures(runs: Sequence[TrialRecord], metrics: Sequence[str] = METRICS) -> dict[str, Any]:
    good = [run for run in runs if run.outcome is not None]

    def values(name: str) -> list[float]:
        return [value for run in good if (value := run.metrics.get(name)) is not None]

    return {
        "seeds": [run.seeds[0] for run in good],
        "scores": values("score"),
        **(summary(values("score")) or dict.fromkeys(("mean", "iqm", "interval"))),
        "failed_seeds": [run.seeds[0] for run in runs if run.outcome is None],
        **{name: summary(values(name)) for name in metrics},
    }
