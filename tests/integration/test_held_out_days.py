"""The portfolio's result is on days that nothing was trained or chosen on."""

import pytest

import scripted
from paths import ROOT

STUDY = (ROOT / "search_spaces" / "portfolio.yaml").read_text()


def test_only_the_published_runs_see_the_last_days(new_study):
    def last_day(config, steps):
        trained, (first, last) = (config[key]["kwargs"]["span"] for key in ("env", "eval_env"))
        assert trained[1] <= first
        return last + config["params"]["gamma"] / 100

    controller = new_study("trials=3", "confirm={top: 2, seeds: 3}", "scheduler=none", text=STUDY)
    record = scripted.play(controller, last_day, stops=(20_000,))
    chosen_on = [
        run for run in (*record.trials, *record.confirmation_runs) if run.origin != "publishing"
    ]
    assert {tuple(run.config["eval_env"]["kwargs"]["span"]) for run in chosen_on} == {(0.6, 0.8)}
    assert record.evidence["scores"] == pytest.approx([1] * 3, abs=0.01)


@pytest.mark.parametrize("change", ["test_kwargs.span=[2, 3]", "test_kwargs.window=9", "eval_env="])
def test_days_that_cannot_be_played_are_refused_before_training(cli, change):
    refused = cli("check", "portfolio", "--set", change)
    assert (refused.status, "test_kwargs" in refused.err) == (2, True), refused.err
