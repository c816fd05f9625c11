"""A user's whole trainer gets the same true scores on awkward environments."""

from contextlib import closing

import pytest

from building import ON_CPU
from trainables.config import TrainingConfig
from trainables.envs.config import EnvConfig
from trainables.training.diagnostics.env_info import resolve_env
from trainables.training.suite import build_training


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
