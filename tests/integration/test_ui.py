"""`tuner ui` in headless Chromium, against a study that is really running."""

import json
import re
import stat
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from processes import events, put_toys_in, started, tuner, wait_for
from reported import chromium, wait_until
from tuner.results.reader import read_record

pytestmark = pytest.mark.drill
STUDY = """
algorithm: dqn
env: {id: 'toys:Paced', kwargs: {pause: 0.02}}
steps: 20_000
objective: eval_return
eval: {every: 25, episodes: 1}
trials: 6
search: random
scheduler: none
confirm: false
compile: false
params: {gamma: {uniform: [0.5, 0.6]}, net_arch: [8], buffer_size: 500, learning_starts: 10_000}
"""


class Page:
    def __init__(self, browser):
        self.browser = browser

    def value(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def until(self, condition):
        wait_until(self.browser, condition)

    def find(self, selector):
        self.until(f"document.querySelector({selector!r})")
        found = self.browser.find_element("css selector", selector)
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", found)
        return found

    def press(self, selector):
        """From the keyboard."""
        self.find(selector).send_keys("\n")

    def fill(self, dialog, key, value):
        self.press(f"[data-open={dialog}]")
        field = self.find(f"#{dialog} [name='{key}']")
        field.clear()
        field.send_keys(f"{value}\n")

    def addresses(self):
        log = (json.loads(one["message"])["message"] for one in self.browser.get_log("performance"))
        sent = (one["params"] for one in log if one["method"] == "Network.requestWillBeSent")
        return {one["request"]["url"] for one in sent}


@pytest.fixture
def page(tmp_path):
    """Opens the list. The server prints to a log, and so gives its address in a file."""

    def address_file():
        return re.search(r"the address in (\S+),", log.read_text())

    log = tmp_path / "log"
    with started(tmp_path, "ui", "--port=0") as server, chromium(tmp_path / "profile") as browser:
        file = Path(wait_for(address_file)[1])
        page, address = Page(browser), file.read_text().strip()
        page.origin, token = address.split("/?token=")
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        assert [one.laddr.ip for one in server.net_connections()] == ["127.0.0.1"]
        browser.get(address)
        assert token not in browser.current_url
        yield page
        assert all(one.startswith((f"{page.origin}/", "data:")) for one in page.addresses())
        assert browser.get_log("browser") == []
    assert token not in log.read_text()
    assert not file.exists()


def status_of(address, **options):
    try:
        return build_opener(ProxyHandler({})).open(Request(address, **options)).status
    except HTTPError as error:
        return error.code


def test_a_running_study_is_watched_and_steered(page, tmp_path):
    from selenium.webdriver import ActionChains

    put_toys_in(tmp_path)
    (tmp_path / "study.yaml").write_text(STUDY)
    folder, curves = tmp_path / "runs/study", "document.querySelector('.chart.curves')"
    with started(tmp_path, "run", "study.yaml", "--local") as driver:
        page.press("#studies a[href^=study]")

        assert not page.value("document.getElementById('ray')")
        page.press("#trials th:nth-child(4) a")
        page.find(".chart.curves")
        area = page.find(".curves .nsewdrag")
        ActionChains(page.browser, 0).drag_and_drop_by_offset(area, -300, 100).perform()
        page.until(f"{curves}.layout.xaxis.range[1] < 15000")
        zoom, points = (page.value(f"{curves}.{x}") for x in ("layout.xaxis.range", "data[0].x"))
        page.until(f"{curves}.data[0].x.length > {len(points)}")
        assert page.value(f"{curves}.layout.xaxis.range") == zoom
        assert " ui runs\n" in (tmp_path / "log").read_text()
        assert page.find("[aria-sort]").text.startswith("score")

        cookie = {"Cookie": f"rl-tuner={page.browser.get_cookie('rl-tuner')['value']}"}
        stop = page.browser.current_url.replace("/study?", "/stop?")
        assert status_of(page.browser.current_url, headers=cookie) == 200
        assert status_of(page.browser.current_url) == 403
        assert status_of(stop, data=b"", headers=cookie | {"Origin": "http://127.0.0.1:1"}) == 403

        page.fill("edit", "params.gamma", "{uniform: [0.9, 0.1]}")
        page.until("document.querySelector('#edit .problem').textContent.includes('gamma')")
        assert ["400" in one["message"] for one in page.browser.get_log("browser")] == [True]
        page.press("#edit [data-close]")
        page.fill("edit", "params.gamma", "{uniform: [0.5, 0.95]}")
        page.until("!document.querySelector('dialog[open]')")
        page.fill("enqueue", "params.gamma", "0.875")
        page.until("!document.querySelector('dialog[open]')")
        page.find("#trial-0 input").click()
        page.press("#run-0 button")
        page.press("#question .primary")
        page.until("document.querySelector('#trial-0 .pruned') && document.querySelector('#run-1')")
        assert page.find("#trial-0 input").is_selected()

        page.press("#stop")
        page.press("#question .primary")
        page.until("document.querySelector('header .interrupted')")
        driver.wait(60)

    record = read_record(folder)
    assert record.study["params"]["gamma"] == {"uniform": [0.5, 0.95]}
    assert (record.trials[1].origin, record.trials[1].searched) == ("enqueued", {"gamma": 0.875})
    assert [one["trial"] for one in events(folder, "ended") if one["state"] == "pruned"] == [0]
    page.press("#trial-0 a")
    page.until("document.querySelector('#result .scatterlayer .js-line')")


def test_a_policy_is_recorded_when_its_user_asks(page, tmp_path):
    pytest.importorskip("av"), pytest.importorskip("pygame")
    study = "{algorithm: dqn, env: CartPole-v1, steps: 200, seeds: 2, compile: false}"
    (tmp_path / "study.yaml").write_text(study)
    assert tuner(tmp_path, "train", "study.yaml").returncode == 0
    page.press("#studies a[href^=study]")
    page.press("#trial-0 a")
    page.until(
        "document.querySelectorAll('#result .scatterlayer .js-line').length === 3"
    )  # with their mean
    page.press("#policy button")
    page.until("document.querySelector('video').videoWidth === 600")
