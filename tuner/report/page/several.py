"""The page of several studies side by side."""

from collections.abc import Sequence

from tuner.core import words
from tuner.report.analysis.analysis import Analysis
from tuner.report.analysis.outcome import Outcome
from tuner.report.compare import comparison
from tuner.report.page import markup, series
from tuner.report.page.markup import Content, Html, tag
from tuner.report.page.shell import Page


def several_page(studies: Sequence[Analysis]) -> Page:
    outcomes = [study.outcome for study in studies]
    table = comparison.table(outcomes)
    rows = zip(*(column.cells for column in table.columns), strict=True)
    sections: dict[str, Content] = {
        "Results": markup.section(
            "results",
            "Results",
            table.caption,
            markup.warnings(table.warnings),
            markup.plain_table([column.heading for column in table.columns], rows, "results"),
            [tag("p.note", note) for note in table.notes],
        )
    }
    contenders = [
        contender | {"study": index}
        for index, one in enumerate(outcomes)
        if (contender := series.contender(one, one.label))
    ]
    if contenders:
        sections |= {"Winners": _winners_section(), "Progress": _progress_section()}
    if any(one.winner and one.winner.searched for one in outcomes):
        sections["Settings"] = _settings_section(outcomes)
    objectives = {one.objective_in_words for one in outcomes}
    data = {
        "objective": objectives.pop() if len(objectives) == 1 else "score",
        "contenders": contenders,
        "progress": [series.progress(one) | {"name": one.outcome.label} for one in studies],
    }
    title = f"{len(studies)} studies side by side"
    return Page(title, [one.label for one in outcomes], None, sections, "", data)


def _winners_section() -> Html:
    final = markup.panel(
        "Final score",
        "Each fresh seed, the mean and its 95% interval. A hollow mark is not confirmed.",
        markup.chart("intervals", "Each study's score with its interval"),
    )
    learning = markup.panel(
        "Learning",
        "The mean and the range of the fresh seeds. A dotted line is not confirmed.",
        markup.chart("bands", "The learning curve of each study's winner"),
    )
    return markup.section("winners", "Winners", None, tag("div.grid.wide", final, learning))


def _progress_section() -> Html:
    note = "Search scores of completed trials, so the best is too high on average."
    chart = markup.chart("progress", "Each study's best search score against wall time")
    return markup.section("progress", "Best score over time", note, chart)


def _settings_section(outcomes: Sequence[Outcome]) -> Html:
    searched = [one.winner.searched if one.winner else {} for one in outcomes]
    rows = [
        [key, *(words.setting(own[key]) if key in own else "-" for own in searched)]
        for key in dict.fromkeys(key for own in searched for key in own)
    ]
    table = markup.plain_table(["key", *(one.label for one in outcomes)], rows, "settings")
    note = "A dash is a key that the study did not search."
    return markup.section("settings", "The winners' settings", note, table)
