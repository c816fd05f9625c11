"""The screens and buttons, as far as they can be checked without a browser."""

import html
import re
import shutil
import socket
import threading
from urllib.parse import quote

import pytest

import scripted
from paths import DATA
from reported import KEYS, completed, crowd, data_of, pruned, write_journal
from steered import ask_stopped
from tuner.results import dashboard, events, journal
from tuner.results.reader import read_record
from tuner.web import sampling
from written import Written, write_confirmed

MARKUP = "</script><b a=\"'>&"


def rows(page, kind="trial"):
    return re.findall(rf'<tr id="{kind}-(.*?)"', page.text)


def fields(page, dialog):
    form = re.search(rf'<dialog id="{dialog}".*?</dialog>', page.text, re.S)[0]
    return {k: html.unescape(v) for k, v in re.findall(r'name="(.*?)" value="(.*?)"', form)}


def test_the_list_finds_new_studies_and_one_that_is_damaged_hides_no_other(ask, root):
    assert "There is none yet" in ask("").text
    write_confirmed(root / "a", [1, 2])
    write_confirmed(root / "deep/b", [7, 9], algorithm="sac")
    (root / "c").mkdir()
    (root / "c" / journal.FILE_NAME).write_text("no event\n")
    (root / "starting").mkdir()
    (root / "starting" / journal.FILE_NAME).touch()
    assert rows(ask("?sort=best+score&descending=1"), "study") == ["deep/b", "a", "c"]
    assert rows(ask("?find=SAC+finished"), "study") == ["deep/b"]
    assert ">damaged<" in ask("").text
    assert len(data_of(ask("compare?dir=a&dir=deep/b").text)["contenders"]) == 2


@pytest.mark.parametrize("name", ["format_1", "format_2", "format_3"])
def test_a_root_may_be_one_study_of_an_old_format(ask, root, name):
    trial = read_record(shutil.copytree(DATA / name, root)).trials[0]
    assert rows(ask(""), "study") == ["."]
    assert "0" in rows(ask("study?dir=."))
    steps = [at for at, score in trial.curve if score is not None]
    assert data_of(ask("trial?dir=.&id=0").text)["metrics"]["score"][0][1] == steps


def test_names_and_tracebacks_stay_text(ask, root):
    failed = completed(1) | {"ended": {"state": "failed", "reason": MARKUP, "traceback": MARKUP}}
    trials, keys = [completed(2, **{MARKUP: MARKUP}), failed], {MARKUP: {"choice": [MARKUP, "b"]}}
    write_journal(root / MARKUP, trials, name=f"{MARKUP}\udcff", keys=keys)
    write_journal(root / "odd\udcff", trials, keys=keys)
    name = f"dir={quote(MARKUP)}"
    screens = [f"study?{name}", f"compare?{name}&dir=odd%5Cudcff", f"trial?{name}&id=1"]
    for address in ("", *screens, f"trial?{name}&id=0", f"trial?{name}&id={quote(MARKUP)}"):
        page = ask(address, Accept="text/html")
        assert page.mimetype == "text/html"
        assert "&lt;b a=&#34;&#39;&gt;&amp;" in page.text and "<b a=" not in page.text


def test_the_table_is_ranked_sorted_filtered_and_paged(ask, root):
    trials = [completed(score, x=score % 7) for score in range(30)] + [pruned(99), pruned(None)]
    write_journal(root / "s", trials, keys={"x": {"int": [0, 6]}})
    assert rows(ask("study?dir=s"))[:2] == ["29", "28"]
    assert rows(ask("study?dir=s&page=99")) == ["4", "3", "2", "1", "0", "30", "31"]
    assert rows(ask("study?dir=s&sort=score&descending=1&state=pruned")) == ["30", "31"]
    assert rows(ask("study?dir=s&sort=searched.x&page=x&pick=x&pick=99"))[:2] == ["28", "21"]
    assert rows(ask('study?dir=s&brushes={"x":[0.9,1]}')) == ["27", "20", "13", "6"]
    assert ask('study?dir=s&brushes={"x":1}').status_code == 400


def test_a_large_study_draws_a_sample_and_analyses_all_its_trials_later(ask, root, monkeypatch):
    for name, value in {"MAX_DRAWN": 20, "MAX_SAMPLE": 14, "BEST": 3, "LATEST": 3}.items():
        monkeypatch.setattr(sampling, name, value)
    monkeypatch.setattr(threading.Thread, "start", threading.Thread.run)
    keys = {"learning_rate": KEYS["learning_rate"]}
    record = read_record(write_journal(root / "s", list(crowd(100, reports=5)), keys=keys))
    first = ask("study?dir=s&pick=41")
    data = data_of(first.text)
    drawn = {trial for trial, (steps, _) in enumerate(data["curves"]) if steps}
    assert {0, 41, 99, record.best().id} < drawn and len(drawn) <= 22
    assert data["progress"][0]["best"][-1] == record.best().score
    assert data["pending"]
    later = ask("study?dir=s&pick=41", **{"If-None-Match": first.headers["ETag"]})
    assert "100 trials; all keys together" in later.text
    assert len(data_of(later.text)["stages"][0]["trials"]) <= 20


