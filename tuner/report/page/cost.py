"""What a study took, and what that went to."""

from tuner.core import words
from tuner.report.page import markup
from tuner.report.page.markup import Html, tag, tile
from tuner.report.text.summary import tally
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord


def cost_section(record: StudyRecord) -> Html:
    cost, full = record.cost(), record.study["steps"]
    total = cost["search_steps"] + cost["confirmation_steps"]
    training = sum(one.seconds for one in (*record.trials, *record.confirmation_runs))
    pruned = [trial for trial in record.trials if trial.state == "pruned"]
    tiles = [
        tile("Wall time", words.duration(record.seconds), f"{words.duration(training)} training"),
        tile("Environment steps", f"{total:,}", "over all seeds and tasks"),
        tile("Trials", f"{len(record.trials):,}", tally(record)),
    ]
    if saved := sum((full - trial.steps) * trial.models for trial in pruned):
        share = saved / (saved + cost["search_steps"])
        tiles.append(tile("Saved by pruning", f"{share:.0%}", f"{saved:,} steps of the search"))
    groups: dict[str, list[TrialRecord]] = {}
    for trial in record.trials:
        groups.setdefault(trial.state, []).append(trial)
    groups["confirmation"] = record.confirmation_runs
    rows = [_row(name, runs, total) for name, runs in groups.items() if runs]
    if again := record.repeated_steps:
        rows.append(["repeated after a stop", "-", f"{again:,}", "-", _bar("paused", again, total)])
    headings = ["went to", "runs", "steps", "training time", "share of the steps"]
    table = markup.plain_table(headings, rows, "costs") if rows else None
    return markup.section("cost", "Cost", None, tag("div.tiles", tiles), table)


def _row(name: str, runs: list[TrialRecord], total: int) -> list[str]:
    steps = sum(run.steps * run.models for run in runs)
    time = words.duration(sum(run.seconds for run in runs))
    return [name, f"{len(runs):,}", f"{steps:,}", time, _bar(name, steps, total)]


def _bar(kind: str, steps: int, total: int) -> Html:
    share = steps / max(total, 1)
    bar = tag(f"span.bar.{kind}", style=f"width: {0.8 * share:.1%}")
    return markup.join([bar, f"{share:.0%}"])
