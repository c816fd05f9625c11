"""Confirmation on scripted scores whose truth is known."""

import json
import shutil

import numpy as np
import pytest
from scipy import stats

import synthetic
from paths import DATA
from scripted import Controller, play, report
from tuner.core.clock import Clock
from tuner.core.errors import InputError
from tuner.core.statistics import difference, summary
from tuner.engine.confirm.confirmation import Confirmation
from tuner.engine.confirm.request import read_request
from tuner.engine.stages import Stages
from tuner.report.text.summary import verdict
from tuner.results import files
from tuner.results.events import FORMAT
from tuner.results.journal import Journal
from tuner.results.reader import read_record
from tuner.results.recorder import Recorder
from tuner.study.schema.confirm import ConfirmConfig

ALL_COMPLETE = ("scheduler=none", "search=random", "trials=6")


def noise(config):
    return np.random.default_rng([config["seed"], int(config["params"]["gamma"] * 1e9)]).normal()


def noisy(truth, sd):
    return lambda config, _: truth(config["params"]["gamma"]) + sd * noise(config)


def peak(gamma):
    return -abs(gamma - 0.4)


def confirm_again(folder, score, **sizes):
    recorder, clock = Recorder.take(folder), Clock(0)
    recorder.reopen()
    confirmation = Confirmation(ConfirmConfig(**sizes), recorder, clock, 1, print)
    if sizes:
        confirmation.begin(10)
    return play(
        Controller(recorder, Stages(recorder, clock, print, None, confirmation), print),
        score,
        stops=(400, 1000),
    )


@pytest.mark.parametrize("skewed", [False, True])
def test_over_200_studies_the_figure_is_unbiased_and_the_pick_beats_the_raw_best(skewed):
    """Twenty trials and the default sizes, with noise as large as the differences between them."""
    widths, biases, gains = [], [], []
    for seed in range(200):
        random = np.random.default_rng(seed)
        truth = random.normal(size=20)

        def observe(trial, random=random, truth=truth):
            error = random.gumbel(-0.45, 0.78) if skewed else random.normal()  # mean 0, sd 1
            return truth[trial] - 1.5 * error

        record = synthetic.confirmed(observe)
        raw, found = record.best_trials()[0], record.confirmed
        student = stats.t.ppf(0.975, len(found["scores"]) - 1) * stats.sem(found["scores"])
        widths.append(np.ptp(found["interval"]) / (2 * student))
        biases.append((raw.score - truth[raw.id], found["mean"] - truth[found["trial"]]))
        gains.append(truth[found["trial"]] - truth[raw.id])
    assert np.median(widths) < 1.2
    assert np.mean(gains) > 0
    raw_bias, confirmed_bias = np.mean(biases, 0)
    assert abs(confirmed_bias) < 0.2 < 1.5 < raw_bias


def test_a_lucky_trial_loses_on_seeds_that_nothing_else_used(new_study, cli):
    controller = new_study(*ALL_COMPLETE, "seeds=2", "confirm={top: 3, seeds: 4}")
    lucky = controller.study.trial_seed(3)
    record = play(controller, lambda c, s: noisy(peak, 0.001)(c, s) + 5 * (c["seed"] == lucky))
    truly = max(record.trials, key=lambda trial: peak(trial.searched["gamma"]))
    assert record.best_trials()[0].id == 3 != truly.id == record.best().id

    status = cli("status", record.folder, "--json").json
    searched = {seed for trial in status["trials"] for seed in trial["seeds"]}
    choosing = {run.seeds[0] for run in record.confirmation_runs if run.origin == "choosing"}
    confirmed = status["best"]["confirmed"]
    assert len(status["trials"]) == 6
    assert len({*searched, *choosing, *confirmed["seeds"]}) == 12 + len(choosing) + 4
    assert (status["best"]["trial"], status["best"]["score"]) == (truly.id, truly.score)
    assert confirmed["mean"] == pytest.approx(peak(truly.searched["gamma"]), abs=0.003)
    assert confirmed["eval_return"]["mean"] == pytest.approx(2 * confirmed["mean"])
    assert confirmed["last_10_average_returns"]["interval"] == confirmed["interval"]

    exported = cli("export", record.folder, "--json").json
    assert exported["params"]["gamma"] == truly.searched["gamma"]
    evidence = exported["evidence"]
    assert (evidence["confirmed"], evidence["search_score"]) == (confirmed, truly.score)
    assert evidence["cost"]["search_steps"] == 12_000
    assert evidence["cost"]["confirmation_steps"] == 1000 * len(record.confirmation_runs)
    assert "torch" in evidence["versions"]
    best = cli("check", record.folder / "best.yaml", "--json").json["study"]
    assert best["params"]["gamma"] == truly.searched["gamma"]
    assert "again, for choosing" in cli("show", record.folder, "c0").out


