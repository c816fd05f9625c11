"""Renders the templates. They replace those of the report with the same name."""

from functools import cache
from typing import Any
from urllib.parse import urlencode

from flask import request
from jinja2 import ChoiceLoader, Environment, PackageLoader, PrefixLoader

from tuner.report.page import render


def html(template: str, data: dict[str, Any], **context: Any) -> bytes:
    """`data` is for the charts."""
    functions = {"link": link, "changed": changed, "query": request.args, "etag": ""}
    page = _environment().get_template(template).render(functions | context, data=data)
    return page.encode(errors="replace")  # a path's stray bytes are lone surrogates


def link(screen: str, **arguments: Any) -> str:
    given = {name: value for name, value in arguments.items() if value is not None}
    return f"{screen}?{urlencode(given, doseq=True, errors='replace')}"


def changed(**arguments: Any) -> str:
    """The present address with other values for `arguments`."""
    return link("", **request.args.to_dict(flat=False) | arguments)


@cache
def _environment() -> Environment:
    report = PackageLoader("tuner.report.page")
    loaders = [PackageLoader("tuner.web"), PrefixLoader({"report": report}), report]
    return render.environment().overlay(loader=ChoiceLoader(loaders))
