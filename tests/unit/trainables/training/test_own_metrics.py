"""A study's `metrics`, in training and evaluation, on every kind of environment."""

from contextlib import closing

import pytest
from pydantic import ValidationError

from building import ON_CPU
from disturbing import disturbed, undisturbed
from metered import EXPECTED, METRICS
from stepping import env
from trainables.config import TrainingConfig
from trainables.training.suite import build_training

METER = {"id": "metered:Meter"}
IDLE = {"net_arch": [4], "learning_starts": 1000, "buffer_size": 100}
TRAINER = {"algorithm": "metered:Driver", "params": {}}


def config(**keys):
    study = {"algorithm": "dqn", "env": METER, "steps": 24, "params": IDLE, "metrics": METRICS}
    return TrainingConfig.model_validate(study | ON_CPU | {"eval": {"episodes": 3}} | keys)


def reports(**keys):
    with closing(build_training(config(**keys))) as training:
        return [training.advance() for _ in iter(lambda: training.done, True)]


@pytest.mark.parametrize(
    "keys",
    [
        {"env": METER | {"n_envs": 2}, "seeds": 2, "eval": {"episodes": 3, "n_envs": 2}},
        {"env": METER | {"frame_skip": 3}},
        {"algorithm": "ppo", "params": {"n_steps": 12, "batch_size": 12, "n_epochs": 1}},
        {"env": METER | {"sequential": True}},
        {"env": METER | {"copies": "one_per_machine"}, "seeds": 2},
        {"env": [METER | {"score_range": [0, 50]}] * 2},
        {"env": env("metered:vector", mode="NextStep") | {"n_envs": 3}},
        {"env": env("metered:vector", mode="SameStep") | {"n_envs": 2}},
        {"env": env("metered:vector", mode="Disabled") | {"sequential": True}},
        {"env": "metered:Convoy"},
        {"env": {"id": "metered:Convoy", "frame_skip": 2, "sequential": True}},
        TRAINER | {"seeds": 2},
        TRAINER | {"env": "metered:Convoy"},
        TRAINER | {"env": env("metered:vector", mode="SameStep")},
        pytest.param({"env": METER | {"processes": 1, "n_envs": 2}}, marks=pytest.mark.drill),
        pytest.param(
            {"env": METER | {"copies": "one_per_process", "frame_skip": 2}}, marks=pytest.mark.drill
        ),
    ],
    ids=str,
)
def test_every_kind_of_environment_gives_the_known_values(keys):
    metrics = reports(**keys)[-1].metrics
    assert {name: metrics[name] for name in EXPECTED} == EXPECTED
    assert {name: metrics[f"eval_{name}"] for name in EXPECTED} == EXPECTED


def test_atari_gives_the_lives_of_the_game_that_ended_and_not_of_the_next():
    game = {"id": "ALE/Breakout-v5", "screen_size": 16}
    lives = {name: {"info": "lives", "per_episode": name} for name in ("last", "max")}
    params = IDLE | {"conv_layers": [[2, 3, 2]], "features_dim": 8}
    brief = {"episodes": 1, "max_steps": 2}
    last = reports(env=game, steps=400, metrics=lives, params=params, eval=brief)[-1]
    assert [last.metrics[name] for name in ("last", "max", "eval_last")] == [0, 5, 5]


def test_a_value_is_the_mean_of_the_last_ten_episodes_and_the_objective_keeps_its_sign():
    schedules = {"fuel": {"start": 1, "end": 121}}
    last = {"fuel": {"info": "fuel", "per_episode": "last"}}
    keys = {"metrics": last, "objective": {"metric": "fuel", "mode": "min"}, "steps": 120}
    told = reports(env=METER | {"schedules": schedules}, **keys)
    assert told[-1].metrics["score"] == pytest.approx(sum(range(84, 121, 4)) / 10)
    assert (told[0].metrics["fuel"], told[0].metrics["eval_fuel"]) == (pytest.approx(4), None)


@pytest.mark.parametrize("fuel", [float("nan"), float("inf")])
def test_a_metric_that_is_not_finite_has_no_value(fuel):
    with closing(build_training(config())) as training:
        training.loop.envs.first().fuel = fuel
        metrics = [training.advance() for _ in range(3)][-1].metrics
    assert [metrics[name] for name in ("sum", "min", "max", "bumps")] == [None, None, None, 1]


def test_a_resumed_training_has_the_metrics_of_an_undisturbed_one(tmp_path, ticking):
    settings = config(env=env("metered:Meter", random=True, length=5) | {"n_envs": 2}, steps=130)
    assert disturbed(settings, tmp_path, ticks=23) == (undisturbed(settings), 0)


def test_a_constraint_that_needs_evaluation_has_one_at_every_report():
    told = reports(constraints={"eval_sum": {"max": 20}})
    assert {report.metrics["eval_sum"] for report in told} == {12}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"objective": "bump"}, "Did you mean 'bumps'"),
        ({"objective": {"metric": "eval_sum", "mode": "lowest"}}, "'max' or 'min'"),
        ({"constraints": {"fuel": {"max": 1}}}, "define it under metrics"),
        ({"objective": "approx_kl"}, "Only the algorithm ppo reports it"),
        ({"constraints": {"sum": 3}}, "Write {max: 3} or {min: 3}"),
        ({"constraints": {"sum": {}}}, "needs a limit"),
        ({"constraints": {"sum": {"min": 2, "max": 1}}}, "min above its max"),
        ({"metrics": {"score": "score"}}, "such as my_score"),
        ({"metrics": {"eval_fuel": "fuel"}}, "is a built-in name"),
        ({"metrics": {"a.b": "fuel"}}, "letters, digits"),
    ],
)
def test_a_mistake_is_explained(keys, words):
    with pytest.raises(ValidationError) as refusal:
        config(**keys)
    assert words in str(refusal.value)


def test_ppos_own_metrics_can_be_the_objective_and_have_a_constraint():
    keys = {"objective": "policy_entropy", "constraints": {"approx_kl": {"max": 10}}}
    keys |= {"algorithm": "ppo", "params": {"n_steps": 8, "batch_size": 8, "n_epochs": 1}}
    last = reports(**keys)[-1].metrics
    assert last["score"] == last["policy_entropy"] > 0
    assert config(**keys).scoring.violation(last) == 0


def test_a_maximised_objective_is_stored_as_its_name():
    assert config(objective={"metric": "EVAL_RETURN"}).as_study()["objective"] == "eval_return"
