"""`import` of W&B sweeps."""

import math
from pathlib import Path

import pytest
import yaml

from tuner.app.import_ import import_study
from tuner.core.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore")
RATE = "lr: {values: [0.001, 0.01]}"
RATES = {"learning_rate": {"choice": [0.001, 0.01]}}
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
def sweep(write):
    def sweep(*lines, top="", env="CartPole-v1", sets=()):
        path = write(f"{top}\nparameters:\n" + "".join(f"  {one}\n" for one in lines), "a.yaml")
        made = import_study(path, None, env, None, sets)
        assert yaml.safe_load(made.text) == made.study
        return made

    return sweep


def lost(made):
    return {note.key: note.message for note in made.dropped}


@pytest.mark.parametrize(
    ("lengths", "batch_size"),
    [
        ("{value: 128}", {"choice": [256, 64]}),
        (
            "{values: [64, 128]}",
            {"choice": [{"same_as": "params.n_steps", "times": t} for t in (2, 0.5)]},
        ),
    ],
)
def test_an_on_policy_scripts_sweep_becomes_ppo(sweep, lengths, batch_size):
    lines = ["num-minibatches: {values: [2, 8]}", "num_envs: {value: 4}", "clip-coef: {value: 0.1}"]
    made = sweep(f"num-steps: {lengths}", "update_epochs: {value: 3}", *lines)
    params = made.study["params"]
    assert (made.study["algorithm"], lost(made), params["batch_size"]) == ("ppo", {}, batch_size)
    assert (params["clip_range"], params["n_epochs"]) == (0.1, 3)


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
    dropped = [(one["place"], one["key"]) for one in made["not_carried_over"]]
    assert dropped == [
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
    assert sweep(*lines).study["params"] == params


def test_log_uniform_takes_exponents_and_the_real_range_is_shown(sweep):
    made = sweep("lr: {distribution: log_uniform, min: -5, max: -2}")
    ends = made.study["params"]["learning_rate"]["loguniform"]
    assert ends == pytest.approx([math.exp(-5), math.exp(-2)])
    assert "really draws from 0.00673795 to 0.135335." in made.text


def test_a_misused_log_uniform_is_shown_with_what_was_meant(sweep, cli):
    made = sweep(
        "lr: {distribution: log_uniform, min: 1e-5, max: 1e-2}",
        "buffer_size: {distribution: log_uniform, min: 1000, max: 5000}",
    )
    assert list(lost(made)) == ["buffer_size"]
    told = cli("import", "a.yaml", "--env", "CartPole-v1").err
    assert "a.yaml:3: lr: log_uniform takes exponents" in told
    assert "from 1.00001 to 1.01005. If min and max were meant as values, write {log" in told


def test_each_of_several_algorithms_gets_its_own_keys(sweep):
    lines = ["algo: {values: [SAC, TD3, A2C]}", "alpha: {value: 0.2}", "tau: {value: 0.1}"]
    made = sweep(*lines, env="Pendulum-v1")
    sac = {"name": "sac", "params": {"ent_coef": 0.2}}
    assert made.study["algorithm"] == {"choice": [sac, "td3"]}
    assert "A2C is not supported" in made.text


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


def test_values_that_only_look_like_a_studys_are_listed(sweep):
    made = sweep("gamma: {value: {choice: 3}}", "total_steps: {value: .inf}")
    assert list(lost(made)) == ["gamma", "total_steps"]


def test_a_name_cannot_leave_its_comment(sweep):
    made = sweep('"x\\ntrials: 77 #": {value: 1}')
    assert "trials" not in yaml.safe_load(made.text)


def test_all_faults_come_at_once_with_their_lines_and_fixes(cli, write):
    text = """method: bayesian
parameters:
  lr: {min: 0.1, max: 0.001}
  gamma: {distribution: uniforn, min: 0.9, max: 1}
  tau: {distribution: log_uniform_values, min: 0, max: 1}
  batch_size: {values: 32}
run_cap: 0
"""
    refused = cli("import", write(text, "sweep.yaml").name, "--env", "CartPole-v1")
    fixes = {
        1: "'bayes'?",
        3: "Write min: 0.001",
        4: "'uniform'?",
        5: "above 0",
        6: "a list",
        7: "1",
    }
    assert refused.status == 2
    for line, (number, fix) in zip(refused.err.splitlines(), fixes.items(), strict=True):
        assert (line.startswith(f"sweep.yaml:{number}: "), fix in line) == (True, True), line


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


@pytest.mark.parametrize(
    ("lines", "top", "interval"),
    [
        ([], "", 1),
        (["update_every: {value: 4}"], "", 4),
        (["target_update: {value: 50}"], "", 50),
        ([], "command: [python, -m, rl_zoo3.train]", None),
    ],
)
def test_a_soft_update_of_dqn_is_made_whenever_the_script_learns(sweep, lines, top, interval):
    params = sweep("tau: {value: 0.005}", *lines, top=top).study["params"]
    assert (params["tau"], params.get("target_update_interval")) == (0.005, interval)


def test_hard_and_soft_updates_without_an_interval_need_one(sweep):
    with pytest.raises(InputError, match=r"--set params\.target_update_interval=N"):
        sweep("tau: {values: [0.1, 1]}")
    sweep("tau: {values: [0.1, 1]}", sets=["params.target_update_interval=500"])


@pytest.mark.parametrize(
    "metric",
    [
        "{name: episode_return, goal: minimize}",
        "{name: td_loss, goal: minimize}",
        "{name: eval/mean_ep_length, goal: maximize}",
        "{name: eval/std_reward, goal: maximize}",
        "{name: neg_reward, goal: maximize}",
        "{name: reward}",
    ],
)
def test_a_goal_that_is_not_the_highest_return_is_refused(sweep, metric):
    with pytest.raises(InputError, match=r"a\.yaml:1: metric: .*(--set objective|goal: maximize)"):
        sweep(RATE, top=f"metric: {metric}")
    asked = sweep(RATE, top=f"metric: {metric}", sets=["objective=eval_return"])
    assert asked.study["objective"] == "eval_return"


@pytest.mark.parametrize(
    "top",
    ["metric: {name: neg_eval_return, goal: minimize}", "method: grid\nmetric: {name: evalScore}"],
)
def test_a_goal_that_comes_to_the_highest_return_is_carried(sweep, top):
    assert sweep(RATE, top=top).study["objective"] == "eval_return"


@pytest.mark.parametrize(
    ("lengths", "share", "listed"),
    [
        ("{values: [1e4, 5e4, 200000, 300000]}", {"choice": [0.1, 0.5]}, "200000, 300000 cannot"),
        ("{min: 10000, max: 300000}", {"uniform": [0.1, 1]}, "100000 to 300000 cannot"),
        ("{values: [10000, 200000]}", {"choice": [0.1, 1]}, "200000 cannot"),
        ("{value: 200000}", 1, "200000 cannot"),
    ],
)
def test_decays_longer_than_the_training_are_listed(sweep, lengths, share, listed):
    made = sweep(f"eps_decay_steps: {lengths}")
    assert made.study["params"] == {"exploration_fraction": share}
    assert lost(made)["eps_decay_steps"].startswith(listed)


@pytest.mark.parametrize("prefix", ["agent_", "mine_", "mine.", "myBot-", "train/"])
def test_a_prefix_that_the_keys_share_is_seen_through_and_listed(sweep, prefix):
    made = sweep(prefix + RATE, prefix + "gamma: {value: 0.9}", "total_steps: {value: 5e4}")
    assert made.study["params"] == RATES | {"gamma": 0.9}
    assert made.renames == {f"{prefix}lr": ["learning_rate"], f"{prefix}gamma": ["gamma"]}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("lr_scheduler.gamma", 0.5), ("optimizer.gamma", 0.5), ("mine.batch_size", 8)),
        *(("eval.n_envs", 2), ("env.gamma", 0.5), ("actor.hidden_size", 8), ("td3.gamma", 0.5)),
        *(("n_steps", 2048), ("eps_decay", 0.99999), ("eps_decay", 1e-5)),
    ],
)
def test_a_key_that_only_looks_like_a_studys_is_listed(sweep, name, value):
    made = sweep(f"optimizer.{RATE}", f"{name}: {{value: {value}}}")
    assert (made.study["env"], made.study["params"]) == ("CartPole-v1", RATES)
    assert list(lost(made)) == [name]


@pytest.mark.parametrize(
    "lines",
    [
        ["lr_scheduler.gamma: {min: 0.2, max: 0.8}", "lr_scheduler.step_size: {values: [5, 9]}"],
        ["step_size: {values: [5, 9]}", "gamma: {value: 0.9}"],
    ],
)
def test_a_sweep_with_nothing_left_to_search_is_refused(sweep, lines):
    with pytest.raises(InputError, match=r"(?s)nothing that the sweep searches.*step_size: "):
        sweep(*lines)


def test_the_environments_kwargs_in_zoos_command_stay_the_environments(sweep):
    top = "command: [train.py, --env-kwargs, 'g:3', --hyperparams, 'gamma:0.5']"
    study = sweep(RATE, top=top, env="Pendulum-v1").study
    assert (study["env"]["kwargs"], study["params"]) == ({"g": 3}, RATES | {"gamma": 0.5})


def test_sacs_target_interval_is_converted_in_a_sweep_of_zoo(sweep):
    lines = ["target_update_interval: {values: [2, 8]}", "gradient_steps: {value: 4}"]
    made = sweep(*lines, top="program: rl_zoo3/train.py", env="Pendulum-v1")
    assert made.study["params"]["target_update_interval"] == {"choice": [2, 4]}
