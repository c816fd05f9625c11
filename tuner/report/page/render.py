"""Renders a template to one HTML document, with its style, data and scripts inlined."""

import base64
import hashlib
import time
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tuner.core import words
from tuner.report.analysis.outcome import baseline_of
from tuner.report.page import tables
from tuner.report.page.headline import headline
from tuner.report.text.confirmation import confirmation_lines
from tuner.report.text.summary import trial_counts

SCRIPTS = ("common", "tooltip", "charts", "parallel", "table", "live", "main")


def render(template: str, data: dict[str, Any], reload: int | None, **context: Any) -> str:
    now = time.time()
    context["data"] = data | {"reload": reload, "written": now}
    context["written"] = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(now))
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("tuner.report.page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    for function in (baseline_of, confirmation_lines, headline, trial_counts):
        environment.globals[function.__name__] = function
    environment.filters.update(commas="{:,}".format, percent="{:.0%}".format, clip=tables.clip)
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
    scripts = [plotly, '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in SCRIPTS)]
    environment.globals.update(words=words, tables=tables, style=_asset("page.css"))
    environment.globals.update(scripts=scripts, security_policy=_security_policy(scripts))
    return environment


def _security_policy(scripts: list[str]) -> str:
    """Makes the browser refuse to fetch anything, or to run any other script."""
    digests = (hashlib.sha256(script.encode()).digest() for script in scripts)
    hashes = " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
    return (
        f"default-src 'none'; script-src {hashes}; style-src 'unsafe-inline'; img-src data: blob:"
    )


def _asset(name: str) -> str:
    return (files("tuner.report.page") / "assets" / name).read_text("utf-8")
