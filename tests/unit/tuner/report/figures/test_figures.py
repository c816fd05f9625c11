"""`report -o figure.pdf`, and the numbers that it writes beside the figure."""

import csv
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy
from PIL import Image

from paths import DATA
from reported import completed, pruned, write_journal
from tuner.report.figures import aggregates
from tuner.report.figures.scores import SeedScore
from written import write_confirmed


def rows(name):
    with Path(f"figure-{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def column(name, key, **where):
    return [float(row[key]) for row in rows(name) if where.items() <= row.items()]


@pytest.fixture
def figure(cli, monkeypatch):
    """Returns what the command printed. It draws nothing, which is the slow part."""
    monkeypatch.setattr("tuner.app.figures.draw", lambda *_: b"")

    def figure(*arguments):
        outcome = cli("report", *arguments, "-o", "figure.pdf")
        assert (outcome.status, outcome.out) == (0, ""), outcome.err
        return outcome.err

    return figure


def test_a_study_is_drawn_at_a_columns_width_with_its_fonts(cli, tmp_path):
    folder = write_confirmed(tmp_path / "s", [8, 10, 12], [3, 4, 5], name="=$x_{ 日")
    written = cli("report", folder, "-o", "figure.pdf", "--json").json
    assert written["numbers"] == ["figure-curves.csv", "figure-cost.csv"]
    assert ["lacks some letters" in warning for warning in written["warnings"]] == [True]
    pdf = Path("figure.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 234 " in pdf and b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert {row["method"] for row in rows("curves")} == {"'=$x_{ 日", "baseline"}

    cli("report", folder, "-o", "figure.pdf")
    assert list(tmp_path.glob("*.bak")) == []
    cli("report", folder, "-o", "wide.png", "--width", 6, "--panel", "iqm", "--panel", "curves")
    assert Image.open("wide.png").width == 1800
    cli("report", folder, "--format", "svg", "--panel", "improvement")
    assert "over baseline" in (folder / "figure.svg").read_text()


def test_a_redrawn_figure_has_only_its_own_numbers_beside_it(figure, tmp_path):
    folder = write_confirmed(tmp_path / "s", [8, 10, 12], [3, 4, 5])
    Path("figure-iqm.csv").write_text("not of any figure")
    figure(folder)
    cost = Path("figure-cost.csv").read_text()
    assert Path("figure-iqm.csv").exists()
    assert "figure-cost.csv belongs to the earlier figure" in figure(folder, "--panel", "curves")
    assert [path.name for path in Path().glob("*.csv")] == ["figure-curves.csv"]
    assert Path("figure-cost.csv.1.bak").read_text() == cost


def test_curves_are_of_the_fresh_seeds_with_students_interval(figure, tmp_path):
    figure(write_confirmed(tmp_path / "s", [8, 10, 12], [3, 4, 5], search=[1, 99]))
    reach = scipy.stats.t.ppf(0.975, 2) * 2 / math.sqrt(3)
    ends = [column("curves", key, method="s")[-1] for key in ("low", "mean", "high", "seeds")]
    assert ends == pytest.approx([10 - reach, 10, 10 + reach, 3])
    assert column("curves", "mean", method="baseline")[-1] == 4


def test_the_cost_counts_pruned_trials_and_an_unconfirmed_winner_is_called_so(figure, tmp_path):
    trials = [completed(2), pruned(9), completed(1), completed(3), pruned(1)]
    printed = figure(write_journal(tmp_path / "s", trials, keys={}), "--panel", "cost")
    assert column("cost", "search_steps") == [1000, 2200, 3200, 3400]
    assert column("cost", "best") == [2, 2, 3, 3]
    assert "made is not confirmed" in printed
    assert not Path("figure-curves.csv").exists()


def test_studies_of_several_tasks_are_grouped_by_algorithm_on_one_scale(figure, tmp_path):
    scores = {
        ("dqn", "A"): [10, 20, 30],
        ("ppo", "A"): [20, 40, 100],
        ("dqn", "B"): [100, 200, 300],
        ("ppo", "B"): [400, 500, 600],
        ("dqn", "C"): [1, 2],
    }
    ranges = {"A": [0, 100], "B": [0, 1000], "C": None}
    folders = [
        write_confirmed(
            tmp_path / f"{name}{task}",
            own,
            algorithm=name,
            env={"id": task, "score_range": ranges[task]},
        )
        for (name, task), own in scores.items()
    ]
    printed = figure(*folders)
    assert "leave out C," in printed and "from 6 runs is too narrow" in printed
    assert "Environments differ" not in printed
    assert column("iqm", "iqm") == pytest.approx([0.2, 0.475])
    (pair,) = rows("improvement")
    assert (pair["method"], pair["over"]) == ("ppo", "dqn")
    assert float(pair["probability"]) == pytest.approx((7.5 / 9 + 1) / 2)


def test_a_study_of_several_tasks_is_split_into_them(figure, tmp_path):
    env = [{"id": "A", "score_range": [0, 10]}, {"id": "B", "score_range": [0, 100]}]
    figure(write_confirmed(tmp_path / "s", [[5, 70], [6, 80]], [[1, 10], [2, 90]], env=env))
    assert column("scores", "normalised", method="s") == [0.5, 0.6, 0.7, 0.8]
    assert column("improvement", "probability") == [0.75]


def test_studies_with_one_label_pool_their_seeds_but_a_copy_adds_none(figure, tmp_path):
    first, second = (write_confirmed(tmp_path / f"s{n}", [n, n + 1]) for n in (3, 5))
    figure(first, second, shutil.copytree(first, tmp_path / "copy"), *["--label", "ours"] * 3)
    assert (column("iqm", "runs"), column("curves", "seeds", method="ours")[0]) == ([4], 4)


def test_old_folders_and_those_of_train_are_drawn(figure):
    printed = figure(*(DATA / f"format_{number}" for number in (1, 2, 3)), *["--panel", "curves"])
    assert len({(row["method"], row["task"]) for row in rows("curves")}) == 3
    assert printed.count("is not confirmed") == 1


def seed_scores(tasks, method="m"):
    pairs = ((str(task), x) for task, own in enumerate(tasks) for x in own)
    return [SeedScore(task, method, x, x, 0, 1) for task, x in pairs]


def test_the_iqm_is_the_trimmed_mean_and_seeds_are_resampled_within_tasks():
    tasks = np.random.default_rng(0).normal([[0], [50], [100]], size=(3, 7))
    (found,) = aggregates.interquartile_means(seed_scores(tasks))
    assert found.iqm == pytest.approx(scipy.stats.trim_mean(tasks, 0.25, axis=None))
    assert found.iqm - 2 < found.low < found.iqm < found.high < found.iqm + 2


def test_a_task_with_more_seeds_weighs_no_more_and_ties_give_no_interval():
    (found,) = aggregates.interquartile_means(seed_scores([[0.0] * 2, [1.0] * 18]))
    assert found[1:4] == (pytest.approx(0.5), None, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("s -o figure.pdf --watch", "not a figure"),
        ("s -o figure.pdf --label a --label b", "needs 1 name"),
        ("s -o figure.pdf --task a --task b", "--task: needs 1 name"),
        ("s -o table.md --panel iqm", "are for a figure"),
        ("s -o figure.pdf --panel improvement", "nothing to draw"),
        ("empty -o figure.pdf", "made has no score"),
        ("s -o /dev/stdout --format pdf", "Name a plain file"),
        ("s -o s/trials/figure.png", "keeps its own files"),
    ],
)
def test_bad_input_is_refused_and_writes_no_file(cli, figure, tmp_path, arguments, message):
    write_confirmed(tmp_path / "s", [1, 2])
    write_journal(tmp_path / "empty", [])
    outcome = cli("report", *arguments.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert list(tmp_path.rglob("figure*")) == []


def test_where_the_score_is_minimised_the_lower_method_is_the_better(figure, tmp_path):
    goal = {"objective": {"metric": "last_10_average_returns", "mode": "min"}, "search": [9, 4, 6]}
    scores = {"high": [5, 6, 7], "low": [1, 2, 3]}
    figure(*(write_confirmed(tmp_path / name, own, **goal) for name, own in scores.items()))
    assert column("improvement", "probability", method="low") == [1]
    assert column("iqm", "iqm") == pytest.approx([6, 2])
    assert column("cost", "best", method="low") == [9, 4, 4, 4]


def script_study(folder, scores, program="train.py", act="relu"):
    """Its winner has drawn `act`."""
    script = {"command": f"python {program} {{act}}", "read": {"pattern": "-"}}
    return write_confirmed(folder, scores, drawn={"act": act}, **script)


def test_studies_of_one_script_share_a_task_whatever_their_winners_drew(figure, tmp_path):
    first = script_study(tmp_path / "a", [1, 2, 3])
    figure(first, script_study(tmp_path / "b", [4, 5, 6], act="tanh"))
    assert {row["task"] for row in rows("curves")} == {"train.py"}
    assert column("improvement", "probability", method="b") == [1]


def test_different_scripts_are_compared_on_the_task_that_is_named(figure, tmp_path):
    folders = [script_study(tmp_path / n, [x, x + 1], f"{n}.py") for n, x in (("a", 1), ("b", 5))]
    assert "--task which share a task" in figure(*folders)
    assert "Environments differ" not in figure(*folders, *["--task", "Hopper"] * 2)
    assert {row["task"] for row in rows("curves")} == {"Hopper"}
    assert column("improvement", "probability", method="b") == [1]


def test_a_named_task_cannot_be_both_minimised_and_maximised(cli, tmp_path):
    goal = {"metric": "last_10_average_returns", "mode": "min"}
    write_confirmed(tmp_path / "a", [1, 2])
    write_confirmed(tmp_path / "b", [1, 2], objective=goal)
    outcome = cli("report", "a", "b", *["--task", "T"] * 2, "-o", "figure.pdf")
    assert outcome.status == 2 and "one study minimises" in outcome.err
