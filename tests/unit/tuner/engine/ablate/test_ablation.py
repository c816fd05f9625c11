"""`ablate`, on scripted scores."""

import numpy as np
import pytest

from scripted import play, report, resumed, saved
from steered import ask, ask_stopped, prompt  # noqa: F401
from trainables.common.messages import Suspended
from tuner.engine.ablate.changes import changes_of
from tuner.engine.ablate.controller import AblationController, planned
from tuner.executors.base import Action
from tuner.report.analysis.outcome import Outcome
from tuner.report.documents import status_document
from tuner.report.page.render import page
from tuner.report.text.ablation import ablation_lines
from tuner.results.export import export_yaml
from tuner.results.reader import read_record
from tuner.results.recorder import Recorder
from tuner.study.reload import reload_study

FIVE = ("gamma", "tau", "exploration_fraction", "exploration_final_eps", "max_grad_norm")
FIVE_KEYS = [f"params.{key}={{uniform: [0.1, 0.9]}}" for key in FIVE]
HUNCH = [f"{key}=0.5" for key in FIVE]
ALGORITHMS = """
algorithm: {choice: [sac, {name: td3, params: {policy_delay: {int: [1, 3]}}}]}
env: Pendulum-v1
steps: 1000
trials: 2
confirm: false
baseline: {algorithm: sac, gamma: 0.8}
require: [gamma > learning_rate]
params:
  gamma: {uniform: [0.1, 1]}
  tau: {same_as: gamma, times: 0.5}
  learning_rate: {uniform: [0.01, 0.9]}
"""


class Ablation(AblationController):
    def receive(self, run, messages):
        return self.on_messages(run, messages) is Action.CONTINUE


def ablation(folder, seeds=5):
    recorder = Recorder.take(folder)
    record = recorder.record
    changes = changes_of(record, reload_study(record, {})[0], record.best())
    recorder.write(planned(record, record.best(), [change for change, _ in changes], seeds))
    return Ablation(recorder, print)


def two_matter(config, _steps):
    """Each key changes the noise, as it would in training."""
    params = config["params"]
    entropy = [config["seed"], *(round(params[key] * 1e6) for key in FIVE)]
    noise = np.random.default_rng(entropy).normal()
    return -2 * abs(params["gamma"] - 0.5) - abs(params["tau"] - 0.5) + 0.05 * noise


def searched(new_study, *overrides, score=two_matter):
    controller = new_study(*FIVE_KEYS, "trials=2", "scheduler=none", *overrides)
    ask(controller, "enqueue", *HUNCH)
    return play(controller, score, stops=[1000])


@pytest.mark.parametrize("mode", ["max", "min"])
def test_it_names_the_two_keys_of_five_that_matter(new_study, mode):
    def score(config, steps):
        return two_matter(config, steps) * (1 if mode == "max" else -1)

    objective = f"objective={{metric: last_10_average_returns, mode: {mode}}}"
    folder = searched(new_study, objective, score=score).folder
    record = play(ablation(folder), score, stops=[1000])
    found = record.ablation
    assert found["earn"] == ["gamma", "tau"]
    assert [change["verdict"] for change in found["changes"][2:]] == ["unclear"] * 3
    low, high = found["changes"][0]["difference"]["interval"]
    assert low < 0.98 * (1 if mode == "max" else -1) < high
    assert not {*found["seeds"]} & {seed for trial in record.trials for seed in trial.seeds}
    assert "The lead is earned by gamma, tau." in " ".join(ablation_lines(record))
    assert "The lead is earned by gamma, tau." in page([Outcome(record, "study")])


