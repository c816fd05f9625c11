"""How long `tuner ui` takes to open and to refresh in headless Chromium, with many trials.

The journals are made up, from the events of one real trial. The large study is running: before
each refresh it gains a trial. Needs `chromium` and `chromedriver`.
"""

import argparse
import contextlib
import math
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import psutil
from msgspec.structs import replace
from selenium import webdriver

from tuner import run_study
from tuner.results import events, journal
from tuner.results.journal_lines import encode

RANGES = {
    "learning_rate": (1e-5, 1e-2),
    "tau": (0.1, 1),
    "gamma": (0.9, 0.999),
    "exploration_fraction": (0.05, 0.5),
    "exploration_final_eps": (0.01, 0.2),
}
CHOICES: dict[str, list[Any]] = {"batch_size": [32, 64, 128], "net_arch": [[8], [16], [16, 16]]}
STEPS, REPORTS, RUNG, REFRESHES = 1000, 10, 3, 20
FLAGS = "--headless --disable-gpu --disable-background-networking --disable-component-update"
DRAWN = "document.body.dataset.drawn === 'true'"
WAIT = """const look = () => %s ? arguments[0](performance.now() / 1000) : setTimeout(look, 20);
look()"""
Timing = tuple[float, float]
TIMED_REFRESH = """const started = performance.now();
refresh().then(() => requestAnimationFrame(() => setTimeout(
  () => arguments[0]((performance.now() - started) / 1000))))"""


def real_events(folder: Path) -> list[events.Event]:
    params: dict[str, Any] = {key: {"loguniform": list(ends)} for key, ends in RANGES.items()}
    params |= {key: {"choice": options} for key, options in CHOICES.items()}
    study = {"algorithm": "dqn", "env": "CartPole-v1", "steps": STEPS, "params": params}
    run_study(study | {"trials": 1, "confirm": False, "compile": False}, out=folder, local=True)
    return list(journal.read_events(folder))


def made_up(real: list[events.Event], trial: int) -> Iterator[events.Event]:
    """A third of the trials complete, and the others are pruned at one rung."""
    added = next(one for one in real if isinstance(one, events.TrialAdded))
    report = [one for one in real if isinstance(one, events.Reported)][-1]
    chance = random.Random(trial)
    drawn: dict[str, Any] = {key: chance.choice(options) for key, options in CHOICES.items()}
    drawn |= {key: math.exp(chance.uniform(*map(math.log, ends))) for key, ends in RANGES.items()}
    config = added.config | {"params": added.config["params"] | drawn}
    yield events.TrialAdded(trial, config, drawn, "modelled" if trial else "baseline", None)
    yield events.Started(trial)
    merit = 4 - abs(math.log10(drawn["learning_rate"]) + 3) + chance.gauss(0, 0.5)
    completes = merit > 3.5 or not trial
    for count in range(1, 1 + (REPORTS if completes else RUNG)):
        metrics = report.metrics | {
            "score": 100 * merit * math.tanh(count / 4) + chance.gauss(0, 8)
        }
        yield replace(report, run=trial, steps=count * STEPS // REPORTS, metrics=metrics)
    pruned = events.Ended(trial, "pruned", "its score was low", RUNG * STEPS // REPORTS)
    yield events.Ended(trial, "completed", "trained for all of its steps") if completes else pruned


def write_study(folder: Path, real: list[events.Event], trials: int) -> None:
    folder.mkdir(parents=True)
    made = (event for trial in range(trials) for event in made_up(real, trial))
    with (folder / journal.FILE_NAME).open("wb") as file:
        for seq, event in enumerate([real[0], *made], 1):
            file.write(encode(replace(event, time=real[0].time + seq / 1000), seq))


@contextlib.contextmanager
def served(root: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "tuner", "ui", str(root), "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def open_browser(profile: Path) -> webdriver.Chrome:
    """Given both paths, Selenium fetches nothing. The browser resolves no name."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or sys.exit("chromium is not on the PATH")
    own = [f"--user-data-dir={profile}", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    for flag in (
        *FLAGS.split(),
        *own,
        "--window-size=1360,900",
        *["--no-sandbox"] * (not os.geteuid()),
    ):
        options.add_argument(flag)
    blank = {"session.restore_on_startup": 4, "session.startup_urls": ["about:blank"]}
    options.add_experimental_option("prefs", blank)
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def processor_seconds() -> float:
    """Of the server and the browser."""
    total = 0.0
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:4])
    return total


class Stopwatch:
    """Each timing is the time on the page's own clock, and the processor time."""

    def __init__(self, browser: webdriver.Chrome) -> None:
        self.browser = browser

    def until(self, condition: str, address: str | None = None) -> Timing:
        """From the start of the page's loading."""
        if address:
            self.browser.get("about:blank")
            self._began = processor_seconds()
            self.browser.get(address)
        wall = self.browser.execute_async_script(WAIT % condition)
        return wall, processor_seconds() - self._began

    def refresh(self) -> Timing:
        began = processor_seconds()
        return self.browser.execute_async_script(TIMED_REFRESH), processor_seconds() - began


def show(name: str, *timings: Timing) -> None:
    wall, processor = zip(*timings, strict=True)
    slowest = f" (slowest of {len(wall)}: {max(wall):.2f} s)" if len(wall) > 1 else ""
    print(f"{name:<46} {median(wall):.2f} s, processor {median(processor):.2f} s{slowest}")


def time_one_study(watch: Stopwatch, folder: Path, real: list[events.Event], trials: int) -> None:
    write_study(folder, real, trials)
    browser, size = watch.browser, (folder / journal.FILE_NAME).stat().st_size / 1e6
    with (
        contextlib.closing(journal.Journal(folder, new=False)) as driver,
        served(folder) as address,
    ):
        show(f"the list, which reads its journal of {size:.0f} MB", watch.until(DRAWN, address))
        page = f"{browser.current_url}study?dir=."
        show(f"the study of {trials:,} trials", watch.until(DRAWN, page))
        show("the same, until it has parameter importance", watch.until("!data.pending"))
        browser.execute_script("live.checked = false; all('#curves')[0].scrollIntoView()")
        time.sleep(2)
        refreshes = []
        for trial in range(trials, trials + REFRESHES):
            for event in made_up(real, trial):
                driver.append(event)
            refreshes.append(watch.refresh())
            assert browser.execute_script("return data.states.length") == trial + 1
        show("a refresh with a new trial, curves in view", *refreshes)
        show("a refresh with no news", *(watch.refresh() for _ in range(REFRESHES)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10_000)
    parser.add_argument("--studies", type=int, default=100, help="of 100 trials each")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, open_browser(Path(name, "profile")) as browser:
        browser.set_script_timeout(300)
        real, watch = real_events(Path(name, "real")), Stopwatch(browser)
        for number in range(asked.studies):
            write_study(Path(name, "many", str(number)), real, 100)
        with served(Path(name, "many")) as address:
            show(f"the list of {asked.studies} studies", watch.until(DRAWN, address))
            show("a refresh of it", *(watch.refresh() for _ in range(REFRESHES)))
        time_one_study(watch, Path(name, "large"), real, asked.trials)


if __name__ == "__main__":
    main()
