"""The files in `examples/` work, and the PPO example keeps its schedules."""

from contextlib import closing

import pytest

from paths import EXAMPLES
from trainers import finish, training


@pytest.mark.parametrize("name", ["ppo", "sarsa", "skirmish"])
def test_the_examples_train(cli, name):
    told = cli("train", EXAMPLES / f"{name}.yaml", "--set", "steps=200", "--json").json
    assert (told["state"], told["runs"][0]["eval_return"] >= 0) == ("completed", True)


def test_check_builds_a_trainer(cli):
    outcome = cli("check", EXAMPLES / "ppo.yaml", "--set", "params.n_step=5")
    assert (outcome.status, "'n_step'" in outcome.err) == (2, True)


@pytest.fixture
def rates(monkeypatch):
    """The learning rate of each of PPO's updates, which are not made."""
    sb3, rates = pytest.importorskip("stable_baselines3"), []

    def train(model):
        rates.append(model.lr_schedule(model._current_progress_remaining))

    monkeypatch.setattr(sb3.PPO, "train", train)
    return rates


def ppo(steps, **keys):
    params = {"learning_rate": 1, "anneal_lr": True, "n_steps": 8, "batch_size": 8}
    return training("ppo:Trainer", "CartPole-v1", steps, params, **keys)


def test_the_examples_schedule_spans_the_budget_through_a_resume(rates):
    with closing(ppo(36)) as first:
        first.advance(), first.advance()
        (second := ppo(36)).load_state_dict(first.state_dict())
    assert finish(second).steps == 36
    assert rates == pytest.approx([1 - steps / 36 for steps in (8, 16, 24, 32)])


def test_the_examples_schedule_begins_afresh_from_earlier_weights(rates, tmp_path):
    finish(first := ppo(16))
    (path := tmp_path / "weights.safetensors").write_bytes(first.weights())
    finish(ppo(16, start_from=str(path)))
    assert rates == pytest.approx([0.5, 0] * 2)
