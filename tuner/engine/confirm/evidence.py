"""What a confirmation found, as the journal keeps it and `status --json` gives it."""

from collections.abc import Sequence
from typing import Any

from tuner.core import words
from tuner.core.statistics import BETTER, NO_BETTER, SAME, Range, difference, summary
from tuner.engine.confirm.race import Standing
from tuner.results.record import StudyRecord
from tuner.results.score_range import seen_range
from tuner.results.trial_record import TrialRecord

METRICS = ("last_10_average_returns", "eval_return")


def evidence(record: StudyRecord, standing: Standing) -> dict[str, Any]:
    plan, winner = record.confirmation, standing.left[0]
    assert plan is not None
    ended = [run for run in record.confirmation_runs[plan.first_run :] if run.has_outcome]
    ranges = {name: seen_range(record, name) for name in ("score", *METRICS)}

    def figures(trial: int, purpose: str, metrics: Sequence[str] = METRICS) -> dict[str, Any]:
        runs = [run for run in ended if (run.of, run.origin) == (trial, purpose)]
        return {"trial": trial} | _figures(runs, ranges, metrics)

    found = figures(winner, "publishing")
    found["candidates"] = [
        figures(one, "choosing", ()) | {"dropped": one not in standing.left}
        for one in plan.candidates
    ]
    found |= {"range": list(ranges["score"]), "baseline": None, "difference": None, "verdict": None}
    if plan.baseline == winner:
        found["verdict"] = NO_BETTER if len(record.trials) > 1 else None
    elif plan.baseline is not None:
        found["baseline"] = figures(plan.baseline, "publishing")
        found |= _against(found, found["baseline"], ranges["score"])
    published = [run for run in ended if run.origin == "publishing" and run.of == winner]
    return found | {"caveats": _caveats(found) + _on_cut_episodes(published) + record.caveats}


def _against(winner: dict[str, Any], baseline: dict[str, Any], seen: Range) -> dict[str, Any]:
    others = baseline["scores"] or [seen[0]] * len(baseline["failed_seeds"])
    if min(len(winner["scores"]), len(others)) < 2:
        return {}
    gap = difference(winner["scores"], others, seen)
    ahead = gap["interval"] and gap["interval"][0] > 0
    return {
        "difference": gap if gap["interval"] else None,
        "verdict": BETTER if ahead else SAME if gap["mean"] > 0 else NO_BETTER,
    }


def _caveats(found: dict[str, Any]) -> list[str]:
    caveats, lowest = [], words.number(found["range"][0])
    for whose, own in (("winner", found), ("baseline", found["baseline"])):
        if own and (failed := len(own["failed_seeds"])):
            caveats.append(
                f"The {whose} is unreliable: {failed} of its {len(own['seeds']) or failed} fresh "
                f"seeds failed, diverged or had no score. Each counts as {lowest}, the low end of "
                "the study's scores."
            )
    if len(found["scores"]) > 1 and found["interval"] is None:
        caveats.append(
            f"Every run of the study scored {lowest}, so nothing shows how far another seed might "
            "differ, and there is no interval."
        )
    return caveats


def _on_cut_episodes(runs: Sequence[TrialRecord]) -> list[str]:
    cut = round(sum(run.metrics.get("eval_cut_episodes") or 0 for run in runs))
    episodes = words.counted(cut, "episode")
    return [f"The greedy evaluation cut {episodes} short, over the winner's seeds."] if cut else []


def _figures(
    runs: Sequence[TrialRecord], ranges: dict[str, Range], metrics: Sequence[str]
) -> dict[str, Any]:
    """A run without an outcome counts as the low end. With no outcome at all there is no figure."""

    def values(name: str) -> list[float]:
        own = [None if run.outcome is None else run.metrics.get(name) for run in runs]
        if all(value is None for value in own):
            return []
        return [
            ranges[name][0] if value is None else value
            for run, value in zip(runs, own, strict=True)
            if value is not None or run.outcome is None
        ]

    scores = values("score")
    return {
        "seeds": [run.seeds[0] for run in runs if scores],
        "scores": scores,
        **(summary(scores, ranges["score"]) or dict.fromkeys(("mean", "iqm", "interval"))),
        "failed_seeds": [run.seeds[0] for run in runs if run.outcome is None],
        **{name: summary(values(name), ranges[name]) for name in metrics},
    }
