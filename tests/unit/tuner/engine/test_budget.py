"""Searches that a step budget or a time limit ends."""

import pytest

from scripted import STUDY, gist, noisy_score, play, report, resumed
from tuner.core.clock import Clock
from tuner.core.errors import InputError
from tuner.engine import resuming

OPEN_ENDED = ("trials=null", "confirm=true")


@pytest.mark.parametrize(
    "sets",
    [
        [],
        ["seeds=3"],
        ["scheduler.pause=true"],
        ["confirm={top: 3, seeds: 3}"],
        ["confirm={top: 5, seeds: 10}"],
        ["confirm=false"],
    ],
)
def test_a_step_budget_is_spent_to_within_one_run(new_study, sets):
    record = play(new_study(*OPEN_ENDED, "step_budget=2.4e4", *sets), noisy_score)
    choosing = sum(run.steps for run in record.confirmation_runs if run.origin == "choosing")
    spent = choosing + sum(trial.steps * len(trial.seeds) for trial in record.trials)
    ends_early = "seeds: 10" in str(sets)  # a race that is decided needs no more of its seeds
    assert (12_000 if ends_early else 18_000) < spent <= 25_000
    assert (record.state, record.reason) == ("finished", None)
    assert bool(choosing) == bool(record.confirmed) == (sets != ["confirm=false"])
    assert any(trial.state == "completed" for trial in record.trials)


def test_parallel_workers_start_no_more_than_the_budget_holds(new_study):
    controller = new_study("trials=null", "step_budget=4500", max_concurrent=16)
    assert len(list(iter(controller.next_job, None))) == 5
    controller.receive(0, report(200, 9.0))
    for number in (1, 2):
        assert not controller.receive(number, report(200, -number))
    assert len(list(iter(controller.next_job, None))) == 2


def test_a_small_budget_goes_to_the_search_and_still_gets_a_score_from_fresh_seeds(new_study):
    record = play(new_study(*OPEN_ENDED, "step_budget=8000"), noisy_score)
    assert {run.origin for run in record.confirmation_runs} == {"publishing"}
    assert record.full_trials >= 8


def test_trials_ends_a_search_before_its_budget_and_is_20_without_one(new_study):
    assert len(play(new_study("step_budget=1e9"), noisy_score).trials) == 12
    assert new_study("trials=null").study.trials == 20


def test_a_larger_budget_continues_a_finished_search_and_the_same_one_does_not(new_study):
    first = play(new_study(*OPEN_ENDED, "step_budget=6000"), noisy_score)
    assert resumed(first.folder, "step_budget=6000") is None
    with pytest.raises(InputError, match="without an end"):
        resumed(first.folder, "step_budget=null")


def test_a_larger_budget_that_holds_no_trial_is_refused_and_the_one_named_is_enough(new_study):
    first = play(new_study(*OPEN_ENDED, "step_budget=20000"), noisy_score)
    with pytest.raises(InputError, match="Raise it to") as refusal:
        resuming.with_implied_changes(first, {"step_budget": 22000})
    enough = str(refusal.value).split()[-3].replace(",", "")
    assert len(play(resumed(first.folder, f"step_budget={enough}"), noisy_score).trials) > len(
        first.trials
    )


def test_a_budget_that_is_not_reached_leaves_the_race_as_it_is(new_study):
    sets = ("confirm=true", "scheduler=none", "search=random")
    plans = [
        play(new_study(*sets, *more), noisy_score).confirmation
        for more in ([], ["step_budget=1e9"])
    ]
    assert plans[0].places == plans[1].places == [3]


def test_trials_that_diverge_at_once_use_up_the_budget_too(new_study):
    record = play(new_study("trials=null", "step_budget=1000"), lambda *_: "diverged")
    assert (len(record.trials), record.state) == (20, "failed")


def test_resume_names_the_limit_that_ended_the_search(new_study, cli):
    folder = play(new_study("trials=null", "step_budget=2000"), noisy_score).folder
    outcome = cli("resume", folder, "--local")
    assert "raise --set step_budget=N" in outcome.out + outcome.err


def test_resuming_with_a_larger_budget_keeps_the_trials(new_study):
    first = play(new_study(*OPEN_ENDED, "step_budget=6000"), noisy_score)
    second = play(resumed(first.folder, "step_budget=12000"), noisy_score)
    assert gist(second)[1][: len(first.trials)] == gist(first)[1][: len(first.trials)]
    assert 12_000 <= second.budgeted_steps <= 13_000
    assert second.confirmed["seeds"] != first.confirmed["seeds"]


def test_check_describes_a_budget_and_refuses_one_below_a_trial(cli, write):
    path = write(STUDY.replace("trials: 12", "step_budget: 3e6"))
    assert "As many trials as fit in 3,000,000 steps" in cli("check", path).out
    outcome = cli("check", path, "--set", "step_budget=1500", "--set", "seeds=2")
    assert (outcome.status, "less than one trial, which takes 2,000" in outcome.err) == (2, True)


@pytest.mark.parametrize("limit", [400, 617])
def test_a_time_limit_is_used_and_kept(new_study, clock, limit):
    def wait(config, steps):
        clock[0] += (5 + 6 * config["params"]["gamma"]) * steps / 1000

    record = play(new_study(*OPEN_ENDED, f"time_limit={limit}s"), noisy_score, wait)
    assert 0.95 * limit <= record.seconds <= limit
    assert len(record.trials) > 20
    assert {run.state for run in record.confirmation_runs} == {"completed"}
    assert len(set(record.confirmed["seeds"])) > len(record.confirmation.publishing)
    assert record.confirmed_sizes()["seeds"] == min(len(record.confirmed["seeds"]), 10)


@pytest.mark.parametrize(("limit", "deadline"), [(20, 18), (90, 85), (200, 194), (3600, 3590)])
def test_training_ends_early_enough_for_the_executor_to_stop(limit, deadline):
    assert Clock(0, limit, seconds_to_stop=5).deadline == pytest.approx(deadline)
