"""Preprocessing, and observations that hold an image beside other things."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict
from gymnasium.wrappers import TransformObservation

from building import toy, trained
from toys import Bits, Constant, Lamp
from trainables.common.settings import SettingError
from trainables.envs import make_envs
from trainables.envs.config import EnvConfig
from trainables.envs.single import make_env
from trainables.envs.spaces.observations import observation_encoder
from trainables.replay.storage import Storage

GAME = {"id": "PongNoFrameskip-v4", "screen_size": [20, 16], "frame_stack": 2}


def with_a_camera(make=Bits):
    env = make()
    space = Dict(env.observation_space.spaces | {"a camera": Box(0, 255, (4, 4, 1), np.uint8)})

    def look(seen):
        return seen | {"a camera": np.uint8(60 * seen["observation"]).repeat(4).reshape(4, 4, 1)}

    return TransformObservation(env, look, space)


def lamp_and_clock():
    env = Lamp()
    space = Dict({"time": Box(0, 9, (1,)), "view": env.observation_space})
    return TransformObservation(env, lambda view: {"time": [env.time + 0.5], "view": view}, space)


def seen_by(config, steps=0):
    envs = make_envs(EnvConfig.model_validate(config), [0], 1, "test")
    first = envs.reset()[0, 0]
    return [first, *(envs.step(np.array([[2]])).observation[0, 0] for _ in range(steps))]


def test_images_are_resized_by_area_and_made_grey():
    (colour,) = seen_by(toy("Lamp") | {"screen_size": [4, 1]})
    assert colour[:, :, 0].tolist() == [[8] * 4, [0] * 4, [0] * 4]
    (grey,) = seen_by(toy("Lamp") | {"grayscale": True})
    assert (grey.shape, grey[0, 0].tolist()) == ((1, 6, 8), [round(15 * 0.299)] * 4 + [0] * 4)


def test_a_stack_holds_its_episodes_frames_oldest_first():
    seen = seen_by(toy("Lamp") | {"frame_stack": 3}, steps=4)
    reds = [image[::3, 0, 0].tolist() for image in seen]
    assert reds == [[0, 0, 15], [0, 15, 30], [15, 30, 45], [30, 45, 60], [0, 0, 15]]
    assert seen_by(toy("Constant") | {"frame_stack": 3}, steps=2)[-1].tolist() == [0, 1, 2]


def test_blending_weighs_the_last_four_frames_by_halves():
    seen = seen_by(toy("Lamp", length=9) | {"frame_blend": True}, steps=4)
    weights = np.array([1 / 8, 1 / 4, 1 / 2, 1])
    reds = np.array([0, 0, 0, 15, 30, 45, 60, 75])
    expected = [round(reds[i : i + 4] @ weights / weights.sum()) for i in range(5)]
    assert [image[0, 0, 0] for image in seen] == expected


def test_skipped_frames_add_their_rewards_and_stop_at_the_end():
    envs = make_envs(EnvConfig.model_validate(toy("Constant") | {"frame_skip": 3}), [0], 1, "test")
    envs.reset()
    steps = [envs.step(np.array([[0]])) for _ in range(2)]
    assert [(s.reward.item(), s.episode_over.item()) for s in steps] == [(3, False), (1, True)]


def test_from_pixels_learns_from_what_is_rendered():
    pytest.importorskip("pygame")
    config = {"id": "CartPole-v1", "from_pixels": True, "screen_size": 32, "grayscale": True}
    (image,) = seen_by(config)
    assert (image.shape, image[0, 0, 0], image.min() < 100) == ((1, 32, 32), 255, True)
    with pytest.raises(SettingError, match="render method"):
        seen_by(toy("Constant") | {"from_pixels": True})


def test_atari_has_colour_and_blending_too():
    plain = np.array(seen_by(GAME | {"frame_stack": 5}, steps=20)[-1], float)
    blended = seen_by(GAME | {"frame_blend": True}, steps=20)[-1]
    for age in range(2):
        expected = np.average(plain[age : age + 4], 0, [1, 2, 4, 8])
        assert np.abs(blended[age] - expected).max() <= 0.5
    assert (blended != plain[-2:]).any()
    colour = seen_by(GAME | {"grayscale": False}, steps=20)[-1]
    grey = np.tensordot([0.299, 0.587, 0.114], colour[3:], 1)
    assert (colour.shape, np.abs(grey - plain[-1]).max() < 3) == ((6, 20, 16), True)


@pytest.mark.parametrize("name", ["toys:Lamp", "test_pixels:lamp_and_clock"])
def test_replay_keeps_each_frame_once_and_gives_back_what_was_seen(name):
    config = EnvConfig.model_validate({"id": name, "frame_stack": 3, "frame_blend": True})
    envs = make_envs(config, [0], 1, "test")
    storage, seen, expected = Storage(envs.spaces, (1, 1), 20), envs.reset(), []
    for _ in range(10):
        step = envs.step(action := np.array([[0]]))
        storage.add(seen, action, step)
        expected.append((seen[0, 0], step.successor[0, 0]))
        seen = step.observation
    positions = np.arange(10)[None]
    read = (storage.observation_store.observations, storage.observation_store.successors)
    np.testing.assert_array_equal(np.stack([f(positions, positions)[0] for f in read], 1), expected)
    assert Storage.bytes_per_step(envs.spaces) < 6 * 8 * 3 + 30


def test_a_network_reads_the_picture_the_number_and_the_order_of_words():
    params = {
        "learning_rate": 0.003,
        "exploration_final_eps": 1,
        "batch_size": 32,
        "features_dim": 32,
        "conv_layers": [[4, 3, 2]],
    }
    run = trained("dqn", "toys:Riddle", 600, params, eval={"episodes": 30})
    assert (run.loop.envs.spaces.inset, run.reports[-1].metrics["eval_return"]) == ((3, 5, 5), 1)


def test_flatten_keeps_an_image_as_plain_numbers_and_two_sizes_are_refused():
    (seen,) = seen_by({"id": "test_pixels:lamp_and_clock", "flatten": True})
    assert seen[:5].tolist() == [0.5, 15, 0, 0, 15]
    cameras = Dict({str(side): Box(0, 255, (side, side, 3), np.uint8) for side in (5, 6)})
    with pytest.raises(SettingError, match="5x5 and 6x6"):
        observation_encoder(cameras)


def test_goals_are_found_behind_an_image():
    envs = make_envs(EnvConfig(id="test_pixels:with_a_camera"), [3], 1, "test")
    seen, env = envs.reset()[0, 0], envs.first().unwrapped
    achieved, desired, size = envs.spaces.goal
    assert seen[achieved : achieved + size].tolist() == env.bits.tolist()
    assert seen[desired : desired + size].tolist() == env.goal.tolist()


def test_minigrid_gives_its_grid_its_direction_and_its_mission():
    pytest.importorskip("minigrid")
    envs = make_envs(EnvConfig(id="minigrid:MiniGrid-Fetch-5x5-N2-v0"), [0], 6, "test")
    seen = envs.reset()[0]
    grid, direction, mission = np.split(seen, [147, 151], 1)
    assert (envs.spaces.inset, grid.max() > 100, set(direction.sum(1))) == ((3, 7, 7), True, {1})
    assert len(np.unique(mission, axis=0)) > 2


def test_minigrid_s_pixels_are_not_taken_for_its_codes():
    rgb = {"wrappers": ["minigrid.wrappers:RGBImgPartialObsWrapper"], "screen_size": 32}
    env = make_env(EnvConfig.model_validate({"id": "MiniGrid-Empty-5x5-v0"} | rgb))
    seen, _ = env.reset(seed=0)
    assert set(observation_encoder(env.observation_space).encode(seen)) >= set(seen["image"].flat)


class Thrifty(Constant):
    buffer = np.zeros(1, np.float32)

    def step(self, action):
        self.buffer[:], *rest = super().step(action)
        return self.buffer, *rest


def test_a_stack_keeps_its_frames_when_a_simulator_reuses_its_buffer():
    env = make_env(EnvConfig(id="test_pixels:Thrifty", frame_stack=3))
    env.reset()
    assert [env.step(0)[0] for _ in range(3)][-1].ravel().tolist() == [1, 2, 3]
