"""`edit`, on scripted scores."""

import pytest
import yaml

from scripted import ended, gist, noisy_score, play, report, resumed, saved, search
from steered import ask, ask_stopped, prompt, run_trials  # noqa: F401
from trainables.common.messages import OUT_OF_TIME, Suspended
from tuner.executors.base import Action
from tuner.report.text.summary import verdict
from tuner.results.reader import read_record
from tuner.search.model.estimates import is_evidence
from tuner.study.load import load_study
from tuner.study.reload import edits

NARROW, WIDE = "params.gamma={uniform: [0.2, 0.4]}", "params.gamma={uniform: [0.2, 1]}"


def gammas(record, start=0):
    return [trial.searched["gamma"] for trial in record.trials[start:]]


@pytest.mark.parametrize("searcher", ["tpe", "optuna", "random"])
def test_a_widened_range_is_searched_with_every_earlier_trial_as_evidence(new_study, searcher):
    controller = new_study(NARROW, "baseline=false", "scheduler=none", f"search={searcher}")
    run_trials(controller, 7)
    assert not ask(controller, "edit", WIDE).refused
    record = search(controller, lambda params: params["gamma"])
    assert all(map(is_evidence, record.trials))
    positions = [trial.point["params.gamma"] for trial in record.trials]
    assert positions == pytest.approx([(gamma - 0.2) / 0.8 for gamma in gammas(record)])
    assert max(gammas(record, 7)) > 0.4
    assert (record.trials[7].origin == "modelled") == (searcher != "random")
    stored = yaml.safe_load((record.folder / "study.yaml").read_text())
    assert stored["params"]["gamma"] == {"uniform": [0.2, 1]}


@pytest.mark.parametrize("searcher", ["tpe", "optuna"])
@pytest.mark.parametrize(
    ("before", "after", "is_allowed"),
    [
        ("{uniform: [0, 1]}", "{uniform: [0.1, 0.3]}", lambda g: 0.1 <= g <= 0.3),
        ("{uniform: [0, 1]}", "{choice: [0.1, 0.2]}", lambda g: g in (0.1, 0.2)),
        ("{uniform: [0, 1]}", "0.5", lambda g: g == 0.5),
        ("{choice: [0.1, 0.5, 0.7, 0.9]}", "{choice: [0.5, 0.3]}", lambda g: g in (0.3, 0.5)),
        ("{choice: [0.1, 0.9]}", "{loguniform: [0.2, 0.6]}", lambda g: 0.2 <= g <= 0.6),
    ],
)
def test_later_trials_keep_to_a_narrowed_space(new_study, searcher, before, after, is_allowed):
    keys = (f"params.gamma={before}", "params.tau={uniform: [0.1, 1]}", "baseline=false")
    controller = new_study(*keys, "trials=8", f"search={searcher}")
    run_trials(controller, 6)
    assert not ask(controller, "edit", f"gamma={after}").refused
    record = search(controller, lambda params: params["gamma"])
    assert len(record.trials) == 8 and all(map(is_allowed, gammas(record, 6)))
    assert all(map(is_evidence, record.trials))


def test_a_key_can_join_the_search(new_study):
    controller = new_study("trials=6", "baseline=false", "params.tau=0.5")
    run_trials(controller, 4)
    ask(controller, "edit", "params.tau={uniform: [0.25, 0.75]}")
    trials = play(controller, noisy_score).trials
    assert {(t.searched["tau"], t.point["params.tau"]) for t in trials[:4]} == {(0.5, 0.5)}
    assert trials[5].searched["tau"] != 0.5


@pytest.mark.parametrize("running", [True, False])
def test_a_whole_grid_stays_whole(new_study, running):
    grid = ("search=grid", "trials=null", "params.gamma={choice: [0.1, 0.2]}")
    controller, request = new_study(*grid), ("edit", "gamma={choice: [0.3, 0.2, 0.4]}")
    run_trials(controller, 3)
    if running:
        ask(controller, *request)
    else:
        ask_stopped(play(controller, noisy_score).folder, *request)
        controller = resumed(controller.record.folder)
    assert gammas(play(controller, noisy_score)) == [0.99, 0.1, 0.2, 0.3, 0.4]


def test_a_resumed_study_goes_on_as_the_running_one_with_the_same_rungs(new_study):
    earlier = play(new_study("trials=4"), noisy_score).folder
    keys = ("scheduler=asha", "params.learning_starts={int: [0, 100]}", f"warm_start={earlier}")
    running, stopped = new_study(*keys, "trials=8"), new_study(*keys, "trials=8")
    request = ("edit", "learning_starts={int: [0, 600]}", "gamma={uniform: [0.3, 0.5]}")
    for controller in (running, stopped):
        run_trials(controller, 3)
    stopped.stop("interrupted", "stopped")
    assert ask(running, *request).text == ask_stopped(stopped.record.folder, *request).text
    again = resumed(stopped.record.folder)
    assert again.plan.scheduler.rungs == running.plan.scheduler.rungs
    assert gist(play(again, noisy_score)) == gist(play(running, noisy_score))


@pytest.mark.parametrize("setting", [NARROW, "trials=30", "time_limit=2h"])
def test_an_edit_that_changes_nothing_says_so(new_study, setting):
    controller, key = new_study(), setting.partition("=")[0]
    assert ask(controller, "edit", setting).text == f"Changed {key}."
    assert ask(controller, "edit", setting).text.startswith("Nothing changed")


