import numpy as np
import pytest
from gymnasium.spaces import Box, Dict

from stepping import observations_of, opened, wrapper
from trainables.common.settings import SettingError
from trainables.envs.config import EnvConfig
from trainables.envs.single import make_env
from trainables.envs.spaces.observations import observation_encoder


@pytest.mark.parametrize(
    ("given", "shape"),
    [
        (wrapper("FrameStackObservation", stack_size=2), (6, 8, 9)),
        (wrapper("ReshapeObservation", shape=[6, 12, 3]), (3, 6, 12)),
    ],
)
def test_wrapped_images_stay_images(given, shape):
    (image,) = observations_of({"id": "toys:MatchPicture", "wrappers": [given]})
    assert (image.shape, image.dtype) == (shape, np.uint8)
    assert image.any(axis=(1, 2)).tolist() == [False, True, False] * (shape[0] // 3)


def test_flatten_keeps_an_image_as_plain_numbers_and_two_sizes_are_refused():
    (seen,) = observations_of({"id": "cameras:lamp_and_clock", "flatten": True})
    assert seen[:5].tolist() == [0.5, 15, 0, 0, 15]
    cameras = Dict({str(side): Box(0, 255, (side, side, 3), np.uint8) for side in (5, 6)})
    with pytest.raises(SettingError, match="5x5 and 6x6"):
        observation_encoder(cameras)


def test_goals_are_found_behind_an_image():
    with opened("cameras:goals_and_camera") as envs:
        vector, env = envs.reset()[0, 0], envs.first().unwrapped
    achieved, desired, size = envs.spaces.goal
    assert vector[achieved : achieved + size].tolist() == env.bits.tolist()
    assert vector[desired : desired + size].tolist() == env.goal.tolist()


def test_minigrid_gives_its_grid_its_direction_and_its_mission():
    with opened("minigrid:MiniGrid-Fetch-5x5-N2-v0", 6) as envs:
        grid, direction, mission = np.split(envs.reset()[0], [147, 151], 1)
    assert (envs.spaces.inset, grid.max() > 100, set(direction.sum(1))) == ((3, 7, 7), True, {1})
    assert len(np.unique(mission, axis=0)) > 2


def test_minigrids_pixels_are_not_mistaken_for_its_codes():
    rgb = {"wrappers": ["minigrid.wrappers:RGBImgPartialObsWrapper"], "screen_size": 32}
    env = make_env(EnvConfig.model_validate({"id": "MiniGrid-Empty-5x5-v0"} | rgb))
    seen, _ = env.reset(seed=0)
    assert set(observation_encoder(env.observation_space).encode(seen)) >= set(seen["image"].flat)
