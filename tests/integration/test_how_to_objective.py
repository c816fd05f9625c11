"""The answer is known: the least fuel for 60 parcels is 3.6, at a speed of 6."""

from how_to import follow
from tuner import load_trials


def test_the_study_finds_the_lowest_cost_that_keeps_its_constraint(cli, write, tmp_path):
    _, ran, _ = follow("own-objective.md", cli, write)
    trials = load_trials("runs/van")
    best = trials.attrs["best"]
    assert 3.6 <= best["score"] < 4.2
    assert 6 <= best["params"]["env.kwargs.speed"] < 6.5
    assert best["feasible"] is best["confirmed"]["feasible"] is True
    assert best["confirmed"]["metrics"]["parcels"]["mean"] >= 60
    cheaper = trials[trials["fuel"] < 3.6]
    assert len(cheaper)
    assert not cheaper["feasible"].any()
    assert "fuel (minimised)" in ran.out
    assert "On the front: trials" in (tmp_path / "van.html").read_text()

    again = cli("train", "runs/van/best.yaml")
    assert f"fuel (minimised) {best['score']}" in again.out
    assert "keeps parcels >= 60" in again.out
