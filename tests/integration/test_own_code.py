"""A user's own learner or trainer, from the command line."""

import json
import pickle
from pathlib import Path

import pytest

from building import ON_CPU
from disturbing import disturbed, undisturbed
from paths import EXAMPLES
from trainables.common.code_paths import set_import_paths
from trainables.config import TrainingConfig
from trainables.own.state import from_weights
from tuner import load_policy

SARSA = {"learning_rate": 0.01, "width": 8, "batch_size": 16, "learning_starts": 20}


@pytest.fixture
def train(cli, write):
    def train(algorithm, env, steps, params, out="out", **keys):
        study = {"algorithm": algorithm, "env": env, "steps": steps, "params": params}
        write(json.dumps(study | {"import_path": str(EXAMPLES)} | keys))
        return cli("train", "study.yaml", "--out", out, "--json")

    return train


def config(algorithm, env, steps, params, **keys):
    set_import_paths([EXAMPLES])
    study = {"algorithm": algorithm, "env": env, "steps": steps, "params": params}
    return TrainingConfig.model_validate(study | ON_CPU | keys)


def test_an_own_learner_learns_exports_and_plays(cli, train):
    runs = train("sarsa:ExpectedSarsa", "toys:Match", 200, SARSA, seeds=2).json["runs"]
    assert [run["eval_return"] for run in runs] == [1, 1]
    alone = cli("train", "out/best.yaml", "--seed", 1, "--set", "seeds=1", "--json").json["runs"]
    assert alone == runs[1:]
    policy = pickle.loads(pickle.dumps(load_policy("out", seed=1)))
    assert [policy(shown) for shown in (5, 6, 7)] == [-1, 0, 1]
    again = train("sarsa:ExpectedSarsa", "toys:Match", 1, SARSA, "on", start_from="out").json
    assert again["runs"][0]["eval_return"] == 1


def test_an_own_learner_gets_our_replay_and_resumes_exactly(tmp_path, ticking):
    def settings(**more):
        return config("sarsa:ExpectedSarsa", "toys:Bits", 60, SARSA | more, seeds=2)

    ours = {"hindsight": "future", "replay": "rank", "n_steps": 2}
    reports, _ = whole = undisturbed(settings(**ours))
    assert disturbed(settings(**ours), tmp_path, ticks=31) == (whole, 0)
    for key in ours:
        assert undisturbed(settings(**{k: v for k, v in ours.items() if k != key}))[0] != reports


def test_ppo_is_scored_by_us_repeats_and_plays(cli, train):
    params = {"n_steps": 64, "learning_rate": 0.01, "n_epochs": 4, "gamma": 0.1}
    told = train("ppo:Trainer", "crowds:calling", 500, params, seeds=2).json
    assert [(len(run["episode_returns"]), run["eval_return"]) for run in told["runs"]] == [
        (125, 4)
    ] * 2
    alone = cli("train", "out/best.yaml", "--seed", 1, "--set", "seeds=1", "--json").json["runs"]
    assert alone == told["runs"][1:]
    assert cli("eval", "out", "--seed", 1, "--json").json["eval_return"] == 4
    cli("collect", "out", "-o", "data.npz", "--steps", 5)
    assert Path("data.npz").exists()


def test_a_trainer_resumes_from_its_own_files(tmp_path, ticking):
    from safetensors.numpy import load

    settings = config("trainers:Counter", "CartPole-v1", 100, {"gain": 2}, seeds=2)
    (reports, weights), _ = disturbed(settings, tmp_path, ticks=9)
    assert [metrics["score"] for *_, metrics in reports] == list(range(10, 201, 10))
    assert from_weights(load(weights))["steps"].tobytes() == b"100"


def test_a_trainer_gets_a_team(train):
    (run,) = train("trainers:Herd", {"id": "crowds:Hunt", "team": "sheep"}, 12, {}).json["runs"]
    assert (run["episode_returns"], run["eval_return"]) == ([24, 24], None)


def test_the_constructor_gives_the_baseline_and_the_types(cli, write):
    params = {"gain": 1e3, "label": {"choice": ["a", "b"]}}
    study = {"algorithm": "trainers:Counter", "env": "CartPole-v1", "steps": 9}
    write(json.dumps(study | {"params": params}))
    assert "baseline  label plain" in cli("check", "study.yaml").out.replace("=", " ")
    (drawn,) = cli("check", "study.yaml", "--sample", 1, "--json").json["samples"]
    assert (repr(drawn["gain"]), drawn.keys()) == ("1000", {"gain", "label"})


@pytest.mark.parametrize(
    ("algorithm", "params", "keys", "words"),
    [
        ("sarsa:ExpectedSarsa", {"widht": 3}, {}, "Did you mean 'width'?"),
        ("sarsa:ExpectedSarsa", {"width": "wide"}, {}, "params.width: must be a valid integer"),
        ("sarsa:ExpectedSarsa", {"batch_size": 0}, {}, "params.batch_size: must be"),
        ("sarsa:ExpectedSarsa", {}, {"env": "Pendulum-v1"}, "cannot drive"),
        ("sarsa:Sarsa", {}, {}, "has no class or function 'Sarsa'"),
        ("toys:Match", {}, {}, "lacks act, update"),
        ("trainers:Counter", {}, {}, "params.gain: is required"),
        ("trainers:Counter", {"gain": 1}, {"objective": "eval_return"}, "an act method"),
        (
            "trainers:Counter",
            {"gain": 1},
            {"constraints": {"eval_return": {"min": 1}}},
            "constraints: needs trainers:Counter to have an act method",
        ),
        ("ppo:Trainer", {}, {"prefill": "builtins:bool"}, "keeps its own replay"),
    ],
)
def test_what_cannot_work_is_refused(train, algorithm, params, keys, words):
    outcome = train(algorithm, **{"env": "CartPole-v1", "steps": 9, "params": params} | keys)
    assert (outcome.status, words in outcome.err) == (2, True), outcome.err
