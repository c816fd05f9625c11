"""One HTML file with all that it needs inside. Python words it; `assets/` draws the charts."""

from collections.abc import Sequence

from tuner.report.analysis.analysis import Analysis
from tuner.report.page.several import several_page
from tuner.report.page.shell import document
from tuner.report.page.single import single_page


def page(studies: Sequence[Analysis], reload: int | None = None) -> str:
    """`reload` is the seconds after which the page is to look for a newer one."""
    return document(single_page(studies[0]) if len(studies) == 1 else several_page(studies), reload)
