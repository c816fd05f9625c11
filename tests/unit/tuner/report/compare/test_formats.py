"""Studies side by side."""

import csv
import io
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import scripted
from paths import DATA
from reported import completed, pruned, write_journal
from tuner.results.reader import read_record

UNCONFIRMED, CONFIRMED = (DATA / f"format_{number}" for number in (1, 2))


@pytest.fixture
def study(tmp_path):
    def study(folder, trials=None, **settings):
        settings = {"name": folder, "keys": {}} | settings
        return write_journal(tmp_path / folder, trials or [completed(-3.5)] * 2, **settings)

    return study


def rendered(markdown):
    return MarkdownIt().enable(["table", "strikethrough"]).render(markdown)


def cells(markdown):
    rows = rendered(markdown).split("<tr>")[1:]
    headings, *body = (re.findall(r"<t[hd]\b.*?>(.*?)</t[hd]>", row) for row in rows)
    return [dict(zip(headings, row, strict=True)) for row in body]


def test_a_table_keeps_confirmed_figures_apart_from_search_scores(cli, study):
    outcome = cli("report", UNCONFIRMED, CONFIRMED, study("early", [pruned(2.0)]))
    keys = ("Study", "Confirmed [95% interval]", "Seeds", "Search score", "Baseline", "Verdict")
    assert [[row[key] for key in keys] for row in cells(outcome.out)] == [
        ["format_1", "not confirmed", "-", "9.6†", "is the winner", "-"],
        ["format_2", "9.5 [3.147, 15.85]", "2", "10.5†", "9.833 [8.399, 11.27]", "no better"],
        ["early", "not confirmed", "-", "2‡", "-", "-"],
    ]
    assert "† Not confirmed on fresh seeds" in outcome.out
    assert "‡ Provisional" in outcome.out


def test_a_figure_is_not_quoted_without_its_caveats(cli, new_study):
    def score(config, _):
        """The baseline is sound only in the search."""
        gamma = config["params"]["gamma"]
        return "diverged" if gamma == 0 and config["seed"] else gamma

    overrides = "trials=3", "confirm={top: 1, seeds: 2}", "baseline={gamma: 0}"
    out = cli("report", scripted.play(new_study(*overrides), score).folder, "--format", "md").out
    assert "study: The baseline is unreliable: 2 of its 2 fresh seeds failed" in out


def test_csv_and_json_have_the_figures_unrounded(cli):
    found = read_record(CONFIRMED).confirmed
    unconfirmed, row = csv.DictReader(
        io.StringIO(cli("report", UNCONFIRMED, CONFIRMED, "--format", "csv").out)
    )
    document = cli("report", CONFIRMED, "--format", "md", "--json").json
    expected = {
        "confirmed_mean": found["mean"],
        "confirmed_low": found["interval"][0],
        "baseline_mean": found["baseline"]["mean"],
        "difference_high": found["difference"]["interval"][1],
        "search_score": 10.5,
    }
    assert {key: float(row[key]) for key in expected} == expected
    assert {key: document["studies"][0][key] for key in expected} == expected
    assert len(cells(document["table"])) == 1
    assert (unconfirmed["basis"], unconfirmed["confirmed_mean"]) == ("search", "")
    assert unconfirmed["params.learning_rate"] == "0.0001"


@pytest.mark.parametrize(
    ("other", "warning"),
    [
        ({}, None),
        ({"steps": 2000}, "Budgets differ in steps per trial: 1,000 (a); 2,000 (b)."),
        ({"seeds": 3}, "Budgets differ in seeds per trial: 1 (a); 3 (b)."),
        ({"time_limit": 90}, "Budgets differ in time limit: none (a); 1m30s (b)."),
        ({"trials": [completed(1)]}, "Budgets differ in trials: 2 (a); 1 (b)."),
        ({"trials": [completed(1), pruned(1)]}, "in search steps: 2,000 (a); 1,200 (b)."),
        ({"objective": "eval_return"}, "Objectives differ"),
        ({"env": {"id": "Acrobot-v1"}}, "Environments differ"),
        ({"state": "interrupted"}, "b is not finished"),
    ],
)
def test_what_makes_studies_unequal_is_said(cli, study, other, warning):
    found = cli("report", study("a"), study("b", **other), "--json").json["warnings"]
    assert [warning in one for one in found] == [True] * bool(warning)


@pytest.mark.parametrize(
    ("arguments", "file", "start"),
    [
        ("-o paper/t.md", "paper/t.md", "Algorithm: dqn."),
        ("-o t.CSV", "t.CSV", "study,folder,"),
        ("-o t.tex", "t.tex", "% Needs"),
        ("-o t.txt --format tex", "t.txt", "% Needs"),
        ("--format html", "comparison.html", "<!doctype html>"),
    ],
)
def test_each_format_is_written_with_the_warning_in_it(cli, study, arguments, file, start):
    outcome = cli("report", study("a"), study("b", steps=2000), *arguments.split())
    assert (outcome.status, outcome.out) == (0, "")
    assert Path(file).read_text().startswith(start)
    assert "Budgets differ" in outcome.err
    assert "Budgets differ" in Path(file).read_text()


@pytest.mark.parametrize(
    "name",
    ["a|b\\|c", "<b>x</b> &amp; `y`", "*a* _b_ ~~c~~ [d](e) ![f][g]", "# a\nb \x1b[2J"],
)
def test_names_stay_text_in_markdown(cli, study, name):
    out = cli("report", study("a", name=name, state="failed"), "--format", "md").out
    text = re.sub(r"[\n\x1b]", " ", name)
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    assert cells(out)[0]["Study"] == text
    assert f"{text} is not finished" in rendered(out)


def test_text_is_no_formula_in_csv_and_numbers_stay_numbers(cli, study):
    params = {"a": "-2+3", "b": -2, "c": "@x", "d": " +1", "e": 'a,"b"\nc', "f": [-1, True]}
    folder = study("s", [completed(-3.5, **params)], name="=1+1\udcff")
    (row,) = csv.DictReader(io.StringIO(cli("report", folder, "--format", "csv").out))
    assert (row["study"], row["search_score"]) == ("'=1+1?", "-3.5")
    written = [row[f"params.{key}"] for key in params]
    assert written == ["'-2+3", "-2", "'@x", "' +1", 'a,"b"\nc', "[-1, true]"]


def test_names_stay_text_in_latex(cli, study):
    out = cli("report", study("s", name=r"[a_b] 5% & $\input{x} #~^--"), "--format", "tex").out
    name = (
        r"{[}a\_b{]} 5\% \& \$\textbackslash{}input\{x\} \#\textasciitilde{}\textasciicircum{}-{}-"
    )
    assert rf"{name} & not confirmed & -- & $-$3.5$^\dagger$ & " in out
    assert out.isascii()


@pytest.mark.parametrize("name", ["a.html", "a.md", "a.csv", "a.tex"])
def test_a_copy_is_kept_of_a_file_that_is_no_earlier_report(cli, write, name):
    write("my paper", name)
    for _ in range(2):
        assert cli("report", CONFIRMED, "-o", name).status == 0
    assert [copy.read_text() for copy in Path().glob("*.bak")] == ["my paper"]
