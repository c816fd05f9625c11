"""The result of a confirmation, as the journal stores it and `status --json` shows it."""

from collections.abc import Sequence
from typing import Any

from trainables.common.objective import Objective
from tuner.core import words
from tuner.core.statistics import BETTER, NO_BETTER, SAME, Range, difference, summary
from tuner.engine.confirm.constraints import is_refuted, mean_metrics
from tuner.engine.confirm.race import Standing
from tuner.results.confirmation_plan import ConfirmationPlan
from tuner.results.own_metrics import own_metrics
from tuner.results.ranking import direction_of
from tuner.results.record import StudyRecord
from tuner.results.score_range import seen_range
from tuner.results.trial_record import TrialRecord

METRICS = ("last_10_average_returns", "eval_return")


def evidence(record: StudyRecord, plan: ConfirmationPlan, race: Standing) -> dict[str, Any]:
    winner, ended = race.left[0], [run for run in plan.runs if run.has_outcome]
    ranges = {name: seen_range(record, name) for name in ("score", *METRICS)}

    def scores_of(trial: int, purpose: str, metrics: Sequence[str] = METRICS) -> dict[str, Any]:
        runs = [run for run in ended if (run.of, run.origin) == (trial, purpose)]
        found = {"trial": trial} | _summarize(runs, ranges, metrics, record.objective)
        return found | _on_metrics(record, [run for run in runs if run.outcome is not None])

    found = scores_of(winner, "publishing")
    found["candidates"] = [
        scores_of(one, "choosing", ()) | {"dropped": one in race.beaten} for one in plan.candidates
    ]
    found |= {"range": list(ranges["score"]), "baseline": None, "difference": None, "verdict": None}
    if plan.baseline == winner:
        found["verdict"] = NO_BETTER if len(record.trials) > 1 else None
    elif plan.baseline is not None:
        found["baseline"] = scores_of(plan.baseline, "publishing")
        found |= _compare(found, found["baseline"], ranges["score"], record.objective)
    published = [run for run in ended if run.origin == "publishing" and run.of == winner]
    caveats = _on_seeds(found, record.objective) + _on_cut_episodes(published) + record.caveats
    caveats += _on_rejected(record, winner)
    if plan.choosing and not race.rounds:
        caveats.append("The time limit ended the race, so the search alone chose the winner.")
    if found["verdict"] and plan.baseline == winner and not plan.choosing:
        caveats.append("No other trial was retrained beside it.")
    return found | {"caveats": caveats + _on_earlier_confirmations(record)}


def _on_metrics(record: StudyRecord, runs: Sequence[TrialRecord]) -> dict[str, Any]:
    """The study's own and constrained metrics, and whether their means keep the constraints."""
    objective, found = record.objective, dict[str, Any]()
    names = own_metrics(record, evaluated=False) + own_metrics(record, evaluated=True)
    for name in dict.fromkeys((*objective.constrained, *names)):
        values = [value for run in runs if (value := run.metrics.get(name)) is not None]
        own = summary(values, seen_range(record, name)) if len(values) == len(runs) else None
        found.setdefault("metrics", {})[name] = own and own | {"values": values}
    if objective.bounds:
        broken = objective.broken(mean_metrics(runs, objective)) if runs else []
        found |= {"feasible": not broken if runs else None, "broken": list(map(str, broken))}
    return found


def _on_rejected(record: StudyRecord, winner: int) -> list[str]:
    """Names the trials that led an unfinished confirmation, until their fresh seeds were in."""
    measured = {run.of for run in record.confirmation_runs if run.origin == "publishing"} - {winner}
    others = (one for one in record.trials if one.id in measured and one.origin != "baseline")
    rejected = [str(trial.id) for trial in others if is_refuted(record, trial)]
    if not rejected:
        return []
    trials = f"trial{'s' * (len(rejected) > 1)} {', '.join(rejected)}"
    return [f"It takes the place of {trials}, whose fresh seeds broke the constraints."]


def _compare(
    winner: dict[str, Any], baseline: dict[str, Any], seen: Range, objective: Objective
) -> dict[str, Any]:
    others = baseline["scores"] or [min(seen, key=objective.key)] * len(baseline["failed_seeds"])
    if min(len(winner["scores"]), len(others)) < 2:
        return {}
    gap = difference(winner["scores"], others, seen)
    ahead = gap["interval"] and min(map(objective.key, gap["interval"])) > 0
    verdict = BETTER if ahead else SAME if objective.key(gap["mean"]) > 0 else NO_BETTER
    if {winner.get("feasible"), baseline.get("feasible")} == {True, False}:
        verdict = BETTER if winner["feasible"] else NO_BETTER
    return {"difference": gap if gap["interval"] else None, "verdict": verdict}


def _on_seeds(found: dict[str, Any], objective: Objective) -> list[str]:
    caveats, worst = [], words.number(min(found["range"], key=objective.key))
    for whose, own in (("winner", found), ("baseline", found["baseline"])):
        if own and (failed := len(own["failed_seeds"])):
            caveats.append(
                f"The {whose} is unreliable: {failed} of its {len(own['seeds']) or failed} fresh "
                f"seeds failed, diverged or had no score. Each counts as {worst}, the worst of "
                "the study's scores."
            )
    if len(found["scores"]) > 1 and found["interval"] is None:
        caveats.append(
            f"Every run of the study scored {worst}, so nothing shows how far another seed might "
            "differ, and there is no interval."
        )
    return caveats


def _on_cut_episodes(runs: Sequence[TrialRecord]) -> list[str]:
    cut = round(sum(run.metrics.get("eval_cut_episodes") or 0 for run in runs))
    episodes = words.counted(cut, "episode")
    return [f"The greedy evaluation cut {episodes} short, over the winner's seeds."] if cut else []


def _on_earlier_confirmations(record: StudyRecord) -> list[str]:
    """Confirming until the result pleases would bias it, so a result names those it replaces."""
    results = (plan.evidence for plan in record.confirmations[:-1] if plan.evidence)
    earlier = [_describe(one) for one in results if one["seeds"] or one["failed_seeds"]]
    if not earlier:
        return []
    return [
        f"This replaces {words.counted(len(earlier), 'earlier confirmation')}: "
        f"{'; '.join(earlier)}. Report them all, as picking one would bias the score."
    ]


def _describe(found: dict[str, Any]) -> str:
    seeds, failed = {*found["seeds"], *found["failed_seeds"]}, len(found["failed_seeds"])
    score = "had no score" if found["mean"] is None else f"scored {words.number(found['mean'])}"
    notes = [f"trial {found['trial']} {score} on {words.counted(len(seeds), 'seed')}"]
    notes += [f"of which {failed} failed"] * bool(failed)
    if verdict := found["verdict"]:
        notes.append(f"{verdict} {'from' if verdict == SAME else 'than'} the baseline")
    return ", ".join(notes)


def _summarize(
    runs: Sequence[TrialRecord], ranges: dict[str, Range], metrics: Sequence[str], goal: Objective
) -> dict[str, Any]:
    """A run with no outcome counts as the range's worst end. If none has one, there is no score."""

    def values(name: str) -> list[float]:
        own = [None if run.outcome is None else run.metrics.get(name) for run in runs]
        if all(value is None for value in own):
            return []
        return [
            min(ranges[name], key=direction_of(name, goal).key) if value is None else value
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