def test_a_stopped_or_killed_ablation_goes_on_and_leaves_the_study_as_it_was(new_study, clock):
    def seen(record):
        return status_document(record) | {"ablation": None}, export_yaml(
            record, record.best(), None
        )

    before = searched(new_study, "confirm={top: 1, seeds: 2}", "step_budget=9000")
    folder, exported = before.folder, (before.folder / "best.yaml").read_bytes()
    for is_killed in (False, True):
        clock[0] += 100
        controller = ablation(folder, 2)
        controller.on_started((job := controller.next_job()).run)
        assert (job.run, job.checkpoints.names) == ("a0", ("state-100",) * is_killed)
        clock[0] += 100
        controller.receive("a0", [*report(100 + is_killed, 0.0), *saved(100)])
        if is_killed:
            controller._recorder.close()
        else:
            controller.receive("a0", [Suspended()])
            controller.finish()
        stopped = read_record(folder)
        assert (stopped.find("a0").state, stopped.ablation) == ("paused", None)
        assert seen(stopped) == seen(before) and resumed(folder) is None
    two = play(ablation(folder, 2), two_matter, stops=[1000])
    three = play(ablation(folder, 3), two_matter, stops=[1000])
    assert (len(two.ablations.runs), len(three.ablations.runs)) == (12, 18)
    assert three.ablation["scores"][:2] == two.ablation["scores"]
    assert (seen(three), three.budgeted_steps) == (seen(before), before.budgeted_steps)
    assert (folder / "best.yaml").read_bytes() == exported
    assert not list(folder.glob("ablation/*/weights*"))


def test_a_run_that_diverges_counts_as_the_worst_score_and_an_idle_key_has_no_effect(new_study):
    def score(config, _steps):
        params = config["params"]
        if params["tau"] == 1 and params["gamma"] == 0.5:
            return "diverged"
        return 5.0 * (params["gamma"] == 0.5) + 1

    found = play(ablation(searched(new_study, score=score).folder, 3), score).ablation
    changes = {change["key"]: change for change in found["changes"]}
    assert (changes["tau"]["scores"], changes["tau"]["failed_seeds"]) == ([1.0] * 3, found["seeds"])
    assert (changes["tau"]["verdict"], changes["max_grad_norm"]["verdict"]) == (
        "earns",
        "no effect",
    )


def test_ties_follow_and_an_algorithm_goes_back_with_its_own_keys(new_study):
    controller = new_study("baseline.learning_rate=0.6", text=ALGORITHMS)
    ask(controller, "enqueue", "algorithm=td3", "gamma=0.4", "learning_rate=0.1", "policy_delay=3")
    record = play(controller, lambda config, _: float(config["algorithm"] == "td3"))
    changes = {one["key"]: one for one, _ in changes_of(record, controller.study, record.best())}
    assert changes.keys() == {"algorithm", "gamma", "learning_rate"}
    sac, gamma = changes["algorithm"]["config"], changes["gamma"]["config"]["params"]
    assert (sac["algorithm"], sac["params"]["gamma"]) == ("sac", 0.4)
    assert (gamma["gamma"], gamma["tau"], gamma["policy_delay"]) == (0.8, 0.4, 3)
    assert "require" in changes["learning_rate"]["problem"]


def test_it_leaves_an_enqueued_trial_to_resume_and_belongs_to_one_winner(new_study):
    folder = searched(new_study).folder
    ask_stopped(folder, "enqueue", "gamma=0.45")
    record = play(ablation(folder, 2), two_matter, stops=[1000])
    assert record.ablation and record.trials[2].steps == 0
    assert play(resumed(folder), lambda *_: 9.0).ablation is None


def test_a_lost_line_costs_its_runs_and_not_the_study(new_study):
    folder = searched(new_study).folder
    whole = play(ablation(folder, 2), two_matter, stops=[1000])
    lines = (journal := folder / "journal.jsonl").read_bytes().splitlines(keepends=True)
    for lost in (b'"event": "ablating"', b'"trial": "a3", "steps"'):
        journal.write_bytes(b"".join(line for line in lines if lost not in line))
        record = read_record(folder)
        assert (record.state, record.in_doubt, record.ablation) == ("finished", [], whole.ablation)
    assert play(ablation(folder, 2), two_matter, stops=[1000]).ablation == whole.ablation


def test_a_change_that_keeps_a_constraint_earns_its_place_whatever_the_score(new_study):
    def score(config, _steps):
        return 1.0 + 5 * (config["params"]["tau"] == 1) + (config["params"]["gamma"] == 0.5)

    folder = searched(new_study, "constraints={eval_return: {max: 5}}", score=score).folder
    record = play(ablation(folder, 2), score, stops=[1000])
    assert record.ablation["earn"] == ["gamma", "tau"]
    assert "With tau put back, it breaks eval_return" in " ".join(ablation_lines(record))
