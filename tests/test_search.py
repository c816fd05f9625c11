"""Whole searches on scripted scores, with neither Ray nor training."""

import io
import time

import numpy as np
import pytest
from rich.console import Console

from tuner.conductor import Conductor
from tuner.report.progress import Progress
from tuner.report.summary import verdict
from tuner.results.record import read_record
from tuner.results.recorder import Recorder
from tuner.study.load import load_study
from tuner.study.plan import plan_search

STUDY = """
algorithm: dqn
env: CartPole-v1
steps: 1000
trials: 12
scheduler: {name: asha, grace_steps: 200}
params:
  gamma: {uniform: [0, 1]}
  learning_starts: 0
"""


@pytest.fixture
def conduct(write, tmp_path):
    def conduct(*overrides, text=STUDY):
        study = load_study(str(write(text)), overrides)
        folder = tmp_path / f"out-{len(list(tmp_path.iterdir()))}"
        folder.mkdir()
        recorder = Recorder(folder, study.resolved(), [])
        return Conductor(study, plan_search(study), recorder, print, time.time())

    return conduct


def report(steps, score, last=False):
    message = {"steps": steps, "seconds": 1.0, "metrics": {"score": score}, "compiled": False}
    end = {"end": {"state": "completed", "reason": "done"}, "weights": b"w"} if last else {}
    return {"report": message, "episodes": [[]]} | end


def search(conductor, score):
    while conductor.wants_more and (config := conductor.next_trial()):
        for steps in (200, 600, 1000):
            message = report(steps, score(config["training"]["params"]), steps == 1000)
            if not conductor.receive(config["trial"], message):
                break
    conductor.finish()
    return read_record(conductor.record.folder)


@pytest.mark.parametrize("scheduler", ["asha", "none"])
def test_tpe_closes_in_on_the_optimum_and_random_search_does_not(conduct, scheduler):
    def distance(params):
        return abs(params["gamma"] - 0.2) + 0.5 * (params["n_steps"] != 3)

    def late_distance(searcher):
        sets = ["trials=30", f"search={searcher}", f"scheduler={scheduler}"]
        sets.append("params.n_steps={choice: [1, 3, {int: [5, 9]}]}")
        studies = [search(conduct(*sets, f"seed={s}"), lambda p: -distance(p)) for s in range(4)]
        trials = [trial for study in studies for trial in study.trials[10:]]
        assert {t.origin for t in trials} == {"modelled" if searcher == "tpe" else "random"}
        return np.median([distance(trial.config["params"]) for trial in trials])

    assert late_distance("tpe") < 0.6 * late_distance("random")


def test_the_baseline_runs_first_on_defaults_and_is_never_pruned(conduct):
    conductor = conduct(
        "params.gamma={uniform: [0, 0.5]}", "params.tau={uniform: [0.1, 0.2]}", "baseline.tau=0.7"
    )
    baseline, other = conductor.next_trial(), conductor.next_trial()
    params = baseline["training"]["params"]
    assert (params["gamma"], params["tau"], params["learning_starts"]) == (0.99, 0.7, 0)
    assert conductor.receive(other["trial"], report(200, 5.0))
    assert conductor.receive(baseline["trial"], report(200, 1.0))
    assert not conductor.receive(conductor.next_trial()["trial"], report(200, 2.0))


def test_fixed_values_stay_in_the_baseline_and_it_can_be_left_out(conduct):
    fixed = conduct("baseline.learning_starts=9").next_trial()
    assert fixed["training"]["params"]["learning_starts"] == 0
    assert search(conduct("baseline=false"), lambda _: 0.0).trials[0].origin == "random"


def test_a_trial_is_not_judged_before_its_own_learning_starts(conduct):
    conductor = conduct("params.learning_starts={choice: [0, 300]}", "search=random")
    trials = search(conductor, lambda params: -params["learning_starts"]).trials
    late = [t for t in trials if t.config["params"]["learning_starts"] == 300]
    assert {(trial.state, trial.steps) for trial in late} == {("pruned", 600)}


def test_a_study_repeats_from_its_seed_and_trials_have_their_own(conduct):
    first, again, other = (
        [
            (t.searched, t.seeds)
            for t in search(conduct(f"seed={seed}"), lambda p: p["gamma"]).trials
        ]
        for seed in (5, 5, 6)
    )
    assert first == again != other
    assert len({seeds[0] for _, seeds in first}) == 12
    assert first[0][1] == [5]


def test_no_configuration_repeats(conduct):
    record = search(conduct("params.gamma={choice: [0.5, 0.9, 0.99]}"), lambda _: 1.0)
    assert sorted(trial.searched["gamma"] for trial in record.trials) == [0.5, 0.9, 0.99]
    assert record.state == "finished"


def test_illegal_draws_of_a_normal_are_drawn_again(conduct):
    record = search(conduct("params.gamma={normal: [0.99, 0.1]}"), lambda _: 1.0)
    assert len(record.trials) == 12
    assert max(trial.searched["gamma"] for trial in record.trials) <= 1


def test_only_the_leaders_keep_their_weights(conduct):
    record = search(conduct("scheduler=none"), lambda params: params["gamma"])
    best = sorted(record.trials, key=lambda trial: trial.searched["gamma"])[-5:]
    kept = {int(path.parent.name) for path in record.folder.glob("trials/*/weights.safetensors")}
    assert kept == {trial.id for trial in best}


def test_who_can_win(conduct):
    conductor = conduct("scheduler=none")
    record = conductor.record
    for _ in range(5):
        conductor.next_trial()
    conductor.receive(0, report(1000, None, last=True))
    assert record.best() is None
    for trial, state, score in ((1, "failed", 9.0), (2, "diverged", 9.0), (3, "pruned", 5.0)):
        conductor.receive(trial, report(200, score) | {"end": {"state": state, "reason": ""}})
    assert record.best().id == 3
    assert "provisional" in "".join(verdict(record))
    conductor.receive(4, report(1000, -3.0, last=True))
    assert record.best().id == 4
    assert "provisional" not in "".join(verdict(record))


def test_a_study_without_a_score_has_failed(conduct):
    record = search(conduct(), lambda _: None)
    assert record.state == "failed"
    assert not (record.folder / "best.yaml").exists()


def test_reaching_the_time_limit_is_finishing(conduct, monkeypatch):
    conductor = conduct("time_limit=1h30m")
    config = conductor.next_trial()
    conductor.receive(0, report(200, 1.0))
    assert config["deadline"] == pytest.approx(time.time() + 5400, abs=60)
    monkeypatch.setattr(time, "time", lambda: config["deadline"] + 10)
    assert conductor.overdue
    record = search(conductor, pytest.fail)
    assert (record.state, [trial.state for trial in record.trials]) == ("finished", ["pruned"])
    assert "Provisional" in (record.folder / "best.yaml").read_text()


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_a_table_on_a_terminal_and_lines_elsewhere(conduct, monkeypatch, terminal):
    conductor, screen, clock = conduct("scheduler=none", "trials=4"), io.StringIO(), [1000.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    console = Console(file=screen, force_terminal=terminal, width=100, _environ={"TERM": "xterm"})
    with Progress(
        console, conductor.record, conductor.steps_left, conductor.seconds_allowed
    ) as view:
        conductor.receive(conductor.next_trial()["trial"], report(1000, 12.5, last=True))
        clock[0] += 60
        view.refresh()
    text = screen.getvalue()
    assert "25%, 1m00s so far, about 3m00s left" in text
    assert "12.5" in text
    assert ("\x1b[" in text) == terminal
    assert ("trial 0 completed" in text) != terminal
