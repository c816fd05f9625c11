"""The sections on parameters: their importance, the score against each, and all at once."""

from typing import Any

from tuner.core import words
from tuner.report.analysis.analysis import Analysis
from tuner.report.analysis.importance import Importance
from tuner.report.analysis.stages import Stage
from tuner.report.page import markup, series
from tuner.report.page.axes import axis
from tuner.report.page.markup import Html, tag

ENOUGH_TO_SHOW = 20


def importance_section(findings: Analysis) -> Html:
    note = (
        "The share of the variance in the trials' ranks that only this key explains, among trials "
        "with equal steps. A bar that stops short of its tick could be chance. It holds for the "
        "ranges searched, and leaves out interactions."
    )
    panels = [_importance_panel(*each) for each in enumerate(findings.importance)]
    content = tag("div.grid.wide", panels) if panels else _too_early()
    return markup.section("importance", "Parameter importance", note, content)


def _importance_panel(index: int, found: Importance) -> Html:
    trials = words.counted(found.trials, "trial") + " that survived pruning" * found.survivors
    title = f"At {found.steps:,} steps"
    if found.refusal:
        return markup.panel(title, f"{trials}.", markup.nothing(found.refusal))
    note = f"{trials}; all keys together explain {found.explained:.0%}."
    if all(one.share <= one.chance for one in found.shares):
        note = f"{trials}; no key stands out from chance."
    return markup.panel(title, note, markup.chart("importance", title, stage=index))


def parameters_sections(findings: Analysis) -> list[Html]:
    title, stages = "Score against each parameter", findings.stages
    if not stages:
        return [markup.section("parameters", title, None, _too_early())]
    panels = [
        markup.panel(each.name, None, markup.chart("scatter", each.name, axis=index))
        for index, each in enumerate(findings.parameters)
    ]
    return [
        markup.section(
            "parameters",
            title,
            "Only scores after equal steps are drawn together. Colours are those of the curves: "
            "the star is the best trial, and the diamond the baseline.",
            _switch(stages),
            tag("div.grid", panels),
        ),
        markup.section(
            "parallel",
            "Parallel coordinates",
            "A darker line is a better trial. Drag along an axis to filter the lines and the "
            "table; click it to clear.",
            _switch(stages),
            tag("div.scrolling", markup.chart("parallel", "Every trial across all parameters")),
        ),
    ]


def _switch(stages: list[Stage]) -> Html:
    buttons = [
        tag("button", f"{one.steps:,} steps ", tag("small", f"{len(one.scores):,}"), data_stage=i)
        for i, one in enumerate(stages)
    ]
    return tag("div.switch", tag("span.note", "Trials with a score at"), buttons)


def _too_early() -> Html:
    return markup.nothing("No trial has a score at a rung or at its end.")


def influence_data(findings: Analysis) -> dict[str, Any]:
    stages, trials = findings.stages, len(findings.record.trials)
    crowded = [index for index, stage in enumerate(stages) if len(stage.scores) >= ENOUGH_TO_SHOW]
    return {
        "axes": [axis(parameter, trials) for parameter in findings.parameters],
        "stage": max(crowded, default=0),
        "stages": [
            {
                "steps": stage.steps,
                "trials": list(stage.scores),
                "scores": list(map(series.short, stage.scores.values())),
                "shares": [[one.name, one.share, one.chance] for one in found.shares],
            }
            for stage, found in zip(stages, findings.importance, strict=True)
        ],
    }
