"""Whole scripted studies with a minimised objective, and with constraints."""

import numpy as np
import pytest

from reported import body_of, data_of
from scripted import resumed
from traded import AT_LEAST_HALF, STUDY, gamma_buys_gain, play
from tuner import load_trials
from tuner.report.analysis.outcome import Outcome
from tuner.report.compare import comparison
from tuner.report.documents import status_document
from tuner.report.page.render import environment, page
from tuner.report.text.summary import verdict
from tuner.results.export import export_yaml

TAU = "params.tau={uniform: [0.01, 1]}"
GRID = ("search=grid", "trials=null", "params.gamma={choice: [0.1, 0.2, 0.3, 0.5, 0.55, 0.8]}")


@pytest.fixture
def study(new_study, monkeypatch):
    monkeypatch.setitem(environment().globals, "scripts", ["// none"])
    return lambda *sets: new_study(*sets, text=STUDY)


def noise(config, steps):
    return np.random.default_rng([config["seed"], steps]).normal()


def decisions(record):
    runs = [(run.of, run.searched, run.state, run.steps, run.seeds) for run in record.all_runs]
    weights = [run.key for run in record.all_runs if record.weights_of(run).exists()]
    return runs, weights, record.best().id, record.confirmed["verdict"], record.warnings


@pytest.mark.parametrize(
    "sets",
    [
        ("trials=14",),
        ("trials=10", "search=optuna", "scheduler={name: median, grace_steps: 200}"),
        ("trials=10", "search=random", "scheduler.pause=true", "confirm={top: 3, seeds: 3}"),
        ("trials=10", "constraints={gain: {max: 0.4}}"),
    ],
    ids=str,
)
def test_minimising_a_cost_decides_as_maximising_its_negative(study, sets):
    def run(sign, mode):
        def measure(config, steps):
            gamma = config["params"]["gamma"]
            if config["seed"] % 11 == 3:
                return None
            score = gamma * steps / 1000 + 0.05 * noise(config, steps)
            return {"cost": sign * score, "gain": gamma / 2}

        return play(study(*sets, "baseline.gamma=0.3", f"objective.mode={mode}"), measure)

    highest, lowest = run(1, "max"), run(-1, "min")
    assert decisions(lowest) == decisions(highest)
    assert any(trial.state == "pruned" for trial in lowest.trials)
    assert lowest.confirmed["interval"][::-1] == pytest.approx(
        [-end for end in highest.confirmed["interval"]]
    )
    assert Outcome(lowest).progress[1] == [one and -one for one in Outcome(highest).progress[1]]


def test_the_search_learns_where_a_constraint_holds(study):
    def measure(config, _):
        gamma, tau = config["params"]["gamma"], config["params"]["tau"]
        return {"cost": gamma + tau, "gain": (gamma * tau) ** 0.5}

    record = play(study(AT_LEAST_HALF, TAU, "trials=24", "confirm=false"), measure)
    modelled = [trial.feasible for trial in record.trials if trial.origin == "modelled"]
    assert 1 <= record.best().score < 1.1
    assert sum(modelled) > len(modelled) / 3


@pytest.mark.parametrize("scheduler", ["name=asha", "pause=true", "name=median"])
def test_cheaper_trials_that_break_a_constraint_take_no_place_at_a_rung(study, scheduler):
    record = play(study(AT_LEAST_HALF, *GRID, f"scheduler.{scheduler}", "confirm=false"))
    assert (record.best().searched, record.best().state) == ({"gamma": 0.5}, "completed")
    assert "with a constraint broken" in record.trials[1].reason or scheduler == "name=median"
    table = load_trials(record.folder)
    assert list(table["feasible"]) == [True, False, False, False, True, True, True]


def test_a_resumed_study_judges_its_constraints_as_an_undisturbed_one(study):
    sets = (AT_LEAST_HALF, "trials=12")
    stopped = play(study(*sets), most=7)
    assert decisions(play(resumed(stopped.folder))) == decisions(play(study(*sets)))


def test_weights_are_kept_for_the_trials_that_keep_the_constraints(study):
    sets = ("search=grid", "params.gamma={uniform: [0, 0.6], step: 0.1}", "scheduler=none")
    record = play(study(AT_LEAST_HALF, *sets, "confirm=false", "baseline=false"))
    kept = [trial.searched["gamma"] for trial in record.trials if record.weights_of(trial).exists()]
    assert kept == [0.2, 0.3, 0.4, 0.5, 0.6]