def test_a_page_is_sent_again_only_when_its_study_has_changed(ask, root, new_study):
    controller = new_study()
    root.mkdir(exist_ok=True)
    (root / "s").symlink_to(controller.record.folder.resolve())
    key = controller.next_job().run
    controller.on_started(key)
    for address in ("", "study?dir=s", "trial?dir=s&id=0"):
        seen = {"If-None-Match": ask(address).headers["ETag"]}
        assert ask(address, **seen).status_code == 304
        controller.receive(key, scripted.report(controller.record.trials[0].steps + 200, 3.0))
        assert ask(address, **seen).status_code == 200

    for address in ("http://127.0.0.1:8265", "javascript:alert(1)"):
        with dashboard.announcing(controller.record.folder, address):
            assert (f'href="{address}' in ask("study?dir=s").text) == address.startswith("http")
    assert "Ray dashboard" not in ask("study?dir=s").text


def test_the_forms_hold_what_set_takes(ask, root):
    keys = {"lr": {"loguniform": [1e-05, 0.1]}, "arch": {"choice": [[8, 8], "a, b", "1"]}, "k": 3}
    write_journal(root / "s", [completed(1, lr=0.00123456789, arch="1")], keys=keys)
    assert fields(ask("study?dir=s"), "edit") == {
        "params.arch": "{choice: [[8, 8], 'a, b', '1']}",
        "params.lr": "{loguniform: [1e-05, 0.1]}",
        "trials": "1",
        "step_budget": "",
        "time_limit": "",
    }
    variation = fields(ask("trial?dir=s&id=0"), "enqueue")
    assert variation == {"params.arch": "'1'", "params.lr": "0.00123456789"}


@pytest.mark.parametrize(
    ("address", "form", "status", "message"),
    [
        ("trial?dir=s&id=9", None, 400, "has no trial '9'"),
        ("compare?dir=s&dir=s", None, 400, "two studies or more"),
        ("video?dir=s&id=0", None, 404, "No video"),
        ("stop-trial?dir=s&id=x", {}, 400, "by its number"),
        ("enqueue?dir=s", {}, 400, "nothing is given"),
        ("edit?dir=s", {"trials": "", "params.gamma": " "}, 400, "gamma=: the value is empty"),
        ("stop?dir=s", None, 405, "not allowed"),
    ],
)
def test_a_bad_request_is_explained(ask, root, address, form, status, message):
    write_confirmed(root / "s", [1, 2])
    answer = ask(address, form)
    assert (answer.status_code, answer.mimetype) == (status, "text/plain")
    assert message in answer.text


def test_the_command_refuses_a_missing_folder_and_a_port_in_use(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = cli("ui", "--port", taken.getsockname()[1])
    missing = cli("ui", "nowhere")
    assert (busy.status, missing.status) == (2, 2)
    assert "is in use" in busy.err and "nowhere: is not a folder" in missing.err


def test_a_minimised_objective_orders_the_list_and_the_table(ask, root):
    goal = {"objective": {"metric": "last_10_average_returns", "mode": "min"}}
    write_journal(root / "high", [completed(5)], keys={}, **goal)
    write_journal(root / "low", list(map(completed, (2, 1, 3))), keys={}, **goal)
    assert rows(ask("?sort=best+score&descending=1"), "study") == ["low", "high"]
    assert rows(ask("study?dir=low")) == ["1", "0", "2"]
    assert 'href="?dir=low&amp;sort=score"' in ask("study?dir=low").text


def test_a_thinned_trade_off_keeps_its_front_and_each_trials_own_values():
    trials = list(range(1000))
    whole = {"trials": trials, "values": [-t for t in trials], "scores": trials}
    found = sampling._thinned_tradeoff(whole | {"front": [501], "broken": trials[::3]}, [7])
    assert {7, 501} < set(found["trials"]) and len(found["trials"]) < sampling.MAX_DRAWN
    assert found["scores"] == found["trials"] == [-value for value in found["values"]]
    assert found["broken"] == [trial for trial in found["trials"] if trial % 3 == 0]


def test_a_loss_of_all_seeds_together_is_not_drawn_as_each_seeds(ask, root):
    study = {"name": "s", "algorithm": "dqn", "env": {"id": "A"}, "steps": 2, "seed": 0, "seeds": 2}
    written = Written(study := study | {"objective": "last_10_average_returns", "params": {}})
    written.write(events.TrialAdded(0, study, {}, "baseline", None))
    for steps in (1, 2):
        metrics = {"score": 2.0, "last_10_average_returns": 2.0, "loss": 0.5}
        own = {"last_10_average_returns": [1.0, 3.0]}
        written.write(events.Reported(0, steps, 1.0, metrics, compiled=False, per_seed=own))
    written.save(root / "s")
    drawn = data_of(ask("trial?dir=s&id=0").text)["metrics"]
    assert [scores for _, _, scores in drawn["score"]] == [[1, 1], [3, 3]]
    assert drawn["loss"] == [[None, [1, 2], [0.5, 0.5]]]


def test_a_scripts_table_has_no_column_that_it_cannot_fill(ask, root):
    script = {"command": "python a.py", "read": {"pattern": "-"}, "objective": "score"}
    write_confirmed(root / "s", [1, 2], **script)
    names = [name for name, _ in ask("facts?dir=s&id=0").json]
    assert names == ["trial", "state", "score", "steps", "time", "gamma", "origin"]


def test_a_finished_study_that_was_given_more_to_do_says_how_to_continue(ask, root, new_study):
    folder = scripted.play(new_study("trials=2", "confirm=false"), scripted.noisy_score).folder
    root.mkdir(exist_ok=True)
    (root / "s").symlink_to(folder.resolve())
    assert "To continue" not in ask("study?dir=s").text
    assert not ask_stopped(folder, "edit", "trials=3").refused
    assert "To continue" in ask("study?dir=s").text
