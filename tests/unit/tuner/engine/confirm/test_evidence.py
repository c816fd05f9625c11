"""No pruning, interval, verdict or warning without the evidence for it."""

import json
import shutil

import numpy as np
import pytest

import scripted
import synthetic
from paths import DATA
from scripted import play, report
from tuner.report.text.summary import verdict
from tuner.results.reader import read_record

SMALL = ("scheduler=none", "search=random", "trials=4", "confirm={top: 1, seeds: 3}")
PRUNERS = ["{name: asha", "{name: asha, pause: true", "{name: median"]


@pytest.mark.parametrize("noise", synthetic.NOISES)
def test_over_200_studies_intervals_cover_and_equals_are_not_called_better(noise):
    found = [record.confirmed for _, record in synthetic.studies(noise, lambda _: [400] * 20)]
    assert np.mean([one["interval"][0] <= 400 <= one["interval"][1] for one in found]) >= 0.9
    assert np.mean([one["verdict"] == "better" for one in found]) <= 0.05


def test_a_winner_that_sometimes_collapses_is_not_better_than_a_steady_equal():
    verdicts = []
    for seed in range(200):
        random = np.random.default_rng(seed)

        def observe(trial, random=random):
            noise = "one in five" if trial else "normal"
            return synthetic.NOISES[noise](random, 400)

        verdicts.append(synthetic.confirmed(observe, trials=6, untrained=10).confirmed["verdict"])
    assert verdicts.count("better") <= 10


@pytest.mark.parametrize(("noise", "power"), [("normal", 0.95), ("one in ten", 0.6)])
def test_a_clearly_better_winner_is_called_better(noise, power):
    found = synthetic.studies(noise, lambda _: [150] + [400] * 11, count=50, untrained=10)
    assert np.mean([record.confirmed["verdict"] == "better" for _, record in found]) >= power


@pytest.mark.parametrize("untrained", [None, 20])
@pytest.mark.parametrize(("baseline", "said"), [(499, "indistinguishable"), (100, "better")])
def test_seeds_at_a_ceiling_prove_no_small_lead(untrained, baseline, said):
    found = synthetic.confirmed(lambda trial: 500 if trial else baseline, untrained=untrained)
    low, high = found.confirmed["interval"]
    assert 370 < low < 400 < 500 <= high
    assert found.confirmed["verdict"] == said


def test_the_baseline_runs_on_the_publishing_seeds_and_only_those_count(new_study):
    def score(config, _):
        plan = controller.record.confirmation
        published = plan and config["seed"] in plan.publishing
        return 1 - (config["params"]["gamma"] == 0.99 and not published)

    controller = new_study(*SMALL)
    found = play(controller, score).confirmed
    assert found["baseline"]["seeds"] == found["seeds"]
    assert (found["difference"]["mean"], found["verdict"]) == (0, "no better")


@pytest.mark.parametrize("end", ["diverged", "failed", None])
def test_a_seed_that_came_to_nothing_counts_as_an_untrained_one(new_study, end):
    def score(config, steps):
        plan = controller.record.confirmation
        if plan and config["seed"] == plan.publishing[1] and steps == 1000:
            return end
        return 20 if steps == 200 else 500

    controller = new_study(*SMALL, "baseline=false")
    record = play(controller, score)
    found = record.confirmed
    assert (found["scores"], found["mean"]) == ([500, 20, 500], 340)
    assert (found["seeds"], len(record.confirmation_runs)) == (record.confirmation.publishing, 3)
    assert found["failed_seeds"] == found["seeds"][1:2]
    assert found["eval_return"]["mean"] == pytest.approx(2020 / 3)
    assert "Each counts as 20" in found["caveats"][0]


def test_where_nothing_ever_scored_there_is_a_figure_but_no_interval(new_study, cli):
    folder = play(new_study(*SMALL), lambda *_: 0.0).folder
    found = cli("export", folder, "--json").json["evidence"]["confirmed"]
    assert (found["mean"], found["interval"]) == (0, None)
    assert cli("report", folder).status == cli("report", folder, "--format", "md").status == 0


def test_what_was_found_in_the_environment_is_among_the_caveats(new_study):
    controller = new_study(*SMALL)
    controller.record.caveats = ["It ignores its seed."]
    assert play(controller, lambda *_: 1.0).confirmed["caveats"][0] == "It ignores its seed."


def test_episodes_that_evaluation_cut_are_among_the_caveats(new_study, monkeypatch):
    def cut(*arguments):
        message = report(*arguments)
        message[0].metrics["eval_cut_episodes"] = 2.0
        return message

    monkeypatch.setattr(scripted, "report", cut)
    assert "cut 6 episodes short" in play(new_study(*SMALL), lambda *_: 1.0).confirmed["caveats"][0]


def test_an_old_confirmation_keeps_its_verdict_and_a_half_done_one_finishes(tmp_path):
    folder = shutil.copytree(DATA / "format_2", tmp_path / "old")
    assert "no better than the baseline: a difference of -0.3333" in "".join(
        verdict(read_record(folder))
    )
    lines = (folder / "journal.jsonl").read_text().splitlines(keepends=True)
    cut = max(i for i, line in enumerate(lines) if json.loads(line)["event"] == "retrial")
    (folder / "journal.jsonl").write_text("".join(lines[: cut + 1]))
    record = play(scripted.resumed(folder), lambda *_: 9.0, stops=(400, 1000))
    assert record.state == "finished"
    assert record.confirmed["baseline"]["seeds"] == record.confirmation.publishing


@pytest.mark.parametrize("scheduler", PRUNERS)
@pytest.mark.parametrize("early", [None, -21.0])
def test_no_trial_is_pruned_while_nothing_tells_them_apart(new_study, scheduler, early):
    controller = new_study(
        f"scheduler={scheduler}, grace_steps: 200}}", "trials=7", "search=random"
    )
    record = play(controller, lambda _, steps: 1.0 if steps == 1000 else early)
    assert {trial.state for trial in record.trials} == {"completed"}


@pytest.mark.parametrize("scheduler", PRUNERS)
def test_a_trial_in_its_first_episode_is_not_taken_for_the_worst(new_study, scheduler):
    controller = new_study(f"scheduler={scheduler}, grace_steps: 200}}", "search=random")
    keys = [controller.next_job().run for _ in range(6)]
    scores = (5.0, 4.0, 3.0, 2.0, None, 1.0)
    going = [controller.receive(k, report(200, s)) for k, s in zip(keys, scores, strict=True)]
    assert going[-2:] == [True, False]


def test_noise_alone_seldom_gives_a_warning(new_study):
    keys = ("tau", "exploration_fraction", "exploration_final_eps", "gamma")
    sets = [f"params.{key}={{uniform: [0.2, 0.6]}}" for key in keys]
    random, warned = np.random.default_rng(0), 0
    for seed in range(5):
        controller = new_study(*sets, "trials=8", "search=random", "baseline=false", f"seed={seed}")
        warned += len(play(controller, lambda *_: random.normal()).warnings)
    assert warned <= 1
