"""The report's trade-offs, drawn in headless Chromium."""

import pytest

from reported import chromium, visit
from shortcuts import shortcuts  # noqa: F401
from traded import AT_LEAST_HALF, STUDY, play
from tuner.report.analysis.outcome import Outcome
from tuner.report.page.render import page


@pytest.mark.drill
def test_the_front_and_the_broken_side_of_a_constraint_are_drawn(new_study, tmp_path):
    sets = ("search=grid", "params.gamma={choice: [0.3, 0.6]}", "confirm=false", "scheduler=none")
    record = play(new_study(AT_LEAST_HALF, *sets, text=STUDY))
    (path := tmp_path / "page.html").write_text(page([Outcome(record)]))
    with chromium(tmp_path / "profile") as browser:
        visit(browser, path)
        chart = "document.querySelector('.chart.tradeoff')"
        front, shaded = browser.execute_script(
            f"return [{chart}.data[0], {chart}.layout.shapes[0]]"
        )
        assert browser.get_log("browser") == []
    assert front["x"] == [0.3, 0.6, 0.9]
    assert shaded["x1"] < shaded["x0"] == 0.5
