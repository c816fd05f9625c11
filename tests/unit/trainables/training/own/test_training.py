"""A user's trainer is scored at its budget, on raw rewards, and keeps its statistics."""

import json
from contextlib import closing

import numpy as np
import pytest

from building import ON_CPU, toy
from trainables.common import archive
from trainables.config import TrainingConfig
from trainables.envs.config import EnvConfig
from trainables.training.diagnostics.env_info import resolve_env
from trainables.training.own import heartbeat
from trainables.training.own.monitor import Monitor
from trainables.training.suite import build_training
from trainers import finish, training

ECHO, NORMALIZED = "trainers:Echo", "trainers:normalized"
SEEN = [0, *(count for count in range(1, 41) for _ in ("step", "reset"))]
FIRST_SIGHT = -np.mean(SEEN) / np.std(SEEN)


def rollouts(kind="Rollouts", **params):
    return training(f"trainers:{kind}", toy("Constant", length=1), 100, params)


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize(("kind", "updates"), [("Rollouts", 1), ("Stubborn", 2), ("Threaded", 2)])
def test_no_step_beyond_the_budget_is_scored(kind, updates):
    report = finish(run := rollouts(kind, size=80))
    assert (report.steps, report.metrics["score"], run._trainer.updates) == (100, 95.5, updates)


def test_the_area_under_the_curve_does_not_depend_on_the_size_of_a_rollout():
    short, long = (finish(rollouts(size=size)).metrics["area_under_curve"] for size in (1, 80))
    assert long == pytest.approx(short)


def test_a_trainers_own_evaluation_is_not_counted():
    before = heartbeat.steps
    finish(run := rollouts(size=25, evaluates=True))
    assert heartbeat.steps - before > 400  # a step and a reset in either environment
    assert run.episodes.returns == [list(range(1, 101))]
    assert run._trainer.progress == [0.25, 0.5, 0.75, 1]


def test_a_trainer_learns_from_clipped_rewards_and_is_scored_on_whole_ones():
    clip = {"id": "ClipReward", "kwargs": {"min_reward": -1, "max_reward": 1}}
    env = {"id": "toys:Constant", "kwargs": {"reward": 100.0, "length": 1}, "wrappers": [clip]}
    monitor = Monitor(TrainingConfig.model_validate({"algorithm": "dqn", "env": env, "steps": 9}))
    (made := monitor.make_env()).reset()
    assert (made.step(0)[1], monitor.episodes.returns) == (1, [[100]])


def test_the_statistics_of_training_are_frozen_wherever_it_plays(cli, write):
    study = {"algorithm": ECHO, "env": NORMALIZED, "steps": 40, "eval": {"episodes": 1}}
    write(json.dumps(study))
    (run,) = cli("train", "study.yaml", "--out", "out", "--json").json["runs"]
    assert run["eval_return"] == pytest.approx(10 * FIRST_SIGHT, rel=1e-3)
    assert cli("eval", "out", "--json").json["eval_return"] == pytest.approx(run["eval_return"])


def test_the_statistics_outlast_a_resume_and_rewards_are_clipped_for_learning_only():
    first, second = (training(ECHO, NORMALIZED, 40, {}) for _ in range(2))
    assert (finish(first).metrics["score"], first._trainer.rewards) == (10, {1})
    with closing(second):
        second.load_state_dict(archive.unpack(archive.pack(first.state_dict())))
        assert second._trainer.eval_env.reset()[0] == pytest.approx([FIRST_SIGHT], rel=1e-3)


def last_metrics(name, copies=None, **kwargs):
    env = resolve_env(EnvConfig(id=f"awkward:{name}", kwargs=kwargs, copies=copies))
    settings = {"algorithm": "awkward:Trainer", "env": env, "steps": 200, "eval": {"every": 100}}
    with closing(build_training(TrainingConfig.model_validate(settings | ON_CPU))) as run:
        while not run.done:
            metrics = run.advance().metrics
        return metrics["last_10_average_returns"], metrics["eval_return"]


@pytest.mark.parametrize("form", ["last", "clipped"])
def test_it_acts_on_the_statistics_of_its_training(form):
    assert last_metrics("normalized", form=form)[1] > 6.3


@pytest.mark.parametrize("form", ["single", "vector"])
def test_its_returns_are_not_clipped(form):
    assert last_metrics("clipped", form=form) == (35, 35)


def test_it_shares_a_simulator_and_a_licence_with_its_evaluation(tmp_path):
    assert last_metrics("SharedClock", "one_per_process") == (7, 7)
    assert last_metrics("Licensed", "one_per_machine", file=str(tmp_path / "lock")) == (7, 7)
