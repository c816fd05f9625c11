"""Describes the result of an ablation."""

from typing import Any

from tuner.core import words
from tuner.results.record import StudyRecord

HEADINGS = ("key", "winner", "baseline", "score put back", "difference", "95% interval", "verdict")


def ablation_lines(record: StudyRecord) -> list[str]:
    if not (found := record.ablation):
        return []
    rows = [HEADINGS, *ablation_rows(found)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    first, *rest = ablation_notes(found)
    return [first, *table, *rest]


def ablation_rows(found: dict[str, Any]) -> list[tuple[str, ...]]:
    rows = []
    for change in found["changes"]:
        gap = change["difference"] or {"mean": None, "interval": None}
        cells = (
            change["key"],
            *map(words.setting, (change["winner"], change["baseline"])),
            *map(words.number, (change["mean"], gap["mean"])),
            " to ".join(map(words.number, gap["interval"] or [None])),
            change["verdict"],
        )
        rows.append(tuple(map(words.visible_line, cells)))
    return rows


def ablation_notes(found: dict[str, Any]) -> list[str]:
    """What was measured, and then the conclusion and its caveats."""
    seeds, changes = len(found["seeds"]), found["changes"]
    notes = [
        f"Ablation: trial {found['trial']} scores {words.number(found['mean'])} on {seeds} fresh "
        "seeds. With one change put back at a time:",
        f"The lead is earned by {', '.join(found['earn'])}."
        if found["earn"]
        else "No single change is shown to earn the lead.",
    ]
    if any(change["verdict"] == "unclear" for change in changes):
        notes[-1] += " More --seeds narrow the intervals."
    arms = [("The winner", found), *((f"With {one['key']} put back, it", one) for one in changes)]
    for name, own in arms:
        if own["broken"]:
            notes.append(f"{name} breaks {' and '.join(own['broken'])}.")
        if failed := len(own["failed_seeds"]):
            worst = words.number(own["scores"][found["seeds"].index(own["failed_seeds"][0])])
            notes.append(
                f"{name} failed, diverged or had no score on {failed} of {seeds} seeds. Each "
                f"counts as {worst}, the worst score seen."
            )
    untested = (one for one in changes if one["problem"])
    notes += (f"{one['key']} cannot be put back by itself: {one['problem']}" for one in untested)
    return list(map(words.visible_line, notes))
