"""`require`, from the study file to the trials of every searcher."""

from itertools import repeat

import pytest

from scripted import resumed, search
from tuner.core.errors import InputError
from tuner.engine.steering.enqueued import enqueued_trial
from tuner.study.load import load_study

STUDY = """
algorithm: dqn
env: CartPole-v1
steps: 1000
trials: 12
confirm: false
scheduler: none
params:
  gamma: {uniform: [0, 1], step: 0.01}
  tau: {uniform: [0.1, 1], step: 0.1}
  learning_starts: 0
  target_update_interval: 10
"""
WINDOWS = "env={id: 'flawed:Averages', kwargs: {fast: {int: [2, 60]}}}"


@pytest.fixture
def load(write):
    return lambda *sets: load_study(str(write(STUDY)), sets)


@pytest.mark.parametrize("searcher", ["tpe", "optuna", "random", "grid"])
def test_no_trial_breaks_a_comparison_and_none_is_lost(new_study, searcher):
    sets = (f"search={searcher}", "require=[0.7 < tau < gamma]")
    record = search(new_study(*sets, text=STUDY), lambda params: params["tau"] - params["gamma"])
    params = [trial.config["params"] for trial in record.trials]
    assert len(params) == 12
    assert all(0.7 < one["tau"] < one["gamma"] for one in params)
    record = search(resumed(record.folder, "trials=13"), lambda _: 0.0)
    assert 0.7 < record.trials[12].searched["tau"] < record.trials[12].searched["gamma"]


def test_many_comparisons_are_satisfied_together(load):
    keys = ("gamma", "tau", "exploration_fraction", "max_grad_norm", "learning_rate", "adam_eps")
    sets = [f"params.{key}={{uniform: [0.001, 1]}}" for key in keys]
    study = load(*sets, f"require=[{', '.join(f'{key} > 0.95' for key in keys)}]")
    drawn = [probed.config.params for probed in study.template.sample(5, 0)]
    assert len(drawn) == 5
    assert min(getattr(params, key) for params in drawn for key in keys) > 0.95


def test_a_grid_counts_only_the_points_that_are_allowed(load):
    sets = ("search=grid", "trials=null", "baseline=false", "params.gamma={choice: [0.25, 0.45]}")
    assert load(*sets, "require=tau<gamma").trials == 2 + 4


def test_a_baseline_keeps_the_defaults_that_it_can(new_study):
    controller = new_study("require=[tau <= 0.3]", text=STUDY)
    params = controller.study.baseline.config.params
    assert (params.gamma, params.tau <= 0.3) == (0.99, True)
    assert any("tau <= 0.3 does not hold, as params.tau is 1" in w for w in controller.warnings)


def test_an_argument_that_the_study_leaves_out_has_its_constructors_default(load):
    study = load(WINDOWS, "require=[env.kwargs.fast < env.kwargs.slow]")
    drawn = [*study.extremes, *study.template.sample(12, 0)]
    assert max(probed.config.env.kwargs.get("fast", 0) for probed in drawn) < 40


def test_a_key_of_one_algorithm_leaves_the_others_alone(load):
    options = "{choice: [td3, {name: sac, params: {ent_coef: {uniform: [0.1, 1]}}}]}"
    sets = (f"algorithm={options}", "env=Pendulum-v1", "params={}", "require=ent_coef < 0.2")
    configs = [probed.config for probed in load(*sets).template.sample(12, 0)]
    assert {config.algorithm for config in configs} == {"td3", "sac"}
    assert max(getattr(config.params, "ent_coef", 0) for config in configs) < 0.2


@pytest.mark.parametrize(
    ("sets", "words"),
    [
        (["require=[tau > 0, gamma > 1]"], "require.1: holds nowhere in the space"),
        (["require=[tau < gamma, gamma < tau]"], "holds nowhere in the space"),
        (["require=gama < 1"], "Did you mean 'params.gamma'?"),
        (["require=net_arch < 1"], "which is not a number"),
        (["require=2 * tau < gamma"], "'2 * tau' is neither a key nor a number"),
        (["require=open('ran', 'w') == 1"], "is neither a key nor a number"),
        (["require=tau = 1"], "compares nothing"),
        (["require=tau <"], "a side is missing"),
        (["require=1 < 2"], "names no key"),
        (["require=tau < 0.5", "baseline={tau: 0.9}"], "baseline: breaks require: tau < 0.5 does"),
        (["metrics={value: {info: worth}}"], "such as my_value"),
    ],
)
def test_a_mistake_is_refused_and_explained(load, sets, words):
    with pytest.raises(InputError) as refusal:
        load(*sets)
    assert words in str(refusal.value)


def test_enqueued_values_are_completed_within_the_comparisons_or_refused(new_study):
    controller = new_study("require=[tau < gamma]", text=STUDY)

    def enqueue(setting):
        draws = repeat({"params.gamma": 0.5, "params.tau": 0.9})
        return enqueued_trial(controller.record, controller.study, [setting], draws)[0]

    assert enqueue("params.gamma=0.11").probed.config.params.tau == 0.1
    with pytest.raises(InputError, match="tau < gamma does not hold"):
        enqueue("params.gamma=0.05")