def test_run_resume_takes_the_file_as_it_was_or_as_it_was_edited(new_study, tmp_path):
    controller = new_study(NARROW)
    ask(controller, "edit", WIDE, "trials=30")
    for gamma in (NARROW, WIDE):
        assert edits(controller.record, load_study(str(tmp_path / "study.yaml"), [gamma])) == []


@pytest.mark.parametrize(
    ("setting", "why"),
    [
        ("params.gamma={uniform: [0, 2]}", "--set params.gamma={uniform: [0, 2]}: params.gamma:"),
        ("params.gamma={uniform: [1, 0]}", "the bounds are reversed"),
        ("params.gamma={unifrom: [0, 1]}", "Did you mean 'uniform'"),
        ("params.gama={uniform: [0, 1]}", "Did you mean 'gamma'"),
        ("params.tau=0.5", "is not searched, so it is the same in all trials"),
        ("params={tau: {uniform: [0.1, 1]}}", "would lose"),
        ("env.n_envs={int: [1, 4]}", "Only a key of params can join"),
        ("algorithm={choice: [dqn, sac]}", "Only a key of params can join"),
        ("params.learning_starts={int: [2000, 3000]}", "no draw can be trained"),
        ("params.buffer_size={int: [2000, 3000]}", "has no effect"),
        ("params.net_arch={choice: [[30000, 30000]]}", "GB of memory"),
        ("trials=1", "must be at least 2"),
        ("trials=null", "without an end"),
        ("time_limit=soon", "is not a duration"),
        ("steps=5", "Start a new study"),
        ("storage=elsewhere", "give it to resume"),
        ("trails=5", "Did you mean 'trials'"),
    ],
)
def test_one_bad_setting_refuses_the_whole_request(new_study, setting, why):
    controller = new_study()
    run_trials(controller, 2)
    journal = controller.record.folder / "journal.jsonl"
    before = journal.read_bytes()
    answer = ask(controller, "edit", "trials=50", setting)
    assert answer.refused and why in answer.text
    assert journal.read_bytes() == before
    assert controller.next_job().run == 2


@pytest.mark.parametrize(("limit", "trials"), [("trials=3", 3), ("step_budget=4000", 4)])
def test_a_running_study_keeps_to_a_new_limit(new_study, limit, trials):
    controller = new_study("scheduler=none")
    run_trials(controller, 2)
    ask(controller, "edit", limit)
    assert len(play(controller, noisy_score).trials) == trials


def test_a_finished_study_keeps_its_verdict_until_resume_grows_it(new_study):
    before = play(new_study("trials=3", "confirm={top: 1, seeds: 2}"), noisy_score)
    for trials in (9, 3):
        ask_stopped(before.folder, "edit", f"trials={trials}")
    assert resumed(before.folder) is None
    ask_stopped(before.folder, "edit", "trials=5")
    assert (waiting := read_record(before.folder)).confirmed == before.confirmed
    assert " resume " in verdict(waiting)[-1]
    after = play(resumed(before.folder), noisy_score)
    assert (len(after.trials), len(after.confirmations)) == (5, 2)
    assert resumed(before.folder) is None


@pytest.mark.parametrize("asked", [("edit", "trials=4"), ("enqueue", "gamma=0.4")])
def test_more_to_search_ends_a_running_confirmation_which_begins_anew(new_study, asked):
    controller = new_study("trials=3", "confirm={top: 1, seeds: 2}")
    run_trials(controller, 3)
    controller.on_started(run := controller.next_job().run)
    ask(controller, "edit", WIDE)  # which gives it no more to do
    assert controller.receive(run, report(200, 1.0))
    ask(controller, *asked)
    assert not controller.receive(run, report(400, 1.0))
    record = play(controller, noisy_score)
    assert (record.find(run).state, record.find(run).reason) == ("pruned", "the search went on")
    assert (len(record.trials), len(record.confirmed["seeds"])) == (4, 2)
    assert record.find(run).seeds[0] not in record.confirmed["seeds"]


def test_a_running_trial_outlives_the_deadline_that_a_longer_limit_replaced(new_study, clock):
    controller = new_study("time_limit=100s")
    controller.on_started((job := controller.next_job()).run)
    ask(controller, "edit", "time_limit=1000s")
    clock[0] = job.deadline
    controller.receive(0, report(300, 0.5) + saved(300) + ended("pruned", OUT_OF_TIME))
    again = controller.next_job()
    assert (again.run, again.checkpoints.names) == (0, ("state-300",))
    assert again.deadline > job.deadline + 800


def test_a_running_trial_saves_and_ends_at_a_shorter_limit(new_study, clock):
    controller = new_study()
    run_trials(controller, 1)
    controller.on_started(controller.next_job().run)
    ask(controller, "edit", "time_limit=100s")
    assert controller.poll() == {}
    clock[0] += 98
    assert controller.poll() == {1: Action.SUSPEND}
    controller.receive(1, [*report(100, 0.5), *saved(100), Suspended()])
    record = play(controller, noisy_score)
    assert (record.state, record.trials[1].reason) == ("finished", OUT_OF_TIME)
    ask_stopped(record.folder, "edit", "time_limit=1h")
    assert resumed(record.folder).next_job().checkpoints.names == ("state-100",)
