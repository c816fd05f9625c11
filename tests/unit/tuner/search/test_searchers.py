"""What every searcher must do, on a conditional space."""

import pytest

from scripted import STUDY, search
from tuner.search import SEARCHERS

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
def test_every_searcher_covers_algorithms_with_their_own_params_and_repeats_none(new_study, name):
    controller = new_study(f"search={name}", "baseline={algorithm: sac}", text=ALGORITHMS)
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


def test_a_study_over_algorithms_reloads_as_resolved_and_a_fault_is_placed(new_study, cli, write):
    record = search(new_study("search=random", "trials=8", text=ALGORITHMS), lambda _: 1.0)
    assert "policy_delay" in cli("status", record.folder).out
    again = cli("check", record.folder / "study.yaml", "--json", "--sample", 20).json
    assert {sample["algorithm"] for sample in again["samples"]} == {"td3", "sac", "ddpg"}
    assert {s["tau"] for s in again["samples"] if s["algorithm"] == "sac"} == {0.2}
    assert cli("check", write(ALGORITHMS), "--set", "baseline.algorithm={sac: {}}").status == 2
    assert cli("check", write(STUDY), "--set", "baseline.algorithm=sac").status == 2
    for old, new, said in [("ent_coef", "noise_std", ":5: "), ("ddpg", "dqn", ":6: ")]:
        outcome = cli("check", write(ALGORITHMS.replace(old, new)))
        assert (outcome.status, said in outcome.err) == (2, True), outcome.err


def test_optuna_says_how_to_install_it(cli, write, monkeypatch):
    monkeypatch.setattr("tuner.search.optuna.find_spec", lambda _: None)
    outcome = cli("check", write(STUDY), "--set", "search=optuna")
    assert (outcome.status, "rl-tuner[optuna]" in outcome.err) == (2, True)
