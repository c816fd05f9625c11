"""Every search gets the same budget, and the command compares them in pairs."""

import json

import pytest

from benchmarks.landscapes import __main__ as command
from benchmarks.landscapes.ours import Ours
from benchmarks.landscapes.peers import PEERS, Meter
from benchmarks.landscapes.problem import Problem
from benchmarks.landscapes.summary import mean_and_error, summary
from tables import write_table

POINT = {"rate": 0.5, "switch": 1, "batch_size": 1.0, "rare": 0.5}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("tables") / "toy.csv.gz")


def test_a_continued_run_pays_only_for_its_new_steps(table):
    meter = Meter(Problem(table, 1, 0))
    early = meter.train(POINT, 3)
    assert meter.has_budget
    assert meter.train(POINT) != early == meter.train(POINT, 3)
    assert (meter.answer(POINT).spent, meter.has_budget) == (1, False)


def test_a_slow_run_takes_more_of_a_budget_of_time(table):
    meter = Meter(problem := Problem(table, 1, 0, timed=True))
    meter.train(POINT)
    assert meter.answer(POINT).spent == pytest.approx(150 / problem.landscape.mean_seconds)


@pytest.mark.parametrize("name", PEERS)
def test_a_peer_spends_its_budget_and_finds_a_good_winner(table, name):
    if name != "random":
        pytest.importorskip("dehb" if name == "dehb" else "optuna")
    prunes = name in ("zoo", "dehb")
    problem = Problem(table, runs=16 if prunes else 11, seed=0)
    answer = PEERS[name](problem)
    assert problem.runs <= round(answer.spent, 9) < problem.runs + 1
    assert (answer.trials > problem.runs) == prunes
    assert problem.landscape.quality(answer.winner) > 0.3


def test_ours_is_charged_for_the_search_and_the_choosing_seeds(table):
    sets = ["trials=4", "scheduler=none", "confirm={top: 2, seeds: 2}"]
    answer = Ours(sets)(Problem(table, 8, 0))
    assert (answer.trials, answer.details["chose"], answer.spent) == (4, 4, 8)


def test_simulated_workers_share_the_time(table, tmp_path):
    sets = ["trials=6", "scheduler=none", "confirm=false"]
    records = [Ours(sets, workers=n).study(Problem(table, 6, 0), tmp_path) for n in (1, 4)]
    assert [record.seconds for record in records] == pytest.approx([6 * 30, 2 * 30])


@pytest.mark.parametrize(("limit", "ends"), [(10, 12), (100, 102)])
def test_a_run_stops_at_its_first_report_after_the_time_limit(table, tmp_path, limit, ends):
    """It reports every 12 s, and the study waits for 5 s at most."""
    sets = ["trials=1", "confirm=false", f"time_limit={limit}", "seeds=4"]
    record = Ours(sets).study(Problem(table, 1, 0), tmp_path)
    assert record.seconds == pytest.approx(ends)
    assert record.trials[0].out_of_time


def test_the_standard_error_leaves_out_the_differences_between_tables():
    scores = {("a", 0): 0.0, ("a", 1): 2.0, ("b", 0): 100.0, ("b", 1): 102.0}
    assert mean_and_error(scores) == pytest.approx((51, 2**0.5 / 2))


def test_differences_are_paired_and_held_out_tables_shown_apart():
    results = [
        {"search": search, "table": table, "runs": 10, "repeat": repeat, "trials": 10}
        | {"quality": base + repeat / 5 + gap, "spent": 10, "cpu_seconds": 0}
        for search, gap in (("ours", 0), ("random", -0.1))
        for table, base in (("brax_hopper_sac", 0.2), ("other", 0.6))
        for repeat in range(2)
    ]
    rows = [line for line in summary(results).splitlines() if line.startswith("| random")]
    assert rows[:2] == [
        "| random | 0.400 ± 0.071 | -0.100 ± 0.000 |",
        "| random | 0.200 ± 0.100 | -0.100 ± 0.000 |",
    ]


def test_the_command_measures_nothing_twice_and_compares_files(table, tmp_path, capsys):
    def run(results, *options):
        command.main([str(table.parent), "--runs=4", f"--results={tmp_path / results}", *options])
        lines = (tmp_path / results).read_text().splitlines()
        return [json.loads(line)[1] for line in lines], capsys.readouterr().out

    first, _ = run("old", "--repeats=1", "--set=trials=4")
    both, _ = run("old", "--repeats=2", "--set=trials=4")
    assert both[:2] == first
    assert [(one["search"], one["repeat"]) for one in both[2:]] == [
        ("ours (trials=4)", 1),
        ("random", 1),
    ]
    options = ["--repeats=2", "--set=trials=4", "--searches=ours", f"--compare={tmp_path / 'old'}"]
    printed = run("new", *options)[1].splitlines()
    old = next(line for line in printed if line.startswith("| ours (trials=4) in old |"))
    assert old.endswith("| +0.000 ± 0.000 |")
    assert any(line.startswith("| random |") for line in printed)
