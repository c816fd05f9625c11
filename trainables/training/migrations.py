"""Converts the checkpoints and weights of earlier releases. No other module knows their formats.

Pickled policies need no conversion: `Settings.__setstate__` fills in the fields that they lack.
"""

import json
from collections.abc import Mapping
from typing import Any

from trainables.common.data import Array
from trainables.config import TrainingConfig
from trainables.networks.architecture import Architecture

CHECKPOINT_VERSION = 2


def upgrade_checkpoint(checkpoint: dict[str, Any]) -> None:
    """Version 1 has no number. The hyperparameters in its learner's `state`, and its `rate`, are
    left in place, because a learner reads only the entries that it has."""
    if "version" not in checkpoint:
        _upgrade_training(checkpoint["training"])


def _upgrade_training(training: dict[str, Any]) -> None:
    for member in training.get("members", ()):
        _upgrade_training(member)
    for metrics in filter(None, (*training.get("evaluations", ()), *training.get("latest", ()))):
        metrics.setdefault("eval_cut_episodes", None)
    if "files" in training:  # a user's trainer
        training.setdefault("statistics", [])
    if loop := training.get("loop"):
        for process in loop["envs"].get("processes") or [loop]:
            for key, default in (("time", 0), ("forced", 0), ("moments", [])):
                process["envs"].setdefault(key, default)


def weights_description(metadata: Mapping[str, str]) -> dict[str, Any] | None:
    """A weights file's description: empty in the first format, and None for a foreign file."""
    if "about" in metadata:
        return dict(json.loads(metadata["about"]))
    return {} if "format" in metadata else None


def with_flat_observations(config: TrainingConfig) -> TrainingConfig:
    """The weights of study formats 1 and 2 take the images and text in a Dict as plain numbers."""
    return config.model_copy(update={"env": config.first_env.model_copy(update={"flatten": True})})


def assumed_networks(
    tensors: dict[str, Array], networks: dict[str, Architecture]
) -> dict[str, Architecture]:
    """Weights without a description are taken to be of those `networks` whose size fits."""
    shared = {name: network for name, network in networks.items() if name in tensors}
    return {name: one for name, one in shared.items() if tensors[name].shape[1] % one.size == 0}
