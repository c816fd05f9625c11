"""`import` of W&B sweeps."""

import math
from pathlib import Path

import pytest
import yaml

CLEANRL = """program: cleanrl/dqn.py
name: sweeps/first
method: bayes
run_cap: 30
metric: {name: eval/mean_reward, goal: maximize}
early_terminate: {type: hyperband, min_iter: 2, max_iter: 20, eta: 2}
command: ["${env}", python, "${program}", --env-id, CartPole-v1, --track, "${args}"]
parameters:
  learning-rate: {distribution: log_uniform_values, min: 1e-5, max: 1e-2}
  target-network-frequency: {min: 100, max: 1000}
  total-timesteps: {value: 5e4}
  seed: {values: [1, 2, 3]}
  epochs: {value: 3}
"""


@pytest.fixture
def sweep(cli, write):
    """Imports these parameters, and sees that the file that is written is a valid study."""

    def sweep(*lines, env="CartPole-v1"):
        write("parameters:\n" + "".join(f"  {line}\n" for line in lines), "sweep.yaml")
        made = cli("import", "sweep.yaml", "--env", env, "-o", "study.yaml", "--json").json
        assert cli("check", "study.yaml").status == 0
        made["said"] = Path("study.yaml").read_text()
        return made

    return sweep


def test_a_whole_sweep_becomes_a_study_and_the_rest_is_listed(cli, write):
    made = cli("import", write(CLEANRL, "sweep.yaml").name, "--json").json
    assert made["study"] == {
        "name": "sweeps-first",
        "algorithm": "dqn",
        "env": "CartPole-v1",
        "steps": 50_000,
        "trials": 30,
        "seeds": 3,
        "search": "tpe",
        "objective": "eval_return",
        "scheduler": {"name": "asha", "reduction_factor": 2, "grace_steps": 5000},
        "params": {
            "learning_rate": {"loguniform": [1e-5, 1e-2]},
            "target_update_interval": {"int": [100, 1000]},
        },
    }
    lost = [(one["place"], one["key"]) for one in made["not_carried_over"]]
    assert lost == [
        (f"sweep.yaml:{n}", k) for n, k in [(1, "program"), (7, "track"), (13, "epochs")]
    ]
    assert made["renamed"] == {"target-network-frequency": ["target_update_interval"]}


@pytest.mark.parametrize(
    ("lines", "params"),
    [
        (["gamma: {min: 0.9, max: 1}"], {"gamma": {"uniform": [0.9, 1]}}),
        (["lr: {values: ['1e-3', 0.01]}"], {"learning_rate": {"choice": [0.001, 0.01]}}),
        (
            ["batchSize: {distribution: q_log_uniform_values, q: 8, min: 30, max: 256}"],
            {"batch_size": {"logint": [32, 256], "step": 8}},
        ),
        (
            ["buffer_size: {distribution: log_uniform_values, min: 1e3, max: 1e5}"],
            {"buffer_size": {"logint": [1000, 100_000]}},
        ),
        (
            ["hidden_size: {values: [8, 16]}", "n_layers: {value: 3}"],
            {"net_arch": {"choice": [[8, 8, 8], [16, 16, 16]]}},
        ),
        (["agent: {parameters: {discount: {value: 0.5}}}"], {"gamma": 0.5}),
        (
            ["policy_kwargs: {values: ['dict(net_arch=[8])', 'dict(net_arch=[16])']}"],
            {"net_arch": {"choice": [[8], [16]]}},
        ),
        (["optimizer: {values: [sgd, rmsprop]}"], {"optimizer": "rmsprop"}),
        (["activation: {value: nn.LeakyReLU}"], {"activation_fn": "leaky_relu"}),
        (["loss_fn: {values: [MSE, huber]}"], {"loss": {"choice": ["squared", "huber"]}}),
        (["per_alpha: {value: 0.5}"], {"replay": {"alpha": 0.5, "name": "proportional"}}),
        (["algo: {values: [DQN, DoubleDQN]}"], {"double": {"choice": [False, True]}}),
        (["eps_decay_steps: {value: 2e4}"], {"exploration_fraction": 0.2}),
        (["polyak: {value: 0.995}"], {"tau": 0.005, "target_update_interval": 1}),
    ],
)
def test_parameters_as_scripts_spell_them(sweep, lines, params):
    assert sweep(*lines)["study"]["params"] == params


