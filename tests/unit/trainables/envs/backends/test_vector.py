import numpy as np
import pytest

from building import ON_CPU, trained
from disturbing import disturbed
from stepping import env, opened, steps_of
from trainables.common.settings import SettingError
from trainables.config import TrainingConfig


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_every_autoreset_mode_gives_whole_episodes_and_no_false_transition(mode):
    config = env("crowds:arms", mode=mode) | {"n_envs": 3}
    run = trained("dqn", config, 90, {"learning_starts": 99, "gamma": 0.5}, seeds=2)
    assert [set(own) for own in run.episodes.returns] == [{2, 3, 4}] * 2
    assert run.reports[-1].metrics["eval_return"] == (4 * 2 + 3 * 3 + 3 * 4) / 10
    _, batch = run.loop.replay.sample(500, 0.0)
    assert (batch.successor == batch.observation + 1).all()
    assert (set(batch.reward.ravel()), set(batch.discount.ravel())) == ({1}, {0.5})


@pytest.mark.parametrize("prize", [1.0, 0.0])
@pytest.mark.parametrize("mode", ["SameStep", "NextStep"])
def test_an_undeclared_autoreset_mode_is_detected(mode, prize):
    steps = steps_of(env("habits:Undeclared", mode=mode, prize=prize), [0] * 12, copies=2)
    episodes = 4 if mode == "SameStep" else 3
    assert sum(step.scored.episode_over[0, 0] for step in steps) == episodes
    assert sum(step.scored.reward[0, 0] for step in steps) == 3 * episodes * prize
    assert [step.live.all() for step in steps[6:9]] == [True, mode == "SameStep", True]
    if mode == "SameStep":
        assert np.array_equal(steps[5].successor, steps[4].observation)
        assert not steps[5].terminal.any()


def test_a_time_limit_without_a_final_observation_is_not_terminal():
    *_, before, last = steps_of("awkward:Forgetful", [0] * 3, copies=2)
    assert last.episode_over.all() and not last.terminal.any()
    assert np.array_equal(last.successor, before.observation)


def test_a_resume_with_hindsight_restarts_the_episodes(tmp_path, ticking):
    params = {"net_arch": [8], "batch_size": 8, "learning_starts": 10, "hindsight": "final"}
    goals = env("crowds:arms", goals=True) | {"n_envs": 3}
    study = {"algorithm": "dqn", "env": goals, "steps": 90, "params": params}
    config = TrainingConfig.model_validate(study | {"eval": {"episodes": 1}} | ON_CPU)
    (reports, _), restarted = disturbed(config, tmp_path, 19)
    assert (reports[-1][0], reports[-1][2]["success_rate"] is None) == (90, False)
    assert restarted > 0


def test_an_option_that_needs_separate_copies_is_refused():
    with pytest.raises(SettingError, match=r"frame_skip: .*for its own copies"):
        opened({"id": "crowds:arms", "frame_skip": 2})
