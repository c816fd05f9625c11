"""Draws a policy's image observations as one PNG: a row for each step, a column for each frame."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

MAX_ROWS, MIN_SIDE, GAP = 8, 160, 4


class ContactSheet:
    """Keeps up to `MAX_ROWS` evenly spaced observations, however many are added."""

    def __init__(self, frame_stack: int) -> None:
        self._stack, self._added, self._stride = frame_stack, 0, 1
        self._rows: list[Any] = []

    def add(self, image: Any) -> None:
        """`image` has the shape `[channel, height, width]`."""
        if self._added % self._stride == 0:
            self._rows.append(image.astype(np.uint8))
        if len(self._rows) > MAX_ROWS:
            self._rows, self._stride = self._rows[::2], 2 * self._stride
        self._added += 1

    def save(self, path: Path) -> None:
        rows = np.array(self._rows)
        count, channels, height, width = rows.shape
        colours = 3 if channels // self._stack % 3 == 0 else 1
        tiles = rows.reshape(count, -1, colours, height, width).repeat(3 // colours, 2)
        zoom = -(-MIN_SIDE // max(height, width))
        tiles = tiles.repeat(zoom, 3).repeat(zoom, 4)
        tiles = np.pad(tiles, [(0, 0)] * 3 + [(GAP // 2, GAP // 2)] * 2, constant_values=255)
        picture = tiles.transpose(0, 3, 1, 4, 2).reshape(count * tiles.shape[3], -1, 3)
        Image.fromarray(picture).save(path, "PNG")