def test_clear_losers_are_dropped_early(new_study):
    record = play(new_study(*ALL_COMPLETE, "confirm={top: 3, seeds: 6}"), noisy(peak, 1e-4))
    seeds = {one["trial"]: len(one["seeds"]) for one in record.confirmed["candidates"]}
    assert list(seeds.values()) == [2, 2, 2, 2]


def test_a_dropped_candidates_runs_are_stopped_and_all_stages_run_in_parallel(new_study):
    controller = new_study(
        *ALL_COMPLETE, "baseline=false", "confirm={top: 2, seeds: 3}", max_concurrent=6
    )
    for _ in range(2):
        wave = list(iter(controller.next_job, None))
        assert len(wave) == 6
        assert controller.wants_more
        for job in wave[: 6 if isinstance(wave[0].run, int) else 4]:
            score = noisy(peak, 1e-4)(job.config, 0)
            controller.receive(job.run, report(1000, score, last=True))
    assert not controller.receive(wave[5].run, report(200, 0.0))
    assert len(list(iter(controller.next_job, None))) == 3


def test_but_for_seeds_not_drawn_the_figures_match_scipys(monkeypatch):
    first, second = [3.0, 9.0, 4.0, 100.0, 5.0], [1.0, 2.5, 2.0]
    monkeypatch.setattr("tuner.core.statistics.MAX_UNSEEN_SHARE", 0)
    assert summary(first, (0, 100))["iqm"] == stats.trim_mean(first, 0.25) == 6
    expected = stats.ttest_1samp(first, 0).confidence_interval()
    assert summary(first, (0, 100))["interval"] == pytest.approx(list(expected))
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert difference(first, second, (0, 100))["interval"] == pytest.approx(list(expected))


@pytest.mark.parametrize(
    ("truth", "sd", "said"),
    [
        (peak, 0.001, "The winner is better than the baseline"),
        (lambda gamma: gamma, 0.001, "no better than the baseline"),
        (lambda gamma: 0.0, 0, "no better than the baseline"),
    ],
)
def test_the_verdict_beside_the_baseline(new_study, truth, sd, said):
    text = "\n".join(
        verdict(play(new_study(*ALL_COMPLETE, "confirm={seeds: 3}"), noisy(truth, sd)))
    )
    assert said in text
    for part in ("in the search", "interquartile mean", "greedy evaluation  "):
        assert part in text
    assert ("there is no interval" in text) == ("95% interval" not in text) == (sd == 0)


def test_a_small_lead_is_called_indistinguishable(new_study):
    def score(config, _):
        lead, plan = 0.1 * peak(config["params"]["gamma"]), controller.record.confirmation
        return lead + (
            (plan.choosing + plan.publishing).index(config["seed"]) % 3 - 1 if plan else 0
        )

    controller = new_study(*ALL_COMPLETE, "confirm={top: 3, seeds: 3}")
    text = "\n".join(verdict(play(controller, score)))
    assert "The winner is indistinguishable from the baseline" in text
    assert "was indistinguishable from trials" in text


