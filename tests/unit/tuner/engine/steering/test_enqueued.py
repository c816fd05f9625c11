"""`enqueue`, on scripted scores."""

import pytest

from scripted import noisy_score, play, resumed
from scripts import STUDY, make_project
from steered import ask, ask_stopped, prompt, run_trials  # noqa: F401
from tuner.results.reader import read_record

TWO_KEYS = ("params.tau={uniform: [0.1, 0.5]}", "params.gamma={uniform: [0.2, 0.6]}")
ALGORITHMS = """
algorithm: {choice: [{name: td3, params: {policy_delay: {int: [1, 3]}}}, sac]}
env: {id: Pendulum-v1, kwargs: {g: {uniform: [8, 12]}}}
eval_env: Pendulum-v1
steps: 1000
params: {gamma: {uniform: [0.1, 1]}, tau: {same_as: gamma, times: 0.5}}
"""


@pytest.mark.parametrize("search", ["tpe", "optuna", "random"])
@pytest.mark.parametrize(("gamma", "position"), [(0.3, 0.25), (0.8, 1.5)])
def test_it_runs_next_with_the_other_keys_drawn(new_study, search, gamma, position):
    controller = new_study(*TWO_KEYS, "trials=8", f"search={search}")
    run_trials(controller, 5)
    assert ask(controller, "enqueue", f"params.gamma={gamma}").trial == 5
    record = play(controller, noisy_score)
    trial = record.trials[5]
    assert (trial.origin, trial.searched["gamma"], len(record.trials)) == ("enqueued", gamma, 8)
    assert 0.1 <= trial.searched["tau"] <= 0.5
    assert trial.point["params.gamma"] == pytest.approx(position)


def test_the_baseline_stays_trial_0(new_study):
    controller = new_study()
    assert ask(controller, "enqueue", "gamma=0.3").trial == 1
    assert [controller.next_job().run for _ in range(3)] == [0, 1, 2]
    assert controller.record.has_baseline


def test_a_key_that_is_not_searched_is_shown_and_teaches_the_searcher_nothing(new_study):
    controller = new_study()
    trial = controller.record.trials[ask(controller, "enqueue", "batch_size=16").trial]
    assert (trial.config["params"]["batch_size"], trial.searched["batch_size"]) == (16, 16)
    assert trial.point is None


def test_algorithms_ties_and_environment_options_follow_the_given_values(new_study):
    controller = new_study(text=ALGORITHMS)
    ask(controller, "enqueue", "algorithm=sac", "gamma=0.5", "env.kwargs.g=9")
    ask(controller, "enqueue", "policy_delay=3")
    sac, td3 = (trial.config for trial in controller.record.trials[1:])
    assert (sac["algorithm"], sac["params"]["tau"], sac["env"]["kwargs"]) == ("sac", 0.25, {"g": 9})
    assert (td3["algorithm"], td3["params"]["policy_delay"]) == ("td3", 3)
    assert "one of the study's: td3, sac" in ask(controller, "enqueue", "algorithm=ddpg").text


def test_it_takes_no_place_on_a_grid(new_study):
    controller = new_study("search=grid", "params.gamma={choice: [0.1, 0.2]}", "baseline=false")
    ask(controller, "enqueue", "gamma=0.9")
    trials = play(controller, noisy_score).trials
    assert [trial.searched["gamma"] for trial in trials] == [0.9, 0.1, 0.2]


@pytest.mark.parametrize(
    ("setting", "why"),
    [
        ("params.gamma=7", "--set params.gamma=7: params.gamma: must be"),
        ("gama=0.5", "Did you mean 'gamma'"),
        ("params.gama=0.5", "Did you mean 'gamma'"),
        ("gamma", "write key=value"),
        ("gamma=[1", "--set params.gamma=[1"),
        ("gamma={uniform: [0, 1]}", "must be a plain value"),
        ("steps=5", "is the same in all trials"),
        ("env.id=Acrobot-v1", "is the same in all trials"),
        ("learning_starts=5000", "there is no update"),
        ("net_arch=[30000, 30000]", "GB of memory"),
    ],
)
def test_a_bad_request_is_refused_and_changes_nothing(new_study, setting, why):
    controller = new_study()
    journal = controller.record.folder / "journal.jsonl"
    before = journal.read_bytes()
    answer = ask(controller, "enqueue", setting)
    assert answer.refused and why in answer.text
    assert journal.read_bytes() == before


def test_no_code_is_imported_that_the_study_did_not_begin_with(new_study):
    controller = new_study("env={id: {choice: [CartPole-v1, CartPole-v0]}}")
    for asked in (("enqueue", "env.id=other:Env"), ("edit", "env.id={choice: [other:Env]}")):
        assert "other:Env is code that the study did not begin with" in ask(controller, *asked).text


def test_it_keeps_to_the_step_budget(new_study):
    controller = new_study("step_budget=2000")
    run_trials(controller, 1)
    assert not ask(controller, "enqueue", "gamma=0.1").refused
    assert "step_budget: leaves no room" in ask(controller, "enqueue", "gamma=0.2").text


def test_a_finished_study_keeps_its_verdict_until_resume_tries_the_trial(new_study):
    before = play(new_study("trials=3", "confirm={top: 1, seeds: 2}"), noisy_score)
    ask_stopped(before.folder, "enqueue", "gamma=0.4")
    waiting = read_record(before.folder)
    assert (waiting.state, waiting.confirmed) == ("finished", before.confirmed)
    after = play(resumed(before.folder), lambda config, _: float(config["params"]["gamma"] == 0.4))
    assert (len(after.trials), after.confirmed["trial"]) == (4, 3)
    assert resumed(before.folder) is None


def test_stopping_it_takes_it_back(new_study):
    folder = play(new_study("trials=2"), noisy_score).folder
    ask_stopped(folder, "stop", ask_stopped(folder, "enqueue", "gamma=0.4").trial)
    assert resumed(folder) is None


def test_resume_reserves_the_memory_that_it_needs(new_study):
    controller = new_study()
    controller.stop("interrupted", "stopped")
    ask_stopped(controller.record.folder, "enqueue", "net_arch=[4000, 4000]")
    assert resumed(controller.record.folder).plan.memory_bytes > controller.plan.memory_bytes + 1e8


@pytest.mark.parametrize("command", ["enqueue", "edit"])
def test_a_script_gets_no_text_for_a_key_that_has_a_range(new_study, tmp_path, command):
    make_project(tmp_path)
    controller = new_study("search=random", "params.x={uniform: [1, 5]}", text=STUDY)
    for slip in ("0,01", "3x", "null"):
        answer = ask(controller, command, f"x={slip}")
        assert answer.refused and "must be a number" in answer.text
    assert not ask(controller, command, "x=1e-3").refused