@pytest.mark.parametrize(
    "confirm", ["{top: 3, seeds: 3}", "{top: 1, seeds: 3}", "{top: 1, seeds: 3, baseline: false}"]
)
def test_a_trial_that_kept_a_constraint_by_luck_does_not_win(study, confirm):
    controller = study(AT_LEAST_HALF, *GRID, "scheduler=none", f"confirm={confirm}")

    def measure(config, steps):
        metrics, is_fresh = gamma_buys_gain(config, steps), controller.record.searched
        return metrics | {"gain": metrics["gain"] - 0.08 * is_fresh}

    record = play(controller, measure)
    assert record.best_trials()[0].searched == {"gamma": 0.5}
    assert (record.confirmed["feasible"], record.best().searched["gamma"] >= 0.8) == (True, True)
    assert not record.warnings
    if "false" in confirm:
        assert "It takes the place of trial 4" in record.confirmed["caveats"][0]


def test_a_winner_whose_fresh_seeds_break_a_constraint_is_not_called_feasible(study):
    controller = study(AT_LEAST_HALF, *GRID, "scheduler=none", "confirm={top: 1, seeds: 2}")

    def measure(config, steps):
        return gamma_buys_gain(config, steps) | ({"gain": 0} if controller.record.searched else {})

    record = play(controller, measure)
    assert len(record.confirmations) == 3
    assert status_document(record)["best"]["feasible"] is False
    assert "No trial is confirmed to keep the constraints" in record.warnings[0]


def test_a_winner_beats_a_cheaper_baseline_that_breaks_a_constraint(study):
    record = play(study(AT_LEAST_HALF, *GRID, "baseline.gamma=0.05", "confirm={top: 2, seeds: 3}"))
    assert (record.best().searched, record.confirmed["verdict"]) == ({"gamma": 0.5}, "better")
    assert "better than the baseline, which breaks the constraints" in "".join(verdict(record))
    assert "it keeps the constraints, and the baseline does not" in page([Outcome(record)])


def test_every_report_says_when_no_trial_kept_the_constraints(study):
    sets = (*GRID, "scheduler=none", "baseline=false", "confirm={top: 2, seeds: 2}")
    record = play(study("constraints={gain: {min: 2}}", *sets))
    said = "No trial kept the constraints. Trial 5 comes closest: gain 0.8 breaks gain >= 2"
    assert said in status_document(record)["warnings"][0]
    assert said in "".join(verdict(record))
    assert said in export_yaml(record, record.best(), None)
    assert said in "".join(comparison.table([Outcome(record)]).notes)
    assert '"headline">No trial kept the constraints<' in body_of(page([Outcome(record)]))


def test_the_report_has_the_front_of_best_trade_offs(study):
    gains = {0.1: 0.1, 0.2: 0.4, 0.3: 0.3, 0.5: 0.6, 0.55: 0.6, 0.8: 0.7}
    controller = study(AT_LEAST_HALF, *GRID, "scheduler=none", "baseline=false", "confirm=false")
    record = play(controller, lambda c, _: {"cost": (g := c["params"]["gamma"]), "gain": gains[g]})
    data = data_of(page([Outcome(record)]))
    (drawn,) = data["tradeoffs"]
    assert (drawn["name"], drawn["front"], drawn["broken"]) == ("gain", [0, 1, 3, 5], [0, 1, 2])
    assert data["progress"][0]["best"] == [None, None, None, 0.5, 0.5, 0.5]


def test_a_study_that_breaks_its_constraints_is_behind_one_that_keeps_them(study):
    def outcome(gamma, *sets):
        fixed = (f"params.gamma={gamma}", "baseline={}", "confirm={seeds: 3}")
        return Outcome(play(study(*fixed, *sets)), f"at {gamma}")

    cheap, sound = outcome(0.2, AT_LEAST_HALF), outcome(0.7, AT_LEAST_HALF)
    rows = comparison.rows([cheap, sound])
    assert [(row["feasible"], row["versus_verdict"]) for row in rows] == [
        (False, "worse"),
        (True, "better"),
    ]
    assert "Objectives differ" in comparison.warnings([sound, outcome(0.3)])[0]
