"""The page of one study."""

from typing import Any

from tuner.core import words
from tuner.report.analysis.analysis import Analysis
from tuner.report.analysis.outcome import baseline_of
from tuner.report.page import influence, markup, series
from tuner.report.page.cost import cost_section
from tuner.report.page.markup import Content, Html
from tuner.report.page.shell import Page
from tuner.report.page.trials import trials_section
from tuner.report.page.verdict import verdict_section


def single_page(findings: Analysis) -> Page:
    outcome, record = findings.outcome, findings.record
    sections: dict[str, Content] = {
        "Verdict": verdict_section(outcome),
        "Curves": _curves_section(findings),
    }
    if record.is_search:
        sections["Progress"] = _progress_section(findings)
    if findings.parameters:
        sections["Importance"] = influence.importance_section(findings)
        sections["Parameters"] = influence.parameters_sections(findings)
    sections |= {"Trials": trials_section(findings), "Cost": cost_section(record)}
    facts = [f"{outcome.algorithm} on {outcome.env}", outcome.objective_in_words]
    facts.append(f"{record.study['steps']:,} steps")
    if record.is_search:
        methods = [record.study[key]["name"] for key in ("search", "scheduler")]
        trials = words.counted(len(record.trials), "trial")
        facts.append(f"{trials} by {' and '.join(name for name in methods if name != 'none')}")
    versions = ", ".join(f"{name} {version}" for name, version in record.versions.items())
    footer = f"Trained with {versions}."
    return Page(outcome.label, facts, record.state, sections, footer, _data(findings))


def _curves_section(findings: Analysis) -> Html:
    scored = any(score is not None for one in findings.record.trials for _, score in one.curve)
    note = "A dashed line is a rung at which trials were stopped. Click a curve to find its trial."
    return markup.section(
        "curves",
        "Learning curves",
        note if findings.timeline.rungs else None,
        markup.chart("curves", "Every trial's score against its steps")
        if scored
        else markup.nothing("No trial has reported a score."),
    )


def _progress_section(findings: Analysis) -> Html:
    return markup.section(
        "progress",
        "Best score over time",
        "Search scores of completed trials, so the best is too high on average. "
        "Time between a stop and a resume is left out.",
        markup.chart("progress", "The best search score against wall time")
        if any(trial.outcome is not None for trial in findings.record.trials)
        else markup.nothing("No trial has completed with a score."),
    )


def _data(findings: Analysis) -> dict[str, Any]:
    outcome, record = findings.outcome, findings.record
    winner, baseline = outcome.winner, baseline_of(record) if record.is_search else None
    title = "winner" if record.confirmed else "leader" if record.is_search else "training"
    contenders = [series.contender(outcome, title), series.contender(outcome, "baseline", True)]
    return {
        "objective": outcome.objective_in_words,
        "steps": record.study["steps"],
        "winner": winner and winner.id,
        "title": title,
        "baseline": baseline and baseline.id,
        "contenders": [one for one in contenders if one],
        "states": [trial.state for trial in record.trials],
        "curves": series.curves(record.trials, [one.id for one in (winner, baseline) if one]),
        "rungs": findings.timeline.rungs,
        "progress": [series.progress(findings)],
        **influence.influence_data(findings),
    }
