"""Environments whose observations hold an image beside other parts."""

import numpy as np
from gymnasium.spaces import Box, Dict
from gymnasium.wrappers import TransformObservation

from toys import Bits, Lamp


def goals_and_camera():
    def observe(parts):
        image = np.uint8(60 * parts["observation"]).repeat(4).reshape(4, 4, 1)
        return parts | {"a camera": image}

    space = Dict(Bits().observation_space.spaces | {"a camera": Box(0, 255, (4, 4, 1), np.uint8)})
    return TransformObservation(Bits(), observe, space)


def lamp_and_clock():
    env = Lamp()
    space = Dict({"time": Box(0, 9, (1,)), "view": env.observation_space})
    return TransformObservation(env, lambda view: {"time": [env.time + 0.5], "view": view}, space)
