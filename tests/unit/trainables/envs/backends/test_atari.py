import gymnasium as gym
import numpy as np
import pytest

from building import trained
from stepping import observations_of, opened, steps_of
from trainables.common.settings import SettingError
from trainables.envs.backends import atari
from trainables.envs.config import EnvConfig

PONG = {"id": "PongNoFrameskip-v4", "screen_size": [20, 16], "frame_stack": 2}


@pytest.mark.parametrize(
    ("name", "sticky"), [("PongNoFrameskip-v4", 0), ("Pong-v4", 0), ("ALE/Pong-v5", 0.25)]
)
def test_an_id_keeps_its_sticky_actions(name, sticky):
    options = atari.game_options(gym.spec(name), EnvConfig(id=name))
    assert options["repeat_action_probability"] == sticky


def test_frames_are_skipped_once(monkeypatch):
    options, frames = {}, []

    class Watched(atari.AtariVectorEnv):
        def __init__(self, *arguments, **given):
            options.update(given)
            super().__init__(*arguments, **given)

        def step(self, actions):
            outcome = super().step(actions)
            frames.append(outcome[-1]["episode_frame_number"].item())
            return outcome

    monkeypatch.setattr(atari, "AtariVectorEnv", Watched)
    *_, step = steps_of("ALE/Pong-v5", [0] * 3)
    assert (options["repeat_action_probability"], np.diff(frames).tolist()) == (0.25, [4, 4])
    assert (step.observation.shape, step.observation.dtype) == ((1, 1, 4, 84, 84), np.uint8)


def test_returns_are_whole_unclipped_games_while_learning_sees_lives_and_signs():
    name, steps = "SpaceInvadersNoFrameskip-v4", []
    actions = np.random.default_rng(0).integers(6, size=3000)
    with opened({"id": name, "noop_max": 0, "fire_reset": False, "screen_size": 8}) as envs:
        envs.reset()
        while not (steps and steps[-1].episode_over.item()):
            steps.append(envs.step(actions[len(steps)].reshape(1, 1)))

    plain = gym.make(name, obs_type="ram", frameskip=4)
    plain.reset(seed=0)
    _, rewards, over, _, _ = zip(*map(plain.step, actions[: len(steps)]), strict=True)
    assert over.index(True) == len(steps) - 1
    assert sum(step.reward.item() for step in steps) == sum(rewards) > 30
    assert sum(step.terminal.item() for step in steps) == 3
    assert {step.learning_reward.item() for step in steps} == {0, 1}


def test_training_reports_games_and_replays_the_true_last_frames():
    config = {"id": "ALE/Breakout-v5", "screen_size": 20, "n_envs": 2}
    config["kwargs"] = {"max_num_frames_per_episode": 400}
    run = trained(
        "dqn", config, 220, {"learning_starts": 500}, eval={"episodes": 1, "max_steps": 1}
    )
    assert len(run.loop.episodes.returns[0]) == 2  # each has lost several lives
    storage = run.loop.replay.storage
    batch = run.loop.replay.reader.transitions(storage, np.arange(storage.head)[None], None)
    alive = batch.discount > 0
    assert (~alive).sum() > 2
    assert np.array_equal(batch.observation[alive][:, 1:], batch.successor[alive][:, :-1])
    assert batch.successor[alive][:, -1].any(axis=(1, 2)).all()


def test_breakout_serves_after_each_lost_life():
    steps = steps_of({"id": "BreakoutNoFrameskip-v4", "screen_size": 8}, [1] + [0] * 250)
    assert any(step.episode_over.item() for step in steps)


def test_colour_and_blending():
    plain = np.array(observations_of(PONG | {"frame_stack": 5}, steps=20)[-1], float)
    blended = observations_of(PONG | {"frame_blend": True}, steps=20)[-1]
    for age in range(2):
        expected = np.average(plain[age : age + 4], 0, [1, 2, 4, 8])
        assert np.abs(blended[age] - expected).max() <= 0.5
    assert (blended != plain[-2:]).any()
    colour = observations_of(PONG | {"grayscale": False}, steps=20)[-1]
    grey = np.tensordot([0.299, 0.587, 0.114], colour[3:], 1)
    assert (colour.shape, np.abs(grey - plain[-1]).max() < 3) == ((6, 20, 16), True)


@pytest.mark.parametrize(
    ("keys", "words"), [({"processes": 2}, "resources.cpu"), ({"wrappers": ["Any"]}, "no wrappers")]
)
def test_options_that_do_not_apply_are_refused(keys, words):
    with pytest.raises(SettingError, match=words):
        atari.resolve(EnvConfig.model_validate(PONG | keys))
