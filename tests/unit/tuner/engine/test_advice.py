"""The warnings about a search that has ended."""

import shlex

import pytest

from scripted import play, resumed, search
from steered import ask_stopped
from tuner.results.reader import read_record


def warnings_of(record):
    return " ".join(record.warnings)


@pytest.mark.parametrize(
    ("gamma", "score", "said"),
    [
        ("{uniform: [0.2, 0.6]}", lambda g: g * (g < 0.9), "bound 0.6 "),
        ("{one_minus: {loguniform: [0.1, 0.5]}}", lambda g: g * (g < 0.95), "bound 0.9 "),
        ("{uniform: [0.2, 0.6]}", lambda g: -abs(g - 0.4), ""),
        ("{uniform: [0, 0.6]}", lambda g: -g, ""),  # there is nothing below 0
    ],
)
def test_it_warns_of_a_winner_on_a_bound_that_could_be_moved(new_study, gamma, score, said):
    controller = new_study("trials=20", f"params.gamma={gamma}", "scheduler=none")
    text = warnings_of(search(controller, lambda params: score(params["gamma"])))
    assert said in text
    assert ("widen the range" in text) == bool(said)


@pytest.mark.parametrize("misleading", [True, False])
def test_it_warns_when_early_ranks_do_not_predict_final_ones(new_study, misleading):
    def score(config, steps):
        return peak(config["params"]["gamma"]) * (-1 if misleading and steps > 200 else 1)

    def peak(gamma):
        return -abs(gamma - 0.4)

    record = play(new_study("trials=20", "search=random"), score)
    assert ("Early ranks do not predict" in warnings_of(record)) == misleading


def test_it_warns_of_a_budget_too_small_to_model_anything(new_study, clock):
    assert "too few for TPE" in new_study("trials=4").warnings[0]
    moving = "params.target_update_interval=50"
    assert (
        new_study(moving, "trials=4", "search=random").warnings == new_study(moving).warnings == []
    )

    def wait(config, steps):
        clock[0] += steps / 100

    record = play(new_study("time_limit=35s", "scheduler=none"), lambda *_: 1.0, wait)
    assert "before TPE could model anything" in warnings_of(record)


@pytest.mark.parametrize("budget", [["trials=12"], ["trials=null", "step_budget=14000"]])
def test_the_warning_gives_the_commands_that_search_beyond_the_bound(new_study, budget):
    keys = ("params.gamma={uniform: [0.2, 0.9]}", "scheduler=none", "baseline=false")
    before = search(new_study(*keys, *budget, "confirm=true"), lambda params: params["gamma"])
    edit, resume = map(shlex.split, warnings_of(before).partition("To do so: ")[2].split("&&"))
    assert (edit[3:5], resume[3:]) == (["edit", str(before.folder)], ["resume", str(before.folder)])
    assert edit[6] == "params.gamma={uniform: [0.2, 0.988]}"  # half as wide again would be illegal
    assert not ask_stopped(before.folder, "edit", *edit[6::2]).refused
    assert "To do so" not in warnings_of(read_record(before.folder))
    after = search(resumed(before.folder), lambda params: params["gamma"])
    assert after.best().searched["gamma"] > 0.9
