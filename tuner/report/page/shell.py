"""The document around a page's sections: its style, data and scripts, all inlined."""

import base64
import hashlib
import json
import time
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from tuner.report.page.markup import Content, Html, tag

SCRIPTS = ("common", "tooltip", "charts", "parallel", "table", "live", "main")


@dataclass(frozen=True)
class Page:
    title: str
    facts: list[str]
    state: str | None
    sections: dict[str, Content]
    """By the name of the link to each, which in lower case is its id."""
    footer: str
    data: dict[str, Any]


def document(page: Page, reload: int | None) -> str:
    now = time.time()
    # With no "<" left in it, the data can neither end its element nor open a comment.
    data = json.dumps(
        page.data | {"reload": reload, "written": now}, allow_nan=False, separators=(",", ":")
    ).replace("<", "\\u003c")
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_policy()),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{page.title} · rl-tuner"),
        Html('<link rel="icon" href="data:,">'),
        tag("style", Html(_asset("page.css"))),
    )
    written = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(now))
    body = tag(
        "body",
        _header(page, reload),
        tag("main", page.sections.values()),
        tag("footer", f"Written {written}. {page.footer}"),
        tag("script", Html(data), type="application/json", id="data"),
        [tag("script", Html(script)) for script in _scripts()],
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _header(page: Page, reload: int | None) -> Html:
    links = [tag("a", name, href=f"#{name.lower()}") for name in page.sections]
    switch = tag("label", tag("input", type="checkbox", id="live", checked=""), " Refresh")
    return tag(
        "header",
        tag(
            "div",
            tag("h1", page.title),
            page.state and tag(f"span.badge.{page.state}", page.state),
            tag("p.note", " · ".join(page.facts)),
        ),
        tag("nav", links, switch if reload else None),
    )


@cache
def _scripts() -> tuple[str, str]:
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
    return plotly, '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in SCRIPTS)


@cache
def _policy() -> str:
    """The browser itself then sees to it that nothing is fetched, and no other script runs."""
    digests = (hashlib.sha256(script.encode()).digest() for script in _scripts())
    hashes = " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
    return (
        f"default-src 'none'; script-src {hashes}; style-src 'unsafe-inline'; img-src data: blob:"
    )


def _asset(name: str) -> str:
    return (files("tuner.report.page") / "assets" / name).read_text("utf-8")
