"""Grids, conditional spaces, warm starts, costs, and what a search warns of."""

import math

import numpy as np
import pytest

from scripted import STUDY, play, report, search
from tuner.engine.proposals import Proposer
from tuner.report.text.summary import verdict
from tuner.results.trial_record import TrialRecord
from tuner.search import SEARCHERS
from tuner.search.history import ranked

GRID = STUDY.replace("trials: 12", "search: grid").replace(
    "{uniform: [0, 1]}", "{choice: [0.5, 0.9]}"
)
ALGORITHMS = """
algorithm:
  choice:
    - {name: TD3, params: {policy_delay: {int: [1, 4]}, tau: 0.1}}
    - {name: sac, params: {ent_coef: {choice: [auto, {uniform: [0.1, 0.2], step: 0.05}]}}}
    - ddpg
env: Pendulum-v1
steps: 1000
trials: 14
confirm: false
params: {tau: 0.2, net_arch: {choice: [[8], [8, 8]]}, learning_starts: 0}
"""


@pytest.mark.parametrize("name", SEARCHERS)
def test_every_searcher_covers_algorithms_with_their_own_params_and_repeats_none(conduct, name):
    controller = conduct(f"search={name}", "baseline={algorithm: sac}", text=ALGORITHMS)
    record = search(controller, lambda params: params["tau"] + len(params["net_arch"]))
    configs = [trial.config for trial in record.trials]
    assert len({repr((config["algorithm"], config["params"])) for config in configs}) == 14
    assert (configs[0]["algorithm"], configs[0]["params"]["ent_coef"]) == ("sac", "auto")
    assert {"td3", "sac"} <= {config["algorithm"] for config in configs[1:]}
    for trial in record.trials:
        own = {"td3": {"policy_delay"}, "sac": {"ent_coef"}, "ddpg": set()}[
            trial.config["algorithm"]
        ]
        assert trial.searched.keys() == {"algorithm", "net_arch", *own}
        assert trial.config["params"]["tau"] == (0.1 if "policy_delay" in own else 0.2)


