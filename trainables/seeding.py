"""Named random streams. Each derives from a seed and a purpose, so none disturbs another."""

import zlib

import numpy as np

SEED_LIMIT = 2**31 - 1  # ALE takes a signed 32-bit seed


def generator(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(purpose.encode()), index, seed])


def derive(seed: int, purpose: str, index: int = 0) -> int:
    """A seed for something that makes its own generator."""
    return int(generator(seed, purpose, index).integers(SEED_LIMIT))
