"""Renders one study or several as an HTML document, with its style, data and scripts inlined."""

import time
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tuner.core import words
from tuner.report.analysis.outcome import Outcome
from tuner.report.compare import comparison
from tuner.report.page import chart_data, tables
from tuner.report.text import ablation
from tuner.report.text.confirmation import confirmation_lines
from tuner.report.text.summary import trial_counts

ASSETS = files("tuner.report.page") / "assets"
CHART_SCRIPTS = ("common", "tooltip", "charts", "parallel", "draw")
"""They need `factsOf`, `goToTrial` and `filterTable` from the script of the table of trials."""
SCRIPTS = (*CHART_SCRIPTS, "table", "live", "main")


def page(outcomes: Sequence[Outcome], reload: int | None = None) -> str:
    """`reload` is the number of seconds after which the page reloads itself."""
    if len(outcomes) == 1:
        template, data = "study.html", chart_data.study_data(outcomes[0])
        context: dict[str, Any] = {"outcome": outcomes[0], "record": outcomes[0].record}
    else:
        template, data = "comparison.html", chart_data.comparison_data(outcomes)
        context = {"outcomes": outcomes, "table": comparison.table(outcomes)}
    data |= {"reload": reload, "written": time.time()}
    written = time.strftime("%Y-%m-%d %H:%M:%S %Z")
    return environment().get_template(template).render(context, data=data, written=written)


def plotly_script() -> str:
    return (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")


def script(names: Sequence[str]) -> str:
    own = ((ASSETS / f"{name}.js").read_text("utf-8") for name in names)
    return "\n".join(['"use strict";', *own])


def style() -> str:
    return (ASSETS / "page.css").read_text("utf-8")


@cache
def environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("tuner.report.page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    environment.policies["truncate.leeway"] = 0
    environment.filters.update(commas="{:,}".format, percent="{:.0%}".format)
    scripts = [plotly_script(), script(SCRIPTS)]
    environment.globals.update(
        scripts=scripts,
        digests=[b64encode(sha256(one.encode()).digest()).decode() for one in scripts],
        style=style(),
        words=words,
        tables=tables,
        ablation=ablation,
        confirmation_lines=confirmation_lines,
        trial_counts=trial_counts,
    )
    return environment
