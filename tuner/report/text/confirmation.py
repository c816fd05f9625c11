"""A confirmation's evidence in words."""

from typing import Any

from tuner.core import words
from tuner.results.record import StudyRecord

NAMES = {"last_10_average_returns": "last-10 average", "eval_return": "greedy evaluation"}


def confirmation_lines(record: StudyRecord) -> list[str]:
    found = record.evidence
    if found is None:
        return []
    if record.confirmed is None:
        failed = len(found["failed_seeds"])
        why = f" ({failed} failed, diverged or had no score)" if failed else ""
        return [f"Not confirmed: too few runs on fresh seeds finished{why}."]
    objective, lines = record.study["objective"], []
    held_out = ", evaluated with test_kwargs" * bool(record.study.get("test_kwargs"))
    lines.append(f"On {len(found['seeds'])} fresh seeds{held_out}{_failures(found)}:")
    lines += _figures(found, objective)
    lines += [f"  {caveat}" for caveat in found["caveats"]]
    if (baseline := found["baseline"]) is not None:
        seeds = words.counted(len(baseline["seeds"]), "seed")
        if baseline["seeds"]:
            lines.append(f"Baseline on {seeds}{_failures(baseline)}:")
        lines += _figures(baseline, objective)
    return lines + _comparisons(record, found)


def _figures(figures: dict[str, Any], objective: str) -> list[str]:
    rows = ({} if objective in NAMES else {objective: figures}) | {
        name: figures[key] for key, name in NAMES.items()
    }
    return [
        f"  {name:<24} mean {words.number(row['mean'])}, interquartile mean "
        f"{words.number(row['iqm'])}{_interval(row)}"
        for name, row in rows.items()
        if row and row["mean"] is not None
    ]


def _comparisons(record: StudyRecord, found: dict[str, Any]) -> list[str]:
    lines = []
    if gap := found["difference"]:
        link = "from" if found["verdict"] == "indistinguishable" else "than"
        lines.append(
            f"The winner is {found['verdict']} {link} the baseline: "
            f"a difference of {words.number(gap['mean'])}{_interval(gap)}."
        )
    elif found["verdict"]:
        lines.append("What the search found is no better than the baseline.")
    elif found["baseline"] and not found["failed_seeds"]:
        lines.append("Too few of the baseline's runs finished to compare the two.")
    rivals = [
        str(one["trial"])
        for one in found["candidates"]
        if one["seeds"] and not one["dropped"] and one["trial"] != found["trial"]
        if record.trials[one["trial"]].origin != "baseline"
    ]
    if rivals:
        trials = f"trial{'s' * (len(rivals) > 1)} {', '.join(rivals)}"
        if max(len(one["seeds"]) for one in found["candidates"]) > 1:
            lines.append(f"On the seeds that chose it, it was indistinguishable from {trials}.")
        else:
            lines.append(f"It was chosen over {trials} on one fresh seed, too few to be sure.")
    return lines


def _interval(figures: dict[str, Any]) -> str:
    if figures["interval"] is None:
        return ""
    low, high = map(words.number, figures["interval"])
    return f", 95% interval {low} to {high}"


def left_out(figures: dict[str, Any]) -> int:
    """Failed seeds that are not in the figure, as up to format 3."""
    return len(set(figures["failed_seeds"]) - set(figures["seeds"])) if figures["seeds"] else 0


def _failures(figures: dict[str, Any]) -> str:
    failed = left_out(figures)
    return f" ({failed} more failed, diverged or had no score)" if failed else ""
