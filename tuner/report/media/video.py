"""Writes rendered frames as a video."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from tuner.core.errors import InputError

KINDS = {".mp4": "h264", ".webm": "vp9"}
MIN_SIDE = 320  # players blur what they enlarge


def check_can_write(path: Path) -> None:
    if path.suffix.lower() not in KINDS:
        raise InputError(f"{path}: is no kind of video. End it in {' or '.join(KINDS)}.")
    try:
        import av  # noqa: F401
    except ImportError:
        raise InputError("A video needs an extra: pip install 'rl-tuner[video]'") from None


class Video:
    def __init__(self, path: Path, kind: str, frames_a_second: float) -> None:
        """`kind` is one of `KINDS`."""
        import av

        self._file = av.open(str(path), "w", format=kind[1:])
        rate = Fraction(frames_a_second).limit_denominator(100)
        self._stream: Any = self._file.add_stream(KINDS[kind], rate, pix_fmt="yuv420p")
        self._sized = False

    def add(self, picture: Any) -> None:
        import av

        zoom = -(-MIN_SIDE // max(picture.shape[:2]))
        picture = np.atleast_3d(picture).astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1)
        height, width, channels = picture.shape
        picture = np.pad(picture, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        picture = np.ascontiguousarray(picture[..., [0, 1, 2] if channels > 2 else [0, 0, 0]])
        if not self._sized:
            (self._stream.height, self._stream.width, _), self._sized = picture.shape, True
        self._file.mux(self._stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))

    def close(self) -> None:
        if self._sized:
            self._file.mux(self._stream.encode())
        self._file.close()
