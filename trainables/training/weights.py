"""A trial's weights file: tensors with a row for each seed, and a description of them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from trainables.common.data import Array
from trainables.common.settings import KeyPath, SettingError
from trainables.training import migrations

FORMAT = 1


class SavedWeights(NamedTuple):
    tensors: dict[str, Array]
    about: dict[str, Any]
    """The result of `BaseTraining.about`, or empty if the file has none."""

    def row(self, index: int) -> dict[str, Array]:
        """One seed's tensors. The index wraps around."""
        return {name: rows[[index % len(rows)]] for name, rows in self.tensors.items()}


def weights_file(tensors: dict[str, Any], about: Mapping[str, Any]) -> bytes:
    import safetensors.torch  # imported late, because training itself does not need it

    # One key, because several would be written in a random order.
    return safetensors.torch.save(tensors, {"about": json.dumps({"format": FORMAT, **about})})


def read_weights(name: str, key: KeyPath) -> SavedWeights:
    """Reads the weights of a single task. Errors point at the setting `key`."""
    from safetensors import SafetensorError, safe_open

    if not Path(name).is_file():
        raise SettingError(key, f"there is no file {name}. Put it back, or correct the path.")
    try:
        with safe_open(name, "numpy") as file:
            about = migrations.weights_description(file.metadata() or {})
            tensors = {one: file.get_tensor(one) for one in file.offset_keys()}
    except (SafetensorError, OSError, ValueError, TypeError):
        about = None
    if about is None:
        raise SettingError(key, f"{name} holds no weights from a study. Name a study's folder.")
    if any(one.startswith("task_") for one in tensors):
        raise SettingError(key, f"{name} was trained on a list of tasks. Train one of them alone.")
    return SavedWeights(tensors, about)
