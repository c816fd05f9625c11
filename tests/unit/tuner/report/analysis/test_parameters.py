import scripted
from tuner.report.analysis.outcome import Outcome

NESTED = """
algorithm:
  choice: [td3, {name: sac, params: {ent_coef: {choice: [auto, {loguniform: [0.01, 1]}]}}}]
env: {id: Pendulum-v1, n_envs: {choice: [1, 2]}}
steps: 1000
trials: 16
search: random
scheduler: none
confirm: false
params:
  learning_starts: 0
  gamma: {one_minus: {loguniform: [0.001, 0.1]}}
  net_arch: {choice: [[8], [8, {int: [4, 16]}]]}
  replay: {choice: [uniform, {name: proportional, alpha: {uniform: [0.1, 0.5]}}]}
"""


def test_each_distribution_is_a_column_where_it_has_an_effect(new_study):
    record = scripted.search(new_study(text=NESTED), lambda params: params["gamma"])
    found = {one.name: one for one in Outcome(record).parameters}
    assert {name: (one.scale, one.options) for name, one in found.items()} == {
        "algorithm": ("categories", ["td3", "sac"]),
        "ent_coef": ("categories", ["auto", "searched"]),
        "ent_coef (value)": ("log", []),
        "env.n_envs": ("linear", []),
        "gamma": ("one_minus_log", []),
        "net_arch": ("categories", ["[8]", "[8,searched]", "[400,300]"]),
        "net_arch.1": ("linear", []),
        "replay": ("categories", ["uniform", "proportional"]),
        "replay.alpha": ("linear", []),
    }
    params = {trial.id: trial.config["params"] for trial in record.trials}
    assert found["replay"].values == {t: own["replay"]["name"] for t, own in params.items()}
    assert found["replay.alpha"].values == {
        t: own["replay"]["alpha"] for t, own in params.items() if own["replay"]["name"] != "uniform"
    }
    assert found["ent_coef (value)"].values == {
        t: own["ent_coef"] for t, own in params.items() if isinstance(own.get("ent_coef"), float)
    }
