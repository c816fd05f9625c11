"""Describes the result of a confirmation."""

from typing import Any

from trainables.common.objective import Objective
from tuner.core import words
from tuner.report.compare.pairwise import Match
from tuner.results.migrations import omitted_seeds
from tuner.results.record import StudyRecord

ALWAYS_SHOWN = ("last_10_average_returns", "eval_return")


def confirmation_lines(record: StudyRecord) -> list[str]:
    evidence = record.evidence
    if evidence is None:
        return []
    if record.confirmed is None:
        failed = len(evidence["failed_seeds"])
        why = f" ({failed} failed, diverged or had no score)" if failed else ""
        return [f"Not confirmed: too few runs on fresh seeds finished{why}."]
    objective, lines = record.objective, []
    held_out = ", evaluated with test_kwargs" * bool(record.study.get("test_kwargs"))
    lines.append(f"On {len(evidence['seeds'])} fresh seeds{held_out}{_failures(evidence)}:")
    lines += _score_lines(evidence, objective)
    lines += [f"  {caveat}" for caveat in evidence["caveats"]]
    if (baseline := evidence["baseline"]) is not None:
        if seeds := len(baseline["seeds"]):
            lines.append(f"Baseline on {words.counted(seeds, 'seed')}{_failures(baseline)}:")
        lines += _score_lines(baseline, objective)
    return lines + _comparison_lines(record, evidence)


def _score_lines(result: dict[str, Any], objective: Objective) -> list[str]:
    rows = {} if objective.metric in ALWAYS_SHOWN else {objective.metric: result}
    rows |= {words.OBJECTIVES[key]: result[key] for key in ALWAYS_SHOWN}
    others = result.get("metrics", {})
    rows |= {name: others[name] for name in others if name not in (*rows, *ALWAYS_SHOWN)}
    lines = [
        f"  {name:<24} mean {words.number(row['mean'])}, interquartile mean "
        f"{words.number(row['iqm'])}"
        + (f", {words.interval(row['interval'])}" if row["interval"] else "")
        for name, row in rows.items()
        if row and row["mean"] is not None
    ]
    for bound in objective.bounds if result.get("feasible") is not None else ():
        values = (others[bound.metric] or {}).get("values", ())
        beyond = sum(bound.margin({bound.metric: value}) < 0 for value in values)
        verdict = "broken" if str(bound) in result["broken"] else "kept"
        seeds = f"{beyond} of {words.counted(len(values), 'seed')} broke it"
        lines.append(f"  {bound!s:<24} {verdict} by the mean; {seeds if values else 'no value'}")
    return lines


def _comparison_lines(record: StudyRecord, evidence: dict[str, Any]) -> list[str]:
    lines = []
    if gap := evidence["difference"]:
        found = gap["mean"], gap["interval"], evidence["verdict"]
        by_constraints = evidence.get("feasible") != evidence["baseline"].get("feasible")
        lines.append(str(Match("The winner", "the baseline", *found, by_constraints)))
    elif evidence["verdict"]:
        lines.append("What the search found is no better than the baseline.")
    elif evidence["baseline"] and not evidence["failed_seeds"]:
        lines.append("Too few of the baseline's runs finished to compare the two.")
    runners_up = [
        str(one["trial"])
        for one in evidence["candidates"]
        if one["seeds"] and not one["dropped"] and one["trial"] != evidence["trial"]
        if record.trials[one["trial"]].origin != "baseline" and one.get("feasible") is not False
    ]
    if runners_up:
        trials = f"trial{'s' * (len(runners_up) > 1)} {', '.join(runners_up)}"
        if max(len(one["seeds"]) for one in evidence["candidates"]) > 1:
            lines.append(f"On the seeds that chose it, it was indistinguishable from {trials}.")
        else:
            lines.append(f"It was chosen over {trials} on one fresh seed, too few to be sure.")
    return lines


def _failures(result: dict[str, Any]) -> str:
    failed = omitted_seeds(result)
    return f" ({failed} more failed, diverged or had no score)" if failed else ""
