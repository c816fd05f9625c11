"""Studies to report on, and a browser to read the reports in."""

import contextlib
import json
import math
import os
import random
import re
import shutil

import pytest

from tuner.results import journal

KEYS = {
    "learning_rate": {"loguniform": [1e-5, 1e-2]},
    "gamma": {"one_minus": {"loguniform": [0.001, 0.1]}},
    "tau": {"uniform": [0.1, 1]},
    "exploration_fraction": {"uniform": [0.1, 0.5]},
    "adam_eps": {"loguniform": [1e-8, 1e-3]},
    "n_steps": {"int": [1, 8]},
    "target_update_interval": {"logint": [10, 10_000]},
    "batch_size": {"choice": [32, 64, 128, 256]},
    "net_arch": {"choice": [[64], [64, 64], [256, 256]]},
    "double": {"choice": [True, False]},
}
FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-3d-apis",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1360,900",
)


def write_journal(folder, trials, name="made", keys=KEYS, state="finished", **study):
    """Far quicker than a controller, and free to hold what a study file would refuse.

    Each of `trials` has `params`, `curve` and `ended`, the fields of its last event.
    """
    common = {"algorithm": "dqn", "env": {"id": "CartPole-v1"}, "steps": 1000, "seed": 0}
    common |= {"seeds": 1, "objective": "last_10_average_returns"} | study
    search = {"trials": len(trials), "search": {"name": "tpe"}, "scheduler": {"name": "asha"}}
    whole = common | search | {"name": name, "params": keys}
    events = [{"event": "created", "format": 3, "study": whole, "versions": {"python": "3"}}]
    for number, trial in enumerate(trials):
        of, params = {"trial": number}, trial["params"]
        about = {"origin": trial.get("origin", "random"), "point": None, "searched": params}
        events.append({"event": "trial", "config": common | {"params": params}} | of | about)
        for steps, score in trial["curve"]:
            report = {"steps": steps, "seconds": 1.0, "compiled": False}
            events.append({"event": "report", "metrics": {"score": score}} | of | report)
        events.append({"event": "ended"} | of | trial["ended"])
    events.append({"event": "stopped", "state": state, "reason": None})
    folder.mkdir(parents=True)
    lines = (json.dumps(event | {"time": 1e9 + i}) + "\n" for i, event in enumerate(events))
    (folder / journal.FILE_NAME).write_text("".join(lines))
    return folder


def completed(score, **params):
    ended = {"state": "completed", "reason": "done"}
    return {"params": params, "curve": [(200, score / 2), (1000, score)], "ended": ended}


def pruned(score, rung=200, **params):
    ended = {"state": "pruned", "reason": f"its score was low at the rung of {rung:,} steps"}
    return {"params": params, "curve": [(rung, score)], "ended": ended}


def crowd(count, reports):
    """Trials over all of `KEYS`, of which a quarter are pruned and one in twenty fails."""
    chance = random.Random(0)
    for number in range(count):
        params = {key: _drawn(tree, chance) for key, tree in KEYS.items()}
        merit = 4 - abs(math.log10(params["learning_rate"]) + 3) + params["double"] / 2
        merit += chance.gauss(0, 0.5)
        trial = pruned(0, **params) if number and merit < 3 else completed(0, **params)
        if number % 20 == 19:
            traceback = "".join(f'  File "a.py", line {i}\n' for i in range(number, number + 400))
            trial["ended"] = {"state": "failed", "reason": "ValueError", "traceback": traceback}
        every = 1000 // reports
        trial["curve"] = [
            (steps, 100 * merit * math.tanh(steps / 400) + chance.gauss(0, 8))
            for steps in range(every, trial["curve"][-1][0] + 1, every)
        ]
        yield trial | {"origin": "modelled" if number else "baseline"}


def _drawn(tree, chance):
    ((kind, given),) = tree.items()
    if kind == "choice":
        return chance.choice(given)
    if kind == "one_minus":
        return 1 - _drawn(given, chance)
    log = kind.startswith("log")
    value = math.exp(chance.uniform(*map(math.log, given))) if log else chance.uniform(*given)
    return round(value) if kind.endswith("int") else value


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def body_of(page):
    return page[page.index("<body>") : page.index("<script")]


@contextlib.contextmanager
def chromium(profile):
    """Given both paths, Selenium never runs its Manager, which would go online."""
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        pytest.skip("chromium and chromedriver are not on the PATH")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SE_OFFLINE", "true")
        patch.setenv("SE_AVOID_STATS", "true")
        from selenium import webdriver

        options = webdriver.ChromeOptions()
        options.binary_location = browser
        for flag in (*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)):
            options.add_argument(flag)
        blank = {"session.restore_on_startup": 4, "session.startup_urls": ["about:blank"]}
        options.add_experimental_option("prefs", blank)  # a new tab would ask a search engine
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
            yield opened


def visit(browser, path):
    """Returns the addresses that the page asked for, once its charts are drawn."""
    browser.get("about:blank")
    browser.get_log("performance")
    browser.get(path.as_uri())
    wait_until(browser, "document.body.dataset.drawn === 'true'")
    messages = [json.loads(one["message"])["message"] for one in browser.get_log("performance")]
    sent = [one["params"] for one in messages if one["method"] == "Network.requestWillBeSent"]
    return {one["request"]["url"] for one in sent} - {"data:,"}


def wait_until(browser, condition):
    from selenium.common import JavascriptException
    from selenium.webdriver.support.wait import WebDriverWait

    waiting = WebDriverWait(browser, 60, 0.05, [JavascriptException])  # as while it reloads
    waiting.until(lambda _: browser.execute_script(f"return {condition}"), condition)
