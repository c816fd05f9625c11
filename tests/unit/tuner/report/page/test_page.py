"""`tuner report` of one study, as far as it can be checked without a browser."""

import re
import shutil
import signal
import time

import pytest

import scripted
from paths import DATA
from reported import body_of, completed, data_of, pruned, write_journal
from trainables.common import atomic
from trainables.common.objective import Objective
from tuner.core import words
from tuner.report.analysis.outcome import Outcome
from tuner.report.page.render import environment
from tuner.report.page.render import page as render_page
from tuner.results.reader import read_record

CONFIRMED = ("confirm={top: 2, seeds: 3}", "baseline={gamma: 0.1}")


def noisy(config, steps):
    return 100 * config["params"]["gamma"] * steps / 1000 + config["seed"] % 7


@pytest.fixture(autouse=True)
def without_scripts(monkeypatch):
    """Leaves the megabytes of JavaScript out of the pages."""
    monkeypatch.setitem(environment().globals, "scripts", ["// none"])


@pytest.fixture
def page(cli):
    def page(folder, *arguments):
        outcome = cli("report", folder, *arguments)
        assert (outcome.status, outcome.out) == (0, ""), outcome.err
        return (folder / "report.html").read_text()

    return page


def headline(page):
    return re.search(r'"headline">(.*?)<', page)[1]


def test_the_verdict_comes_first_and_rests_on_the_fresh_seeds(new_study, page):
    record = scripted.play(new_study(*CONFIRMED), noisy)
    written, found = page(record.folder), record.confirmed
    body = body_of(written)
    order = "verdict curves progress importance parameters parallel trials cost"
    assert re.findall(r'<section id="(\w+)"', body) == order.split()
    assert headline(body) == f"Trial {found['trial']} is better than the baseline"
    figures = [found["mean"], found["baseline"]["mean"], found["difference"]["mean"]]
    shown = re.findall(r'"value">\+?(.*?)<', body)
    assert shown[:4] == [words.number(one) for one in (*figures, record.best().score)]
    low, high = map(words.number, found["interval"])
    assert f"95% interval {low} to {high}" in body
    for drawn, own in zip(data_of(written)["contenders"], (found, found["baseline"]), strict=True):
        ends = [drawn["curve"][key][-1] for key in ("low", "mean", "high")]
        expected = [min(own["scores"]), own["mean"], max(own["scores"])]
        assert ends == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("overrides", "score", "expected"),
    [
        ((), noisy, r"(Trial \d+|The baseline) leads the search, and is not confirmed.*"),
        (("baseline=false", CONFIRMED[0]), noisy, r"Trial \d+ wins"),
        (CONFIRMED, lambda *given: -noisy(*given) ** 2 * (given[0]["params"]["gamma"] != 0.1),
         "The baseline wins: the search found nothing better"),
        ((), lambda *_: "failed", "No trial has a score that can win"),
        ((), lambda *_: None, "No trial has a score that can win"),
    ],
)  # fmt: skip
def test_the_headline_claims_no_more_than_was_shown(new_study, page, overrides, score, expected):
    written = page(scripted.play(new_study("trials=5", *overrides), score).folder)
    assert re.fullmatch(expected, headline(written))
    assert ("95% interval" in body_of(written)) == bool(overrides)
    assert "<h3>Difference" not in written


def test_a_study_is_reported_before_it_has_anything_to_show(new_study, page):
    controller = new_study()
    folder = controller.record.folder
    assert headline(page(folder)) == "No trial has started yet"
    key = controller.next_job().run
    controller.on_started(key)
    assert headline(page(folder)) == "No trial has a score yet"
    controller.receive(key, scripted.report(200, 3.0))
    written = page(folder)
    assert headline(written) == "The baseline leads provisionally: no trial has completed"
    assert ">running</span>" in written
    assert data_of(written)["reload"] is None


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("format_1", "The baseline leads the search, and is not confirmed on fresh seeds"),
        ("format_2", "Trial 1 is no better than the baseline"),
        ("format_3", "One configuration, trained for 420 steps"),
    ],
)
def test_old_folders_and_those_of_train_are_reported(page, tmp_path, name, expected):
    written = page(shutil.copytree(DATA / name, tmp_path / name))
    assert headline(written) == expected
    assert ('id="importance"' in written) == (name != "format_3")


def test_rungs_are_the_schedulers_and_pruned_curves_end_there(new_study, page):
    record = scripted.play(new_study("search=random"), noisy)
    data = data_of(page(record.folder))
    assert data["rungs"] == [200, 600]
    ends = {
        (state, steps[-1]) for state, (steps, _) in zip(data["states"], data["curves"], strict=True)
    }
    assert ends == {("pruned", 200), ("pruned", 600), ("completed", 1000)}
    assert data["progress"][0]["trials"] == [t.id for t in record.trials if t.state == "completed"]


