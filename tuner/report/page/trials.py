"""The table of trials."""

from collections.abc import Iterator

from tuner.core import words
from tuner.report.analysis.analysis import Analysis
from tuner.report.analysis.parameters import Parameter
from tuner.report.page import markup
from tuner.report.page.markup import Html, tag
from tuner.results.trial_record import TrialRecord

LONGEST_VALUE, LONGEST_REASON, LONGEST_TRACEBACK = 60, 300, 4000
TRACEBACKS_IN_ALL = 200_000  # characters


def trials_section(findings: Analysis) -> Html:
    record, parameters = findings.record, findings.parameters
    if not record.trials:
        return markup.section("trials", "Trials", None, markup.nothing("There are none."))
    winner = findings.outcome.winner
    ranked = {trial.id: trial for trial in [winner, *record.best_trials(), *record.trials] if trial}
    headings = ["trial", "state", "score", "steps", "eval", "time"]
    headings += [*(parameter.name for parameter in parameters), "origin", "why it ended"]
    head = tag("tr", [tag("th", tag("button", name), scope="col") for name in headings])
    rows = [_row(trial, parameters, trial is winner) for trial in ranked.values()]
    return markup.section(
        "trials",
        "Trials",
        "Completed trials come first; a score is after the steps beside it. "
        "Click a heading to sort.",
        tag("p.note", id="shown"),
        tag("div.scrolling.tall", tag("table.sortable", tag("thead", head), tag("tbody", rows))),
        _tracebacks([*record.trials, *record.confirmation_runs]),
    )


def _row(trial: TrialRecord, parameters: list[Parameter], won: bool) -> Html:
    greedy = trial.metrics.get("eval_return")
    cells = [
        _number(str(trial.id), trial.id),
        tag("td", tag(f"span.badge.{trial.state}", trial.state)),
        _number(words.number(trial.score), trial.score),
        _number(f"{trial.steps:,}", trial.steps),
        _number(words.number(greedy), greedy),
        _number(words.duration(trial.seconds), round(trial.seconds, 2)),
        *(_setting(parameter, trial) for parameter in parameters),
        tag("td", trial.origin),
        tag("td.reason", _clipped(trial.reason or "", LONGEST_REASON)),
    ]
    return tag("tr.won" if won else "tr", cells, data_trial=trial.id)


def _setting(parameter: Parameter, trial: TrialRecord) -> Html:
    if (value := parameter.values.get(trial.id)) is None:
        return _number("-", None)
    if isinstance(value, str):
        return tag("td", _clipped(value, LONGEST_VALUE))
    return _number(words.setting(value), value)


def _number(text: str, value: float | None) -> Html:
    """`data-n` is what it sorts by, and is empty for no value."""
    return tag("td", text, data_n="" if value is None else f"{value:.9g}")


def _tracebacks(trials: list[TrialRecord]) -> Iterator[Html]:
    """Each once, however many trials it ended."""
    ended: dict[str, list[str]] = {}
    for trial in trials:
        if trial.traceback:
            ended.setdefault(trial.traceback.rstrip(), []).append(str(trial.key))
    room = TRACEBACKS_IN_ALL
    for index, (traceback, keys) in enumerate(ended.items()):
        if room < 0:
            left = words.counted(len(ended) - index, "more traceback")
            yield tag("p.note", f"{left}: see tuner show DIR TRIAL.")
            return
        text = traceback if len(traceback) <= LONGEST_TRACEBACK else _tail(traceback)
        who = _clipped(f"Trial{'s' * (len(keys) > 1)} {', '.join(keys)}", LONGEST_VALUE)
        last = _clipped(text.rpartition("\n")[2], LONGEST_REASON)
        details = tag("details", tag("summary", f"{who}: {last}"), tag("pre", text))
        room -= len(details)
        yield details


def _tail(traceback: str) -> str:
    return f"…{traceback[-LONGEST_TRACEBACK:]}"


def _clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
