from contextlib import closing

import pytest

from tuner.web import guard
from tuner.web.application import create_app
from tuner.web.videos import Videos

TOKEN = "the-token"


@pytest.fixture
def root(tmp_path):
    return tmp_path / "runs"


@pytest.fixture
def stranger(root):
    """A client that has not shown the token."""
    with closing(Videos()) as videos:
        app = create_app(root, TOKEN, videos)
        app.testing = True
        client = app.test_client()
        client.token, client.prefix = TOKEN, guard.prefix_of(TOKEN)
        yield client


@pytest.fixture
def ask(stranger):
    """Gets a page as its user's browser would, or with `form` posts to it."""
    stranger.get(f"/?token={TOKEN}")

    def ask(address, form=None, **headers):
        if form is None:
            return stranger.get(stranger.prefix + address, headers=headers)
        headers = {"Origin": "http://localhost"} | headers
        return stranger.post(stranger.prefix + address, data=form, headers=headers)

    return ask