@pytest.mark.parametrize(
    ("sets", "most"),
    [(["trials=20"], 0.52), (["trials=60"], 0.42), (["trials=20", "scheduler=none"], 0.36)],
)
def test_by_default_it_is_on_and_takes_a_third_or_half_of_a_small_study(new_study, sets, most):
    controller = new_study(*sets, "search=random", "confirm=null")
    cost = play(controller, noisy(peak, 0.3)).cost()
    assert (
        0.25
        < cost["confirmation_steps"] / (cost["confirmation_steps"] + cost["search_steps"])
        < most
    )


def test_the_model_gives_places_in_the_race_to_the_neighbours_of_good_trials(new_study):
    def candidates(confirm):
        def score(config, _):
            gamma = config["params"]["gamma"]
            return 9 if config["seed"] == lucky[0] else gamma + 0.9 * (config["seed"] in lucky)

        controller = new_study(
            "scheduler=none", "search=random", "trials=20", "baseline=false", confirm
        )
        lucky = [controller.study.trial_seed(number) for number in range(0, 20, 4)]
        record = play(controller, score, stops=(1000,))
        assert record.confirmation.candidates[0] == 0
        return min(record.trials[n].searched["gamma"] for n in record.confirmation.candidates[1:5])

    assert candidates("confirm=true") > candidates("confirm={top: 5}") + 0.1


def test_the_winner_alone(new_study):
    sizes = "confirm={top: 1, seeds: 2, baseline: false}"
    record = play(new_study(*ALL_COMPLETE, sizes), noisy(peak, 0.01))
    assert [(run.of, run.origin) for run in record.confirmation_runs] == [
        (record.best().id, "publishing")
    ] * 2


def test_a_candidate_that_diverges_cannot_win_and_failed_seeds_are_told(new_study):
    def score(config, _):
        plan = controller.record.confirmation
        if plan and config["params"] == controller.record.best_trials()[0].config["params"]:
            return "diverged"
        return (
            "failed"
            if plan and config["seed"] == plan.publishing[0]
            else peak(config["params"]["gamma"])
        )

    controller = new_study(*ALL_COMPLETE, "confirm={top: 2, seeds: 3}")
    record = play(controller, score)
    assert record.best() == record.best_trials()[1]
    assert "On 3 fresh seeds:" in "\n".join(verdict(record))
    assert record.confirmed["verdict"] != "better"
    assert "# The winner is unreliable: 1 of its 3" in (record.folder / files.BEST).read_text()


def test_a_later_confirmation_is_no_smaller_and_its_failure_is_told(new_study):
    folder = play(new_study(*ALL_COMPLETE, "confirm=true"), noisy(peak, 0.01)).folder
    first = confirm_again(folder, noisy(peak, 0.01), top=3, seeds=5)
    assert read_request(first, []).confirm == ConfirmConfig(top=3, seeds=5)
    second = confirm_again(folder, lambda *_: "failed", seeds=2)
    assert second.confirmed["scores"] == first.confirmed["scores"]
    assert "A later confirmation gave no score" in "".join(verdict(second))


@pytest.mark.parametrize("searcher", ["tpe", "grid"])
def test_a_study_with_nothing_to_search_gets_an_interval(new_study, searcher):
    sets = ("params.gamma=0.9", "confirm={seeds: 3}", f"search={searcher}")
    record = play(new_study(*sets), noisy(peak, 0.1))
    assert (len(record.trials), len(record.confirmation_runs), len(record.confirmed["seeds"])) == (
        1,
        3,
        3,
    )


def test_a_trial_that_overruns_is_stopped_to_leave_confirmation_its_time(new_study, clock):
    def wait(config, steps):
        slow = len(controller.record.trials) == 3 and not controller.record.confirmation
        clock[0] += steps / (4 if slow else 100)

    controller = new_study("scheduler=none", "time_limit=230s", "confirm=true")
    record = play(controller, noisy(peak, 0.3), wait)
    assert "but for what confirmation needs" in record.trials[2].reason
    assert record.confirmed


