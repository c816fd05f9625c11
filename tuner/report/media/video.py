"""Writes rendered frames as a video."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from trainables.common.settings import install
from tuner.core.errors import InputError

CODECS = {".mp4": "h264", ".webm": "vp9"}
MIN_SIDE = 320  # smaller frames are enlarged here, because players would blur them


def check_can_write(path: Path) -> None:
    if path.suffix.lower() not in CODECS:
        raise InputError(f"{path}: is not a video format. End it in {' or '.join(CODECS)}.")
    if not (find_spec("imageio") and find_spec("av")):
        raise InputError(f"A video needs an extra: {install('video')}")


class Video:
    def __init__(self, path: Path, suffix: str, fps: float) -> None:
        """`suffix` picks the format, because `path` may be a temporary name."""
        from imageio.v3 import imopen

        self._file = imopen(path, "w", plugin="pyav", container=suffix[1:])
        self._file.init_video_stream(CODECS[suffix], fps=fps, pixel_format="yuv420p")

    def add(self, picture: Any) -> None:
        zoom = -(-MIN_SIDE // max(picture.shape[:2]))
        picture = np.atleast_3d(picture).astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1)
        height, width, channels = picture.shape
        picture = np.pad(picture, ((0, height % 2), (0, width % 2), (0, 0)), "edge")  # for yuv420p
        self._file.write_frame(picture[..., [0, 1, 2] if channels > 2 else [0, 0, 0]])

    def close(self) -> None:
        self._file.close()
