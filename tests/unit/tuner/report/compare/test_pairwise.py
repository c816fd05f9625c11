"""Studies of one task against each other."""

import csv
import io
from pathlib import Path

import pytest

from scripted import play
from trainables.common.objective import Objective
from tuner.core.statistics import SAME
from tuner.report.compare.comparison import outcomes_of
from tuner.report.compare.pairwise import Match, matches
from tuner.results.reader import read_record

SMALL = ("trials=1", "scheduler=none", "search=random", "confirm={seeds: 3}")


@pytest.fixture
def study(new_study):
    def study(name, level, *overrides):
        def score(config, steps):
            return 10 if steps == 200 else level + config["seed"] % 7

        return play(new_study(*SMALL, f"name={name}", *overrides), score).folder

    return study


def test_every_format_compares_them_with_an_interval(cli, study):
    folders = study("weak", 100), study("good", 480, "env.n_envs=2"), study("best", 490)
    for format in ("md", "tex", "html"):
        assert cli("report", *folders, "-o", f"out.{format}").status == 0
        text = Path(f"out.{format}").read_text()
        assert "best is indistinguishable from good: a difference of 10, 95" in text
        assert "good is better than weak: a difference of 380, 95" in text
        assert "worse: " in text
    rows = list(csv.DictReader(io.StringIO(cli("report", *folders, "--format", "csv").out)))
    assert [(row["versus"], row["versus_verdict"]) for row in rows] == [
        ("best", "worse"),
        ("best", "indistinguishable"),
        ("good", "indistinguishable"),
    ]
    assert float(rows[0]["versus_low"]) < -390 < float(rows[0]["versus_high"]) < 0
    document = cli("report", *folders, "--json").json
    assert document["studies"][0]["versus_low"] == float(rows[0]["versus_low"])
    assert [(one["first"], one["second"], one["verdict"]) for one in document["comparisons"]] == [
        ("best", "good", "indistinguishable"),
        ("best", "weak", "better"),
        ("good", "weak", "better"),
    ]


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ("env.kwargs.sutton_barto_reward=true", "CartPole-v1, version 2 (b)"),
        ("objective=last_100_average_returns", "Objectives differ"),
        ("confirm=false", "not confirmed"),
    ],
)
def test_scores_of_other_tasks_or_of_the_search_are_not_compared(cli, study, change, warning):
    out = cli("report", study("a", 100), study("b", 490, change)).out
    assert warning in out
    assert "a difference of" not in out


def test_a_task_is_what_a_return_means(cli, study):
    def compared(*changes):
        folders = (study(f"s{len(one)}", 100 * at, one) for at, one in enumerate(changes, 1))
        return "a difference of" in cli("report", *folders).out

    assert compared("env.n_envs=2", "env.wrappers=[NormalizeReward, RecordEpisodeStatistics]")
    assert not compared(*(f"env.schedules.gravity={{start: 1, end: {end}}}" for end in (2, 20)))


def test_with_a_minimised_objective_the_lower_mean_is_better(study):
    records = [read_record(study(*one)) for one in (("high", 490), ("low", 100))]
    for record in records:
        record.objective = Objective(record.objective.metric, maximize=False)
    (match,) = matches(outcomes_of(records))
    assert (match.first, match.verdict, match.mean) == ("low", "better", -390)


def test_a_tie_has_no_sign_from_either_side():
    assert "a difference of 0." in str(Match("a", "b", 0.0, None, SAME).reversed())
