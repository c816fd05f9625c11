import numpy as np
import pytest

from building import toy
from stepping import observations_of, opened, steps_of
from trainables.common.settings import SettingError
from trainables.replay.storage import Storage


def test_images_are_resized_by_area_and_made_grey():
    (colour,) = observations_of(toy("Lamp") | {"screen_size": [4, 1]})
    assert colour[:, :, 0].tolist() == [[8] * 4, [0] * 4, [0] * 4]
    (grey,) = observations_of(toy("Lamp") | {"grayscale": True})
    assert (grey.shape, grey[0, 0].tolist()) == ((1, 6, 8), [round(15 * 0.299)] * 4 + [0] * 4)


def test_a_stack_holds_its_episodes_frames_oldest_first():
    seen = observations_of(toy("Lamp") | {"frame_stack": 3}, steps=4)
    reds = [image[::3, 0, 0].tolist() for image in seen]
    assert reds == [[0, 0, 15], [0, 15, 30], [15, 30, 45], [30, 45, 60], [0, 0, 15]]
    assert observations_of(toy("Constant") | {"frame_stack": 3}, steps=2)[-1].tolist() == [0, 1, 2]


def test_a_stack_keeps_its_frames_when_a_simulator_reuses_its_buffer():
    stack = observations_of({"id": "awkward:ReusedBuffer", "frame_stack": 3}, steps=3)[-1]
    assert stack[::2].tolist() == [1, 2, 3]


def test_blending_weighs_the_last_four_frames_by_halves():
    seen = observations_of(toy("Lamp", length=9) | {"frame_blend": True}, steps=4)
    weights = np.array([1 / 8, 1 / 4, 1 / 2, 1])
    reds = np.array([0, 0, 0, 15, 30, 45, 60, 75])
    expected = [round(reds[i : i + 4] @ weights / weights.sum()) for i in range(5)]
    assert [image[0, 0, 0] for image in seen] == expected


def test_skipped_frames_add_their_rewards_and_stop_at_the_end():
    steps = steps_of(toy("Constant") | {"frame_skip": 3}, [0, 0])
    assert [(s.reward.item(), s.episode_over.item()) for s in steps] == [(3, False), (1, True)]


def test_from_pixels_learns_from_what_is_rendered():
    pytest.importorskip("pygame")
    config = {"id": "CartPole-v1", "from_pixels": True, "screen_size": 32, "grayscale": True}
    (image,) = observations_of(config)
    assert (image.shape, image[0, 0, 0], image.min() < 100) == ((1, 32, 32), 255, True)
    with pytest.raises(SettingError, match="render method"):
        observations_of(toy("Constant") | {"from_pixels": True})


@pytest.mark.parametrize("name", ["toys:Lamp", "cameras:lamp_and_clock"])
def test_replay_keeps_each_frame_once_and_returns_the_same_stacks(name):
    with opened({"id": name, "frame_stack": 3, "frame_blend": True}) as envs:
        storage, observation, expected = Storage(envs.spaces, (1, 1), 20), envs.reset(), []
        for _ in range(10):
            step = envs.step(action := np.array([[0]]))
            storage.add(observation, action, step)
            expected.append((observation[0, 0], step.successor[0, 0]))
            observation = step.observation
    positions = np.arange(10)[None]
    read = (storage.observation_store.observations, storage.observation_store.successors)
    np.testing.assert_array_equal(np.stack([f(positions, positions)[0] for f in read], 1), expected)
    assert Storage.bytes_per_step(envs.spaces) < 6 * 8 * 3 + 30
