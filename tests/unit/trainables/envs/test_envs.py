import gymnasium as gym
import numpy as np
import pytest

from building import toy, trained
from trainables.envs import make_envs
from trainables.envs.backends import atari
from trainables.envs.config import EnvConfig


def envs(config, copies=1, purpose="test"):
    return make_envs(EnvConfig.model_validate(config), [0], copies, purpose)


def steps_of(made, actions):
    made.reset()
    return [made.step(np.array([[action]])) for action in actions]


def test_a_time_limit_gives_the_true_last_observation_and_no_extra_step():
    steps = steps_of(envs(toy("Constant", length=2)), [0] * 4)
    assert [step.successor.item() for step in steps] == [1, 2, 1, 2]
    assert [step.observation.item() for step in steps] == [1, 0, 1, 0]
    assert [step.episode_over.item() for step in steps] == [False, True, False, True]
    assert not any(step.terminal.item() for step in steps)


@pytest.mark.parametrize(
    ("config", "reward"),
    [
        (toy("Constant", reward=5), 5),
        ("toys:ToyRegistered-v0", 3),
        ({"id": "CartPole-v1", "wrappers": ["toys:Scaled", "toys.Scaled"]}, 4),
        ({"id": "CartPole", "wrappers": [{"id": "toys:Scaled", "kwargs": {"factor": 7}}]}, 7),
        (
            {
                "id": "CartPole-v1",
                "wrappers": [{"id": "ClipReward", "kwargs": {"max_reward": 0.5}}],
            },
            1,
        ),
        ({"id": "CartPole-v1", "kwargs": {"sutton_barto_reward": True}}, 0),
    ],
)
def test_ways_to_name_an_environment(config, reward):
    assert steps_of(envs(config), [0])[0].reward.item() == reward


def test_lopsided_bounds_are_reached_exactly():
    steps = steps_of(envs("toys:Lopsided"), [[1.0, -1.0], [-1.0, 1.0], [0.0, 0.0]])
    assert [step.reward.item() for step in steps] == [0, -2, -1]


def test_copies_and_purposes_get_their_own_episodes():
    first, again, other = (envs("CartPole-v1", 2, purpose).reset()[0] for purpose in "aab")
    assert np.array_equal(first, again)
    assert len({row.tobytes() for row in (*first, *other)}) == 4


@pytest.mark.parametrize(
    ("name", "sticky"), [("PongNoFrameskip-v4", 0), ("Pong-v4", 0), ("ALE/Pong-v5", 0.25)]
)
def test_atari_ids_keep_their_sticky_actions_and_skip_frames_once(name, sticky, monkeypatch):
    made_with, frames = {}, []

    class Watched(atari.AtariVectorEnv):
        def __init__(self, *arguments, **options):
            made_with.update(options)
            super().__init__(*arguments, **options)

        def step(self, actions):
            outcome = super().step(actions)
            frames.append(outcome[-1]["episode_frame_number"].item())
            return outcome

    monkeypatch.setattr(atari, "AtariVectorEnv", Watched)
    (*_, step) = steps_of(envs(name), [0] * 3)
    assert made_with["repeat_action_probability"] == sticky
    assert np.diff(frames).tolist() == [4, 4]
    assert (step.observation.shape, step.observation.dtype) == ((1, 1, 4, 84, 84), np.uint8)


def test_atari_returns_are_whole_unclipped_games_while_learning_sees_lives_and_signs():
    name, random = "SpaceInvadersNoFrameskip-v4", np.random.default_rng(0)
    made, steps = envs({"id": name, "noop_max": 0, "fire_reset": False}), []
    actions = random.integers(6, size=3000)
    made.reset()
    while not (steps and steps[-1].episode_over.item()):
        steps.append(made.step(actions[len(steps)].reshape(1, 1)))

    plain, score = gym.make(name), 0
    plain.reset(seed=0)
    for action in np.repeat(actions, 4):
        _, reward, over, _, _ = plain.step(action)
        score += reward
        if over:
            break
    assert sum(step.reward.item() for step in steps) == score > 30
    assert sum(step.terminal.item() for step in steps) == 3
    assert {step.learning_reward.item() for step in steps} == {0, 1}


def test_atari_training_reports_games_and_replays_the_true_last_frames():
    env = {"id": "ALE/Breakout-v5", "screen_size": 20, "n_envs": 2}
    env["kwargs"] = {"max_num_frames_per_episode": 400}
    run = trained("dqn", env, 500, {"learning_starts": 500}, eval={"episodes": 1})
    assert 4 <= len(run.loop.episodes.returns[0]) <= 6  # each has lost several lives
    storage = run.loop.replay.storage
    batch = run.loop.replay.reader.transitions(storage, np.arange(storage.head)[None], None)
    alive = batch.discount > 0
    assert (~alive).sum() > 6
    assert np.array_equal(batch.observation[alive][:, 1:], batch.successor[alive][:, :-1])
    assert batch.successor[alive][:, -1].any(axis=(1, 2)).all()


def test_clipping_is_for_learning_and_other_wrappers_make_the_environment():
    wrappers = ["toys:Scaled", {"id": "ClipReward", "kwargs": {"max_reward": 1}}]
    steps = steps_of(envs(toy("Constant", reward=5) | {"wrappers": wrappers}), [0, 0])
    assert [(step.reward.item(), step.learning_reward.item()) for step in steps] == [(10, 1)] * 2


@pytest.mark.parametrize(
    ("wrapper", "shape"),
    [
        ({"id": "FrameStackObservation", "kwargs": {"stack_size": 2}}, (6, 8, 9)),
        ({"id": "ReshapeObservation", "kwargs": {"shape": [6, 12, 3]}}, (3, 6, 12)),
    ],
)
def test_wrapped_images_stay_images(wrapper, shape):
    seen = envs({"id": "toys:MatchPicture", "wrappers": [wrapper]}).reset()[0, 0]
    assert (seen.shape, seen.dtype) == (shape, np.uint8)
    assert seen.any(axis=(1, 2)).tolist() == [False, True, False] * (shape[0] // 3)


def test_an_observation_of_the_wrong_size_is_an_error():
    with pytest.raises(ValueError, match="not one of"):
        envs("toys:Misdeclared").reset()