def test_time_before_a_resume_is_left_out(new_study, page, clock):
    def wait(_, steps):
        clock[0] += steps / 100

    folder = scripted.play(new_study("trials=2", "scheduler=none"), noisy, wait).folder
    clock[0] += 86_400
    scripted.play(scripted.resumed(folder, "trials=3"), noisy, wait)
    assert data_of(page(folder))["progress"][0]["seconds"] == [10, 20, 30]


def test_cost_counts_what_pruning_saved(page, tmp_path):
    body = body_of(page(write_journal(tmp_path / "s", [completed(1), pruned(1)], keys={})))
    cost = body[body.index('id="cost"') :]
    assert re.findall(r'"value">(.*?)<', cost)[1:] == ["1,200", "2", "40%"]


def test_a_minimised_objective_turns_every_ranking_round(tmp_path):
    trials = [completed(score, x=score) for score in (2, 3, 1)]
    record = read_record(write_journal(tmp_path / "s", trials, keys={"x": {"int": [1, 3]}}))
    record.objective = Objective(record.objective.metric, maximize=False)
    data = data_of(render_page([Outcome(record)]))
    assert (data["winner"], data["progress"][0]["best"]) == (2, [2, 2, 1])
    assert data["stages"][0]["trials"] == [1, 0, 2]


def test_names_and_tracebacks_stay_text(page, tmp_path):
    markup = "</script><b>"
    failed = completed(1) | {"ended": {"state": "failed", "reason": markup, "traceback": markup}}
    trials, keys = [completed(2, **{markup: markup}), failed], {markup: {"choice": [markup, "b"]}}
    written = page(write_journal(tmp_path / "s", trials, name=markup, keys=keys))
    assert markup not in written
    assert "<pre>&lt;/script&gt;&lt;b&gt;</pre>" in written
    assert data_of(written)["axes"][0]["name"] == markup


@pytest.fixture
def watched(new_study, cli, monkeypatch):
    """Watches a running study, with `act` in place of each pause. Gives each page's `reload`."""

    def watched(act):
        controller, reloads = new_study("trials=2"), []
        path = controller.record.folder / "report.html"

        def sleep(_):
            reloads.append(data_of(path.read_text())["reload"])
            act(controller, len(reloads))

        with monkeypatch.context() as patch:
            patch.setattr(time, "sleep", sleep)
            outcome = cli("report", path.parent, "--watch", "--every", 3)
        return outcome.status, [*reloads, data_of(path.read_text())["reload"]], path.read_text()

    return watched


def test_a_watched_page_reloads_until_the_study_ends(watched):
    status, reloads, last = watched(lambda study, pause: pause == 2 and scripted.play(study, noisy))
    assert (status, reloads) == (0, [3, 3, None])
    assert ">finished</span>" in last


def test_a_watch_that_is_stopped_leaves_a_page_at_rest(watched):
    status, reloads, _ = watched(lambda *_: signal.raise_signal(signal.SIGTERM))
    assert (status, reloads) == (143, [3, None])


def test_a_failed_write_keeps_the_last_page(cli, page, tmp_path, monkeypatch):
    folder = write_journal(tmp_path / "s", [completed(1)], keys={})
    before = page(folder)

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(atomic, "sync", full)
    assert "No space left" in cli("report", folder).err
    assert (folder / "report.html").read_text() == before
    assert sorted(path.name for path in folder.iterdir()) == ["journal.jsonl", "report.html"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("s nowhere", "nowhere: holds no study"),
        ("s s/../s", "named twice"),
        ("s -o table.doc", "gives no format"),
        ("s --format md --watch", "Add -o FILE"),
        ("s --watch --every 0", "--every"),
        ("s -o s --format md", "not a plain file"),
        ("s -o s/best.yaml/a.md", "keeps its own files"),
        ("s -o s/journal.jsonl --format csv", "keeps its own files"),
        ("s -o s/trials/0000/episodes.csv", "keeps its own files"),
        ("s -o link.md", "keeps its own files"),
        ("s -o other/study.yaml --format md", "keeps its own files"),
        ("s -o loop.md", "cannot be written"),
    ],
)
def test_bad_input_is_refused_and_changes_no_file(cli, tmp_path, arguments, message):
    for name in ("s", "other"):
        shutil.copytree(DATA / "format_1", tmp_path / name)
    (tmp_path / "link.md").symlink_to("s/journal.jsonl")
    (tmp_path / "loop.md").symlink_to("loop.md")

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before, outcome = contents(), cli("report", *arguments.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert contents() == before
