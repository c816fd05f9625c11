import pytest

from building import toy, trained
from stepping import env


@pytest.mark.parametrize(
    ("schedule", "rewards"),
    [
        ({"start": 0, "end": 4, "fraction": 0.5}, [0, 1, 2, 3, 4, 4, 4, 4]),
        ({"start": 256, "end": 1, "shape": "exponential"}, [256, 128, 64, 32, 16, 8, 4, 2]),
    ],
)
def test_an_attribute_follows_its_schedule_and_evaluation_has_its_end(schedule, rewards):
    env = toy("Constant", length=1, reward=99.0) | {"schedules": {"reward": schedule}, "n_envs": 2}
    run = trained("dqn", env, 16)
    assert run.loop.episodes.returns[0][::2] == pytest.approx(rewards)
    assert run.reports[-1].metrics["eval_return"] == schedule["end"]


def test_an_integer_stays_an_integer():
    config = toy("Constant") | {"schedules": {"length": {"start": 1, "end": 3}}}
    length = trained("dqn", config, 4).loop.envs.first().length
    assert (length, type(length)) == (3, int)


def test_a_schedule_reaches_the_sub_environments_of_a_vector():
    config = env("crowds:arms") | {"n_envs": 3, "schedules": {"reward": {"start": 0, "end": 5}}}
    returns = trained("dqn", config, 90, {"learning_starts": 99}).episodes.returns[0]
    assert returns[0] < 1 < 8 < returns[-1]


def test_a_schedule_reaches_an_environment_of_the_old_gym():
    env = {"id": "crowds:Old", "schedules": {"pay": {"start": 0, "end": 100, "fraction": 0.1}}}
    assert trained("dqn", env, 30).episodes.returns[0][-1] >= 300


def test_an_unknown_attribute_is_refused():
    config = toy("Constant") | {"schedules": {"rewad": {"start": 1, "end": 3}}}
    with pytest.raises(ValueError, match="Did you mean 'reward'"):
        trained("dqn", config, 4)
