"""The top of a study's page: the winner, its interval, and how it stands to the baseline."""

from tuner.core import words
from tuner.report.analysis.outcome import Figure, Outcome, baseline_of, span
from tuner.report.page import markup
from tuner.report.page.markup import Html, tag, tile
from tuner.report.text.confirmation import confirmation_lines

AGAINST = {
    "better": "is better than the baseline",
    "indistinguishable": "cannot be told from the baseline",
    "no better": "is no better than the baseline",
}


def verdict_section(outcome: Outcome) -> Html:
    record = outcome.record
    reason = record.reason and f"{record.reason[0].upper()}{record.reason[1:].rstrip('.')}."
    return tag(
        "section",
        tag("h2.headline", headline(outcome)),
        reason and tag("p.note", reason),
        tag("div.tiles", _tiles(outcome)) if outcome.figure else None,
        markup.warnings(outcome.caveats),
        tag("div.panels", _evidence(outcome), _settings(outcome)),
        markup.warnings(record.warnings),
        _in_full(outcome),
        id="verdict",
    )


def headline(outcome: Outcome) -> str:
    record, winner, figure = outcome.record, outcome.winner, outcome.figure
    running = record.state == "running"
    if winner is None or figure is None:
        if not record.trials:
            return "No trial has started yet" if running else "No trial was started"
        return "No trial has a score yet" if running else "No trial has a score that can win"
    if not record.is_search:
        return f"One configuration, trained for {winner.steps:,} steps"
    who = "The baseline" if outcome.baseline_won else f"Trial {winner.id}"
    if figure.basis == "provisional":
        return f"{who} leads provisionally: no trial has completed"
    if figure.basis == "search":
        so_far = " so far" * (record.state != "finished")
        return f"{who} leads the search{so_far}, and is not confirmed on fresh seeds"
    if record.confirmed and record.confirmed["failed_seeds"]:
        return f"{who} wins, but is unreliable"
    if outcome.verdict is None:
        return f"{who} wins"
    if outcome.baseline_won:
        return "The baseline wins: the search found nothing better"
    return f"{who} {AGAINST[outcome.verdict]}"


def _tiles(outcome: Outcome) -> list[Html]:
    assert outcome.winner and outcome.figure
    figure, searched = outcome.figure, outcome.record.is_search
    title = "Winner" if figure.basis == "confirmed" else "Leader" if searched else "Score"
    tiles = [_figure_tile(title, figure, "winner")]
    if outcome.baseline:
        tiles.append(_figure_tile("Baseline", outcome.baseline, "baseline"))
    if gap := outcome.difference:
        lead = f"{'+' * (gap['mean'] > 0)}{words.number(gap['mean'])}"
        interval = f"95% interval {span(gap['interval'])}"
        tiles.append(tile("Difference", lead, interval, "winner less baseline"))
    if figure.basis == "confirmed":
        score, why = words.number(outcome.winner.score), "the best of many runs is partly luck"
        tiles.append(tile("In the search", score, "not the figure to quote:", why, kind="aside"))
    elif (greedy := outcome.winner.metrics.get("eval_return")) is not None:
        tiles.append(tile("Greedy evaluation", words.number(greedy), "of the same run"))
    if cut := outcome.winner.metrics.get("eval_cut_episodes"):
        tiles.append(tile("Cut episodes", words.number(cut), "did not end in its evaluation"))
    return tiles


def _figure_tile(title: str, figure: Figure, kind: str) -> Html:
    seeds = words.counted(len(figure.seeds), "seed")
    fresh = f"mean of {len(figure.seeds)} fresh seeds" if kind == "winner" else f"mean of {seeds}"
    basis = {
        "confirmed": fresh if len(figure.seeds) > 1 else f"on {seeds}",
        "search": f"search score on {seeds}",
        "provisional": f"on {seeds}, short of its steps",
        "training": f"on {seeds}",
    }[figure.basis]
    interval = f"95% interval {span(figure.interval)}" if figure.interval else None
    return tile(title, words.number(figure.mean), interval, basis, kind=kind)


def _evidence(outcome: Outcome) -> list[Html]:
    if not (outcome.record.is_search and outcome.figure):
        return []
    if not outcome.record.confirmed:
        chart = markup.chart("bands", "The learning curve of the leader")
        return [markup.panel("Learning, in the search", "The search's own runs.", chart)]
    return [
        markup.panel(
            "Learning, retrained",
            "The mean and the range of the seeds.",
            markup.chart("bands", "The learning curves of the confirmation"),
        ),
        markup.panel(
            "Final score",
            "Each seed, the mean and its interval.",
            markup.chart("intervals", "The confirmed scores with their intervals"),
        ),
    ]


def _settings(outcome: Outcome) -> Html | None:
    winner, baseline = outcome.winner, baseline_of(outcome.record)
    if winner is None or not winner.searched:
        return None
    shown = {f"trial {winner.id}": winner.searched}
    if baseline and baseline is not winner:
        shown["baseline"] = baseline.searched
    rows = [
        [key, *(words.setting(own[key]) if key in own else "-" for own in shown.values())]
        for key in winner.searched
    ]
    return markup.panel("Settings", None, markup.plain_table(["key", *shown], rows, "settings"))


def _in_full(outcome: Outcome) -> Html | None:
    if not (lines := confirmation_lines(outcome.record)):
        return None
    if not outcome.record.confirmed:
        return markup.warnings(lines)
    return tag("details", tag("summary", "The confirmation in full"), tag("pre", "\n".join(lines)))
