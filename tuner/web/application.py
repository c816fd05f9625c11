"""Puts the Flask application together."""

from importlib.resources import files
from pathlib import Path

from flask import Blueprint, Flask, Response, request
from werkzeug.exceptions import HTTPException

from tuner.core.errors import TunerError
from tuner.report.page import render
from tuner.web import guard
from tuner.web.actions import action_routes
from tuner.web.pages import page_routes
from tuner.web.rendering import html
from tuner.web.studies import Studies
from tuner.web.videos import Videos

STATIC = files("tuner.web") / "static"
SCRIPTS = ("trials", "seeds", "actions", "refresh")  # after the report's own


def create_app(root: Path, token: str, videos: Videos) -> Flask:
    app, studies = Flask(__name__, static_folder=None), Studies(root)
    guard.protect(app, token)
    for routes in (_asset_routes(), page_routes(studies, videos), action_routes(studies, videos)):
        app.register_blueprint(routes, url_prefix=guard.prefix_of(token))
    for kind in (HTTPException, TunerError, OSError):
        app.register_error_handler(kind, _explain)
    return app


def _asset_routes() -> Blueprint:
    routes = Blueprint("assets", __name__)
    own = [(STATIC / f"{name}.js").read_text("utf-8") for name in SCRIPTS]
    assets = {
        "plotly.js": render.plotly_script(),
        "app.js": "\n".join([render.script(render.CHART_SCRIPTS), *own]),
        "app.css": render.style() + (STATIC / "app.css").read_text("utf-8"),
    }

    @routes.get("assets/<any('plotly.js', 'app.js', 'app.css'):name>")
    def asset(name: str) -> Response:
        kind = "text/css" if name.endswith(".css") else "text/javascript"
        # The next start has another prefix, so these never go stale.
        cached = {"Cache-Control": "private, max-age=86400, immutable"}
        return Response(assets[name], mimetype=kind, headers=cached)

    return routes


def _explain(error: Exception) -> Response:
    """As plain text for the page's script and for strangers, and otherwise as a page."""
    status, message = 400, str(error)
    if isinstance(error, HTTPException):
        status, message = error.code or 500, error.description or error.name
    if (
        status == 403
        or not request.blueprint
        or "text/html" not in request.accept_mimetypes.values()
    ):
        return Response(message.encode(errors="replace"), status, mimetype="text/plain")
    return Response(html("error.html", {}, message=message), status)
