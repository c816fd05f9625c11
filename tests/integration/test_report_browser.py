"""The whole page: its size, and how it works in headless Chromium without WebGL."""

import shutil

import pytest

from paths import DATA
from reported import KEYS, chromium, completed, crowd, data_of, visit, wait_until, write_journal
from tuner.report.analysis.outcome import Outcome
from tuner.report.compare import comparison
from tuner.report.page.render import page
from tuner.results.reader import read_record

CONFIRMED = DATA / "format_2"
MARKUP = "</script><!--<img src=x.png onerror=alert(1)>"
LINK = '<a href="x">&lt;</a>'


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture
def show(browser, tmp_path):
    """The page must ask for nothing but itself, and leave nothing in the console."""

    def write(folders, reload=None):
        outcomes = comparison.outcomes_of(list(map(read_record, folders)))
        (tmp_path / "next").write_text(page(outcomes, reload))
        return (tmp_path / "next").replace(tmp_path / "page.html")

    def show(*folders, reload=None):
        path = write(folders, reload)
        assert visit(browser, path) == {path.as_uri()}

    show.write = write
    yield show
    assert browser.get_log("browser") == []


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(one => one.textContent)"
    return browser.execute_script(script, selector)


def find(browser, selector):
    found = browser.find_element("css selector", selector)
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", found)
    return found


def test_a_study_is_drawn_sorted_and_filtered_with_its_names_as_text(browser, show, tmp_path):
    from selenium.webdriver import ActionChains

    trials = list(crowd(60, reports=10))
    for number, trial in enumerate(trials):
        kept = trial["params"]["learning_rate"]
        trial["params"] = {"learning_rate": kept, LINK: [LINK, MARKUP][number % 2]}
    trials[19]["ended"] |= {"reason": MARKUP, "traceback": MARKUP}
    keys = {"learning_rate": KEYS["learning_rate"], LINK: {"choice": [LINK, MARKUP]}}
    show(write_journal(tmp_path / "s", trials, name=MARKUP, keys=keys))

    assert texts(browser, "h1") == texts(browser, "#trials pre")[:1] == [MARKUP]
    assert texts(browser, "main img, main a") == []
    for selector in (".importance .ytick", ".scatter .xtick", ".parallel text", "th"):
        assert any(text.startswith(LINK) for text in texts(browser, selector))

    done = sum(trial["ended"]["state"] == "completed" for trial in trials)
    assert len(texts(browser, ".curves .js-line")) == 60
    assert len(texts(browser, ".curves .shapelayer path")) == 1
    assert len(texts(browser, ".progress .trace:nth-child(2) .point")) == done
    assert len(texts(browser, ".importance .bars .point")) == 4
    assert len(texts(browser, ".parallel polyline")) == done
    find(browser, "[data-stage='0']:is(button)").click()
    wait_until(browser, "document.querySelectorAll('.parallel polyline').length === 60")
    assert len(texts(browser, ".scatter .trace:first-child .point")) == 2 * 60

    def order():
        return [int(text) for text in texts(browser, "tr[data-trial]:not([hidden]) td:first-child")]

    by_rate = sorted(range(60), key=lambda number: trials[number]["params"]["learning_rate"])
    for expected in (by_rate, by_rate[::-1]):
        find(browser, ".sortable th:nth-child(8)").click()
        assert order() == expected

    grip = find(browser, ".parallel g:nth-of-type(2) .grip")
    ActionChains(browser, 0).drag_and_drop_by_offset(grip, 0, -165).perform()
    assert 15 < len(order()) < 45
    assert order() == by_rate[::-1][: len(order())]

    star = find(browser, ".progress .trace:last-child .point")
    ActionChains(browser, 0).move_to_element(star).perform()
    wait_until(browser, "!document.querySelector('.tooltip').hidden")
    assert texts(browser, ".tooltip dd")[:3] == texts(browser, ".won td")[:3]


def test_several_studies_share_a_page(browser, show, tmp_path):
    show(CONFIRMED, write_journal(tmp_path / "s", [completed(4.0)], name=LINK, keys={}))
    assert texts(browser, ".intervals .ytick") == ["small", LINK]
    assert texts(browser, ".bands .legendtext") == ["small", LINK]
    assert len(texts(browser, ".intervals .xerror")) == 1


def test_a_watched_page_reloads_with_its_sorting_kept(browser, show, tmp_path):
    folder = write_journal(tmp_path / "s", [completed(1), completed(2)], keys={})
    show(folder, reload=1)
    wait_until(browser, "document.body.dataset.drawn && !all('#trials th')[0].click()")
    shutil.rmtree(folder)
    show.write([write_journal(folder, list(map(completed, (1, 2, 3))), keys={})], reload=3600)
    wait_until(browser, "data.reload === 3600 && document.body.dataset.drawn === 'true'")
    assert texts(browser, "tr[data-trial] td:first-child") == ["0", "1", "2"]


def test_a_thousand_trials_fit_in_seven_megabytes(tmp_path):
    trials, study = (
        list(crowd(1000, reports=5)),
        {"objective": "eval_return", "eval": {"every": 200}},
    )
    record = read_record(write_journal(tmp_path / "s", trials, **study))
    for trial in record.trials:
        trial.curve = [(steps, steps / 7) for steps in range(10, trial.steps + 1, 10)]
    written = page([Outcome(record)])
    assert len(written.encode()) < 7e6
    assert written.count("<tr data-trial") == 1000
    data = data_of(written)
    assert sum(len(steps) for steps, _ in data["curves"]) < 41_000
    assert len(data["curves"][data["winner"]][0]) == 100
    assert {steps[-1] for steps, _ in data["curves"]} == {200, 1000}
