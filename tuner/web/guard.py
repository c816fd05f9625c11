"""Admits only the user who has the token, and only from the page itself."""

import hashlib
import hmac
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request

LOOPBACK = ("127.0.0.1", "localhost", "::1")  # on any port, as ssh may forward another
COOKIE = "rl-tuner"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data: blob:; media-src 'self'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def prefix_of(token: str) -> str:
    """The path below which all pages lie.

    A browser sends a cookie to every port of its host, where another user may listen. So the
    cookie is limited to a path that nobody else can know.
    """
    return f"/{hashlib.sha256(token.encode()).hexdigest()[:16]}/"


def protect(app: Flask, token: str) -> None:
    def is_token(given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), token.encode())

    @app.before_request
    def admit() -> Response | None:
        if urlsplit(f"//{request.host}").hostname not in LOOPBACK:
            abort(403, "This page answers only at 127.0.0.1 and localhost.")
        own = f"http://{request.host}"
        if (request.origin or (own if request.method in ("GET", "HEAD") else None)) != own:
            abort(403, "This request did not come from the page itself.")
        if request.path == "/" and is_token(request.args.get("token", "")):
            # Leaves the token out of the address bar and of every later address.
            response = Response(status=303, headers={"Location": prefix_of(token)})
            response.set_cookie(COOKIE, token, path=prefix_of(token), httponly=True, samesite="Lax")
            return response
        if not any(map(is_token, request.cookies.getlist(COOKIE))):
            abort(403, "Open the address that tuner ui printed. Its token is new at each start.")
        return None

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response
