"""Serialises trees of JSON values and arrays as a NumPy archive, with checksums and no pickle."""

import io
import json
from typing import Any

import numpy as np

from trainables.common.data import Array

FORMAT = 1
ARRAY = "<array>"


class Unreadable(ValueError):
    pass


class Damaged(Unreadable):
    """The archive's checksums or structure are wrong."""


def pack(tree: Any) -> bytes:
    arrays: dict[str, Any] = {}

    def set_aside(array: Array) -> dict[str, str]:
        arrays[name := str(len(arrays))] = array
        return {ARRAY: name}

    text = json.dumps({"format": FORMAT, "tree": tree}, default=set_aside)
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, index=np.frombuffer(text.encode(), np.uint8), **arrays)
    return file.getvalue()


def unpack(content: bytes) -> Any:
    """Tuples come back as lists."""
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            index = json.loads(
                arrays["index"].tobytes(),
                object_hook=lambda found: arrays[found[ARRAY]] if ARRAY in found else found,
            )
    except MemoryError:
        raise
    except Exception as error:  # a changed bit in a zip's headers can raise nearly anything
        raise Damaged(f"it is damaged ({type(error).__name__})") from None
    if index["format"] > FORMAT:
        raise Unreadable(f"it has format {index['format']}, and this version reads {FORMAT}")
    return index["tree"]
