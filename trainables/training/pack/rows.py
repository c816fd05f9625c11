"""Joins and splits trees of state whose arrays, tensors and lists have a row for each seed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch


def join(trees: Sequence[Any]) -> Any:
    """A value without rows is the same in all of `trees`."""
    first = trees[0]
    if isinstance(first, dict):
        return {key: join([tree[key] for tree in trees]) for key in first}
    if isinstance(first, tuple):
        return tuple(map(join, zip(*trees, strict=True)))
    if isinstance(first, list):
        return [row for tree in trees for row in tree]
    if not _has_axes(first):
        return first
    return torch.cat(list(trees)) if isinstance(first, torch.Tensor) else np.concatenate(trees)


def take(tree: Any, rows: slice) -> Any:
    if isinstance(tree, dict):
        return {key: take(value, rows) for key, value in tree.items()}
    if isinstance(tree, tuple):
        return tuple(take(value, rows) for value in tree)
    return tree[rows] if isinstance(tree, list) or _has_axes(tree) else tree


def _has_axes(value: Any) -> bool:
    return isinstance(value, np.ndarray | torch.Tensor) and value.ndim > 0