def test_log_uniform_takes_exponents_and_the_real_range_is_told(sweep):
    made = sweep("lr: {distribution: log_uniform, min: -5, max: -2}")
    ends = made["study"]["params"]["learning_rate"]["loguniform"]
    assert ends == pytest.approx([math.exp(-5), math.exp(-2)])
    assert "really draws from 0.00673795 to 0.135335." in made["said"]


def test_a_misused_log_uniform_is_told_with_what_was_meant(sweep, cli):
    made = sweep(
        "lr: {distribution: log_uniform, min: 1e-5, max: 1e-2}",
        "buffer_size: {distribution: log_uniform, min: 1000, max: 5000}",
    )
    assert [one["key"] for one in made["not_carried_over"]] == ["buffer_size"]
    told = cli("import", "sweep.yaml", "--env", "CartPole-v1").err
    assert "sweep.yaml:2: lr: log_uniform takes exponents" in told
    assert "from 1.00001 to 1.01005. If min and max were meant as values, write {log" in told


def test_each_of_several_algorithms_gets_its_own_keys(sweep):
    lines = ["algo: {values: [SAC, TD3, PPO]}", "alpha: {value: 0.2}", "tau: {value: 0.1}"]
    made = sweep(*lines, env="Pendulum-v1")
    sac = {"name": "sac", "params": {"ent_coef": 0.2}}
    assert made["study"]["algorithm"] == {"choice": [sac, "td3"]}
    assert "PPO is not supported" in made["said"]


def test_a_sweep_in_a_script_is_read_and_the_script_is_not_run(cli, write):
    script = """open("ran", "w")
sweep = dict(name="dqn-cart-pole", parameters={
    "lr": {"distribution": "log_uniform", "min": math.log(1e-5), "max": np.log(1e-2)},
    "gamma": {"values": [open("ran", "w")]},
})"""
    made = cli("import", write(script, "tune.py").name, "--json").json
    assert made["study"]["env"] == "CartPole-v1"
    assert made["study"]["params"] == {"learning_rate": {"loguniform": [1e-5, 1e-2]}}
    assert (made["not_carried_over"][0]["place"], Path("ran").exists()) == ("tune.py:4", False)


def test_values_that_only_look_like_ours_are_listed(sweep):
    made = sweep("gamma: {value: {choice: 3}}", "total_steps: {value: .inf}")
    assert [one["key"] for one in made["not_carried_over"]] == ["gamma", "total_steps"]


def test_a_name_cannot_leave_its_comment(sweep):
    made = sweep('"x\\ntrials: 77 #": {value: 1}')
    assert yaml.safe_load(made["said"]) == made["study"]


def test_all_faults_come_at_once_with_line_and_mend(cli, write):
    text = """method: bayesian
parameters:
  lr: {min: 0.1, max: 0.001}
  gamma: {distribution: uniforn, min: 0.9, max: 1}
  tau: {distribution: log_uniform_values, min: 0, max: 1}
  batch_size: {values: 32}
run_cap: 0
"""
    refused = cli("import", write(text, "sweep.yaml").name, "--env", "CartPole-v1")
    mends = {
        1: "'bayes'?",
        3: "Write min: 0.001",
        4: "'uniform'?",
        5: "above 0",
        6: "a list",
        7: "1",
    }
    assert refused.status == 2
    for line, (number, mend) in zip(refused.err.splitlines(), mends.items(), strict=True):
        assert (line.startswith(f"sweep.yaml:{number}: "), mend in line) == (True, True), line


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.yaml", "", "a.yaml:1: is neither a W&B sweep"),
        ("a.yaml", "parameters: []", "a.yaml:1: parameters must be a mapping"),
        ("a.yaml", "parameters:\n\tlr: 1", "a.yaml:2: found a tab"),
        ("a.yaml", "parameters: {}", "as in --env CartPole-v1"),
        (
            "a.yaml",
            "parameters:\n  env: Acrobot-v1\n  algo: sac",
            "a.yaml:3: algorithm: sac cannot",
        ),
        ("a.yaml", "algorithm: dqn\nenv: CartPole-v1", "is a study already"),
        pytest.param("a.yaml", "#" * 1_000_001, "is over 1 MB", id="large"),
        ("a.py", "x = 1\ny = (", "a.py:2: is not Python"),
        ("a.py", "sweep = {'parameters': mine}", "Save it with json.dump"),
    ],
)
def test_a_bad_file_is_refused(cli, write, name, text, words):
    refused = cli("import", write(text, name).name)
    assert (refused.status, words in refused.err) == (2, True), refused.err
