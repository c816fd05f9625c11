"""One picture of what a network is shown: a row for each moment, a column for each frame."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

MAX_MOMENTS, MIN_SIDE, GAP = 8, 160, 4


class ContactSheet:
    """Keeps a few evenly spaced moments, however many it is given."""

    def __init__(self, frame_stack: int) -> None:
        self._stack, self._given, self._stride = frame_stack, 0, 1
        self._moments: list[Any] = []

    def add(self, image: Any) -> None:
        """`[channel, height, width]`"""
        if self._given % self._stride == 0:
            self._moments.append(image.astype(np.uint8))
        if len(self._moments) > MAX_MOMENTS:
            self._moments, self._stride = self._moments[::2], 2 * self._stride
        self._given += 1

    def save(self, path: Path) -> None:
        moments = np.array(self._moments)
        count, channels, height, width = moments.shape
        colours = 3 if channels // self._stack % 3 == 0 else 1
        tiles = moments.reshape(count, -1, colours, height, width).repeat(3 // colours, 2)
        zoom = -(-MIN_SIDE // max(height, width))
        tiles = tiles.repeat(zoom, 3).repeat(zoom, 4)
        tiles = np.pad(tiles, [(0, 0)] * 3 + [(GAP // 2, GAP // 2)] * 2, constant_values=255)
        picture = tiles.transpose(0, 3, 1, 4, 2).reshape(count * tiles.shape[3], -1, 3)
        Image.fromarray(picture).save(path, "PNG")
