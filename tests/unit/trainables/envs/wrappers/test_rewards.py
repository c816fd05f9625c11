import pytest

from building import toy, trained
from stepping import env, steps_of, wrapper


def test_clipping_is_for_learning_and_other_wrappers_change_the_return():
    wrappers = ["toys:Scaled", wrapper("ClipReward", max_reward=1)]
    steps = steps_of(toy("Constant", reward=5) | {"wrappers": wrappers}, [0, 0])
    assert [(step.reward.item(), step.learning_reward.item()) for step in steps] == [(10, 1)] * 2


@pytest.mark.parametrize("form", ["single", "vector", "copies"])
def test_a_factorys_clipping_does_not_reach_the_score(form):
    config = env("awkward:clipped", form=form)
    (step,) = steps_of(config, [0], copies=2)
    assert (step.reward.tolist(), step.learning_reward.tolist()) == ([[5, 5]], [[1, 1]])
    for sequential in (False, True):  # the second plays as `tuner eval` does
        run = trained("dqn", config | {"sequential": sequential}, 2, eval={"episodes": 2})
        assert run.reports[-1].metrics["eval_return"] == 35
