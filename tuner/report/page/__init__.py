"""The HTML report: one self-contained file. `templates/` lays it out and `assets/` draws charts."""

from collections.abc import Sequence

from tuner.report.analysis.analysis import Analysis
from tuner.report.compare import comparison
from tuner.report.page import chart_data
from tuner.report.page.render import render


def page(studies: Sequence[Analysis], reload: int | None = None) -> str:
    """`reload` is the number of seconds after which the page reloads itself."""
    if len(studies) == 1:
        (study,) = studies
        context = {"analysis": study, "outcome": study.outcome, "record": study.record}
        return render("study.html", chart_data.study_data(study), reload, **context)
    outcomes = [study.outcome for study in studies]
    data, table = chart_data.comparison_data(studies), comparison.table(outcomes)
    return render("comparison.html", data, reload, outcomes=outcomes, table=table)
