"""Who is let in, and what can be reached."""

import pytest

from written import write_confirmed


def test_every_route_needs_the_token(stranger, root):
    write_confirmed(root / "s", [1, 2])
    stranger.set_cookie("rl-tuner", "wrong é")
    for rule in stranger.application.url_map.iter_rules():
        path = rule.rule.partition("<")[0] + "app.js" * ("<" in rule.rule)
        for method in rule.methods:
            headers = {"Origin": "http://localhost"}
            answer = stranger.open(f"{path}?dir=s&id=0", method=method, headers=headers)
            assert answer.status_code == 403, (method, path)
    for address in ("/", "/?token=", "/?token=é", f"/?token={stranger.token}x"):
        answer = stranger.get(address, headers={"Accept": "text/html"})
        assert answer.status_code == 403
        assert stranger.prefix not in answer.text + str(answer.headers)


def test_the_token_becomes_a_cookie_that_no_script_page_or_other_server_sees(stranger, root):
    write_confirmed(root / "s", [1, 2])
    entered = stranger.get(f"/?token={stranger.token}")
    assert (entered.status_code, entered.location) == (303, stranger.prefix)
    assert f"HttpOnly; Path={stranger.prefix}; SameSite=Lax" in entered.headers["Set-Cookie"]
    page = stranger.get(f"{stranger.prefix}study?dir=s")
    assert page.status_code == 200
    assert stranger.token not in page.text + entered.location
    assert entered.headers["Referrer-Policy"] == page.headers["Referrer-Policy"] == "no-referrer"


def test_another_host_is_refused_even_with_the_token(stranger):
    statuses = [
        stranger.get(f"/?token={stranger.token}", headers={"Host": host}).status_code
        for host in ("example.com", "localhost.example.com:8270", "127.0.0.1:9000", "[::1]:1")
    ]
    assert statuses == [403, 403, 303, 303]


@pytest.mark.parametrize("origin", ["http://example.com", "http://localhost:6006", "null", ""])
def test_a_change_from_another_origin_is_refused(ask, root, origin):
    write_confirmed(root / "s", [1, 2])
    assert ask("stop?dir=s", {}, Origin=origin).status_code == 403
    assert ask("stop?dir=s", {}).json == {"message": "The study is finished."}


def test_only_studies_below_the_root_are_served(ask, root, tmp_path):
    write_confirmed(root / "s", [1, 2])
    outside = write_confirmed(tmp_path / "outside", [1, 2])
    (root / "s/best.yaml").symlink_to(outside / "journal.jsonl")
    for name in ("../outside", outside, "s/..", ""):
        for screen in ("study", "best.yaml", "trial", "video"):
            assert ask(f"{screen}?dir={name}&id=0").status_code == 404
    assert ask("assets/../guard.py").status_code == 404
    assert ask("best.yaml?dir=s").text.startswith("# Trial 1 of 2")
