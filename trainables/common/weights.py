"""The file of a trial's weights: a row of each tensor for each seed, and what they are of."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from trainables.common.data import Array
from trainables.common.settings import KeyPath, SettingError

FORMAT = 1


class Saved(NamedTuple):
    tensors: dict[str, Array]
    about: dict[str, Any]
    """That of `BaseTraining.about`, or empty in a file that has none."""

    def row(self, index: int) -> dict[str, Array]:
        """Of one seed. Past the last, it begins again."""
        return {name: rows[[index % len(rows)]] for name, rows in self.tensors.items()}


def weights_file(tensors: dict[str, Any], about: Mapping[str, Any]) -> bytes:
    import safetensors.torch  # here, so that training alone needs no more than it must

    # Under one key, as several would come in a random order.
    return safetensors.torch.save(tensors, {"about": json.dumps({"format": FORMAT, **about})})


def read_weights(name: str, key: KeyPath) -> Saved:
    """Of one task, for the setting at `key`."""
    from safetensors import SafetensorError, safe_open

    if not Path(name).is_file():
        raise SettingError(key, f"there is no file {name}. Put it back, or correct the path.")
    try:
        with safe_open(name, "numpy") as file:
            told = file.metadata() or {}
            saved = Saved({k: file.get_tensor(k) for k in file.offset_keys()}, {})
        saved.about.update(json.loads(told.get("about", "{}")))
    except (SafetensorError, OSError, ValueError, TypeError):
        told = {}
    if not told.keys() & {"about", "format"}:
        raise SettingError(key, f"{name} holds no weights of ours. Name a study's folder.")
    if any(one.startswith("task_") for one in saved.tensors):
        raise SettingError(key, f"{name} is of a list of tasks. Train one of them alone.")
    return saved