def test_a_study_over_algorithms_reloads_as_resolved_and_a_fault_is_placed(conduct, cli, write):
    record = search(conduct(text=ALGORITHMS), lambda _: 1.0)
    assert "policy_delay" in cli("status", record.folder).out
    again = cli("check", record.folder / "study.yaml", "--json", "--sample", 20).json
    assert {sample["algorithm"] for sample in again["samples"]} == {"td3", "sac", "ddpg"}
    assert {s["tau"] for s in again["samples"] if s["algorithm"] == "sac"} == {0.2}
    assert cli("check", write(ALGORITHMS), "--set", "baseline.algorithm={sac: {}}").status == 2
    assert cli("check", write(STUDY), "--set", "baseline.algorithm=sac").status == 2
    for old, new, said in [("ent_coef", "noise_std", ":5: "), ("ddpg", "dqn", ":6: ")]:
        outcome = cli("check", write(ALGORITHMS.replace(old, new)))
        assert (outcome.status, said in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize(("baseline", "trials"), [("false", 24), ("{gamma: 0.9}", 24), ("{}", 25)])
def test_a_grid_is_tried_whole_with_its_baseline(conduct, baseline, trials):
    tau = "params.tau={choice: [1.0, {one_minus: {uniform: [0.1, 0.3], step: 0.1}}]}"
    controller = conduct(
        "params.n_steps={int: [1, 5], step: 2}", tau, f"baseline={baseline}", text=GRID
    )
    assert controller.study.trials == trials
    tried = [tuple(t.searched.values()) for t in search(controller, lambda _: 1.0).trials]
    whole = {(g, n, t) for g in (0.5, 0.9) for n in (1, 3, 5) for t in (1, 0.9, 0.8, 0.7)}
    assert len(tried) == trials
    assert set(tried) - {(0.99, 1, 1)} == whole


def test_a_grid_refuses_a_continuous_range_and_warns_if_cut_short(cli, write):
    outcome = cli("check", write(GRID), "--set", "params.tau={choice: [{uniform: [0.1, 1]}]}")
    assert (outcome.status, "Add a step" in outcome.err) == (2, True)
    huge = ("--set", "params.buffer_size={int: [1, 1e9]}", "--set", "trials=5")
    assert "The grid has 2,000,000,001 points" in cli("check", write(GRID), *huge).err


def test_optuna_says_how_to_install_it(cli, write, monkeypatch):
    monkeypatch.setattr("tuner.search.optuna.find_spec", lambda _: None)
    outcome = cli("check", write(STUDY), "--set", "search=optuna")
    assert (outcome.status, "rl-tuner[optuna]" in outcome.err) == (2, True)


def test_ranks_go_by_the_rung_reached_and_then_by_score():
    best_first = [
        ("completed", 1000, 1.0),
        ("completed", 1000, 0.0),
        ("pruned", 600, 5.0),
        ("pruned", 200, 9.0),
        ("paused", 200, 8.0),
        ("diverged", 600, 99.0),
    ]
    trials = [
        TrialRecord(
            i, {}, {}, "random", {"x": i}, state=state, steps=steps, metrics={"score": score}
        )
        for i, (state, steps, score) in enumerate(reversed(best_first))
    ]
    assert [tried.rank for tried in ranked(trials, [200, 600], [])] == [5, 4, 3, 2, 1, 0]


def test_trials_in_flight_are_not_proposed_again(conduct):
    controller = conduct("params.gamma={uniform: [0.1, 0.8], step: 0.1}", "baseline=false")
    for _ in range(4):
        orders = controller.next_trial()
        controller.receive(
            orders["trial"], report(1000, orders["training"]["params"]["gamma"], True)
        )
    assert len(list(iter(controller.next_trial, None))) == 4
    assert len({trial.searched["gamma"] for trial in controller.record.trials}) == 8


def test_a_warm_start_begins_at_the_earlier_winner_and_models_at_once(conduct, cli, write):
    def score(params):
        return -abs(params["gamma"] - 0.2)

    earlier = search(conduct("trials=30", "search=random", "scheduler=none"), score)
    sets = ("trials=8", "params.gamma={loguniform: [0.01, 0.9]}")
    warm = search(conduct(*sets, f"warm_start={earlier.folder.name}"), score).trials
    assert [trial.origin for trial in warm] == ["baseline", "warm", *["modelled"] * 6]
    assert warm[1].searched["gamma"] == pytest.approx(earlier.best().searched["gamma"])
    cold = search(conduct(*sets), score).trials
    warmer, colder = (np.mean([score(t.searched) for t in trials[2:]]) for trials in (warm, cold))
    assert warmer > colder
    for folder, gamma, said in [
        ("nowhere", 1, "holds no study"),
        (earlier.folder, 1e-9, "overlap"),
    ]:
        sets = ("--set", f"warm_start={folder}", "--set", f"params.gamma={{uniform: [0, {gamma}]}}")
        outcome = cli("check", write(STUDY), *sets)
        assert (outcome.status, said in outcome.err) == (2, True)


@pytest.mark.parametrize("searcher", ["tpe", "random"])
def test_under_a_time_limit_huge_trials_are_passed_over_and_none_is_cut(conduct, clock, searcher):
    """Large batches score best here, and take up to a third of the whole limit."""

    def seconds(params):
        return 4 + params["batch_size"] / 10

    def wait(config, steps):
        clock[0] += seconds(config["params"]) * steps / 1000

    sets = ("trials=1000", "scheduler=none", "time_limit=20m", f"search={searcher}")
    controller = conduct(*sets, "params.batch_size={logint: [16, 4096]}")
    record = play(controller, lambda config, _: config["params"]["batch_size"], wait)
    assert {trial.state for trial in record.trials} == {"completed"}
    assert 1150 < record.seconds <= 1200
    assert len(record.trials) > 20
    assert 50 < max(seconds(trial.config["params"]) for trial in record.trials[6:]) < 90


def test_under_a_time_limit_random_starts_end_after_a_quarter_of_it(conduct, clock):
    def wait(_, steps):
        clock[0] += steps / 100

    record = play(conduct("trials=1000", "scheduler=none", "time_limit=245s"), lambda *_: 1, wait)
    assert [trial.origin for trial in record.trials].index("modelled") == 7


def test_with_time_for_every_trial_none_is_passed_over(conduct, clock):
    def wait(config, steps):
        clock[0] += config["params"]["batch_size"] / 7 * steps / 1000

    sets = ("scheduler=none", "time_limit=1h", "search=random")
    controller = conduct(*sets, "params.batch_size={choice: [32, 64, 2048]}")
    trials = play(controller, lambda *_: 1.0, wait).trials
    assert [trial.searched["batch_size"] for trial in trials].count(2048) > 1
    assert controller.notices == []


def test_a_warm_start_reads_short_forms_and_does_not_repeat_the_baseline(conduct):
    sets = ["params.replay={choice: [uniform, proportional]}", "baseline.learning_rate=3e-4"]
    sets += ["params.activation_fn={choice: [ReLU, Tanh]}", "trials=4", "scheduler=none"]
    sets += ["params.learning_rate={loguniform: [1e-5, 1e-2]}"]
    earlier = search(conduct(*sets), lambda params: float(params["learning_rate"] == 3e-4))
    controller = conduct(*sets, f"warm_start={earlier.folder}")
    assert len(controller.study.earlier.points) == 4
    assert "warm" not in {trial.origin for trial in search(controller, lambda _: 1.0).trials}


def warnings_of(record):
    return " ".join(line for line in verdict(record) if line.startswith("Warning"))


@pytest.mark.parametrize(
    ("gamma", "score", "said"),
    [
        ("{uniform: [0.2, 0.6]}", lambda g: g * (g < 0.9), "gamma, 0.5"),
        ("{one_minus: {loguniform: [0.1, 0.5]}}", lambda g: g * (g < 0.95), "bound 0.9 "),
        ("{uniform: [0.2, 0.6]}", lambda g: -abs(g - 0.4), ""),
        ("{uniform: [0, 0.6]}", lambda g: -g, ""),  # there is nothing below 0
    ],
)
def test_it_warns_of_a_winner_on_a_bound_that_could_be_moved(conduct, gamma, score, said):
    controller = conduct("trials=20", f"params.gamma={gamma}", "scheduler=none")
    text = warnings_of(search(controller, lambda params: score(params["gamma"])))
    assert said in text
    assert ("widen the range" in text) == bool(said)


@pytest.mark.parametrize("misleading", [True, False])
def test_it_warns_when_early_ranks_do_not_predict_final_ones(conduct, misleading):
    def score(config, steps):
        return peak(config["params"]["gamma"]) * (-1 if misleading and steps > 200 else 1)

    def peak(gamma):
        return -abs(gamma - 0.4)

    record = play(conduct("trials=20", "search=random"), score)
    assert ("Early ranks do not predict" in warnings_of(record)) == misleading


def test_it_warns_of_a_budget_too_small_to_model_anything(conduct, clock):
    assert "too few for TPE" in conduct("trials=4").warnings[0]
    moving = "params.target_update_interval=50"
    assert conduct(moving, "trials=4", "search=random").warnings == conduct(moving).warnings == []

    def wait(config, steps):
        clock[0] += steps / 100

    record = play(conduct("time_limit=35s", "scheduler=none"), lambda *_: 1.0, wait)
    assert "before TPE could model anything" in warnings_of(record)


def test_the_median_rule_stops_those_below_the_median_once_it_has_seen_enough(conduct):
    scores = iter([5.0, 1.0, 3.0, 2.9, 2.96, None, 9.0])
    controller = conduct("scheduler={name: median, grace_steps: 200}")
    going = [controller.receive(controller.next_trial()["trial"], report(200, s)) for s in scores]
    assert going == [True, True, True, False, True, True, True]
    assert "below the median of 3 " in controller.record.trials[3].reason


def test_pausing_asha_promotes_the_best_and_gives_first_arrivals_no_free_pass(conduct):
    def finishers(pause):
        rising = {}
        controller = conduct("trials=9", "baseline=false", f"scheduler.pause={pause}")
        order = [1, 2, 3, 9, 0.5, 0.4, 0.3, 0.2, 0.1]
        record = play(controller, lambda c, _: rising.setdefault(c["seed"], order[len(rising) % 9]))
        assert {trial.state for trial in record.trials} == {"completed", "pruned"}
        for trial in record.trials:
            assert [steps for steps, _ in trial.curve] == [200, 600, 1000][: len(trial.curve)]
        return [trial.score for trial in record.trials if trial.state == "completed"], record

    assert finishers(False)[0] == [1, 2, 3, 9]
    scores, record = finishers(True)
    assert scores == [9]
    assert record.cost()["search_steps"] > sum(trial.steps for trial in record.trials)


def test_a_paused_trial_shows_as_such_and_the_last_call_lets_one_finish(conduct):
    controller = conduct("trials=2", "baseline=false", "scheduler.pause=true")
    for score in (1.0, 2.0):
        assert not controller.receive(controller.next_trial()["trial"], report(200, score))
    assert [trial.state for trial in controller.record.trials] == ["paused"] * 2
    record = search(controller, lambda _: 2.0)
    assert [trial.state for trial in record.trials] == ["pruned", "completed"]


def test_when_the_leaders_are_too_slow_the_model_still_steers_the_other_keys(conduct):
    sets = ("params.batch_size={logint: [1, 1024]}", "search.random_starts=30", "trials=30")
    controller = conduct(*sets, "scheduler=none", "baseline=false")
    record = search(controller, lambda p: math.log10(p["batch_size"]) - 5 * abs(p["gamma"] - 0.8))
    proposals = []
    for count in range(4):
        proposer = Proposer(controller.study, [], record.trials)
        trials = record.trials + record.trials[-1:] * count  # for another draw
        proposals.append(proposer.suggest(trials, lambda one: one.config.params.batch_size < 8))
    assert {one.origin for one in proposals} == {"modelled"}
    assert np.median([abs(one.probed.config.params.gamma - 0.8) for one in proposals]) < 0.15


def test_under_a_time_limit_what_costs_more_is_tried_less_often(conduct, clock):
    def wait(config, steps):
        clock[0] += config["params"]["batch_size"] / 16 * steps / 1000

    sets = ("trials=1000", "scheduler=none", "time_limit=6m", "search=random")
    controller = conduct(*sets, "params.batch_size={choice: [64, 256]}")
    sizes = [trial.searched["batch_size"] for trial in play(controller, lambda *_: 1, wait).trials]
    assert sizes.count(64) > 2.5 * sizes.count(256) > 0


@pytest.mark.parametrize(
    ("objective", "first"), [("eval_return", "steady"), ("last_10_average_returns", "lucky")]
)
def test_an_evaluation_that_swings_ranks_by_its_recent_mean(objective, first):
    def trial(name, *scores):
        one = TrialRecord(len(name), {"objective": objective}, {}, "random", {name: 0})
        one.state, one.steps, one.metrics = "completed", 1000, {"score": scores[-1]}
        one.curve = list(zip((500, 800, 900, 1000), scores, strict=True))
        return one

    tried = ranked([trial("lucky", 500, 9, 9, 500), trial("steady", 9, 400, 400, 400)], [], [])
    assert first in min(tried, key=lambda one: one.rank).point


def test_tpe_learns_of_ordered_choices_from_their_neighbours(conduct):
    def miss(options):
        sets = ("trials=30", "scheduler=none", "baseline=false", "params.gamma=0.9")
        controller = conduct(*sets, f"params.batch_size={{choice: {options}}}")
        trials = search(controller, lambda params: -abs(params["batch_size"] - 150)).trials
        return np.median([abs(trial.searched["batch_size"] - 150) for trial in trials[15:]])

    assert miss([*range(1, 201)]) < miss([2, 1, *range(3, 201)]) / 2
