"""Translates other programs' names for activations and noise into those of a study file."""

from typing import Any

SPELLINGS = {
    "activation_fn": {"leakyrelu": "leaky_relu"},
    "noise_type": {"gaussian": "normal", "ou": "ornstein_uhlenbeck"},
}


def respell(key: str, value: Any) -> Any:
    """`value` may be a name, such as `nn.LeakyReLU`, or a choice of names."""
    if key not in SPELLINGS:
        return value
    if isinstance(value, dict) and isinstance(value.get("choice"), list):
        return value | {"choice": [respell(key, option) for option in value["choice"]]}
    if not isinstance(value, str):
        return value
    name = value.rpartition(".")[2].lower().replace("-", "_")
    return SPELLINGS[key].get(name, name)
