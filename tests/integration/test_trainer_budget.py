"""A user's trainer is scored at its budget, and the PPO example keeps its schedules."""

import threading
from contextlib import closing, suppress

import pytest

from building import ON_CPU, toy
from paths import EXAMPLES
from trainables.common.code_paths import set_import_paths
from trainables.config import TrainingConfig
from trainables.training.own import heartbeat
from trainables.training.own.training import OwnTraining


class Rollouts:
    """Takes `size` steps at a time, whatever it is asked for, and then counts an update."""

    def __init__(self, task, size: int, evaluates=False):
        self.env, self.size, self.updates, self.progress = task.make_env(), size, 0, []
        self.task, self.eval_env = task, task.make_eval_env() if evaluates else None

    def collect(self, env):
        env.reset()
        for step in range(self.size):
            env.unwrapped.reward = float(self.size * self.updates + step + 1)
            env.step(0)
            env.reset()

    def advance(self, steps):
        self.collect(self.env)
        self.updates += 1
        if self.eval_env:
            self.collect(self.eval_env)
            self.progress.append(self.task.progress)

    def save(self, folder):
        (folder / "updates").write_text(str(self.updates))

    def load(self, folder):
        self.updates = int((folder / "updates").read_text())


class Stubborn(Rollouts):
    def advance(self, steps):
        while True:
            with suppress(BaseException):
                return super().advance(steps)


class Threaded(Rollouts):
    def advance(self, steps):
        (thread := threading.Thread(target=super().advance, args=[steps])).start()
        thread.join()


def training(algorithm, env, steps, params, **keys):
    set_import_paths([EXAMPLES])
    study = {"algorithm": algorithm, "env": env, "steps": steps, "params": params}
    return OwnTraining(TrainingConfig.model_validate(study | ON_CPU | keys))


def finish(run):
    with closing(run):
        while not run.done:
            report = run.advance()
    return report


def rollouts(kind="Rollouts", **params):
    return training(f"{__name__}:{kind}", toy("Constant", length=1), 100, params)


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