@pytest.mark.parametrize("sizes", ["true", "{top: 2, seeds: 3}"])
def test_a_time_limit_reserves_room_for_it(new_study, clock, sizes):
    def wait(config, steps):
        clock[0] += steps / 100

    controller = new_study("trials=1000", "search=random", "time_limit=300s", f"confirm={sizes}")
    record = play(controller, noisy(peak, 0.3), wait)
    assert (record.state, {run.state for run in record.confirmation_runs}) == (
        "finished",
        {"completed"},
    )
    assert (285 if sizes == "true" else 240) <= record.seconds + 9 <= 300
    assert len(record.confirmed["seeds"]) >= 3
    assert len(record.confirmed["candidates"]) >= 2


def test_where_there_is_no_time_for_it_the_search_takes_all_and_says_so(new_study, clock):
    def wait(config, steps):
        clock[0] += steps / 10

    controller = new_study("scheduler=none", "time_limit=305s", "confirm=true")
    record = play(controller, noisy(peak, 0.3), wait)
    assert ([trial.state for trial in record.trials], record.confirmed) == (["completed"] * 3, None)
    assert "no room to retrain" in controller.notices[-1]


def test_a_stopped_confirmation_goes_on_to_the_same_end(new_study):
    def interrupted(config, steps):
        if len(controller.record.confirmation_runs) == 5:
            controller.stop("interrupted", "stopped")
            raise KeyboardInterrupt
        return score(config, steps)

    score, sets = noisy(peak, 0.3), (*ALL_COMPLETE, "confirm={top: 2, seeds: 3}")
    whole, controller = play(new_study(*sets), score), new_study(*sets)
    with pytest.raises(KeyboardInterrupt):
        play(controller, interrupted)
    folder = controller.record.folder
    assert " resume " in verdict(read_record(folder))[-1]
    with (folder / "journal.jsonl").open("a") as journal:
        journal.write('{"event": "rep')
    record = confirm_again(folder, score)
    assert (record.state, record.confirmed) == ("finished", whole.confirmed)
    assert len(record.confirmation_runs) == len(whole.confirmation_runs)


def test_a_folder_of_format_1_can_be_confirmed_and_again_on_other_seeds(tmp_path, clock):
    folder = shutil.copytree(DATA / "format_1", tmp_path / "old")
    journal, before = (folder / "journal.jsonl").read_text(), read_record(folder)
    clock[0] = before.updated + 1e6
    score = lambda config, _: config["params"]["learning_rate"]  # noqa: E731
    first, second = (confirm_again(folder, score, seeds=2) for _ in range(2))
    assert (before.best().id, first.best().id) == (0, 1)
    assert not set(first.confirmed["seeds"]) & set(second.confirmed["seeds"])
    assert (second.trials, second.seconds) == (before.trials, pytest.approx(before.seconds))
    assert (folder / "journal.jsonl").read_text().startswith(journal)
    assert (folder / files.BEST).read_text().startswith("# Trial 1 ")
    assert (
        json.loads((folder / "journal.jsonl").read_text()[len(journal) :].split("\n")[0])["format"]
        == FORMAT
    )


def test_confirm_refuses_what_it_cannot_do(new_study, cli):
    controller = new_study()
    folder = controller.record.folder
    assert "still running" in cli("confirm", folder).err
    with pytest.raises(InputError, match="still running"):
        Journal(folder, new=False)
    play(controller, noisy(peak, 0))
    for arguments, said in [
        (["--set", "steps=5"], "cannot be changed"),
        (["--set", "confirm.seeds=1"], "at least 2"),
        (["--set", "confirm.tops=1"], "Did you mean 'top'"),
    ]:
        outcome = cli("confirm", folder, *arguments)
        assert (outcome.status, said in outcome.err) == (2, True), outcome.err
    assert cli("confirm", play(new_study(), lambda *_: None).folder).status == 1
