"""Tells from their configurations which runs can be rows of one model."""

import json
from typing import Any

from trainables.algorithms import ALGORITHMS

OWN_NETWORK_KEYS = ("conv_layers", "features_extractor_class")


def pack_key(config: dict[str, Any]) -> str | None:
    """The same for runs that can share a model, and None for one that must train alone.

    `config` has the keys of a `TrainingConfig` with its defaults. None of a user's code is run.
    """
    learner, env = ALGORITHMS.get(config.get("algorithm", "")), config.get("env")
    if learner is None or not isinstance(env, dict):
        return None
    if env.get("processes") or env.get("copies") not in (None, "many"):
        return None
    params, per_row = config["params"], learner.params_type.per_row
    counts_episodes = "episode" in str(params.get("train_freq"))
    if counts_episodes or any(params.get(key) for key in OWN_NETWORK_KEYS):
        return None
    # A number, a word such as `auto` and None each ask for other operations.
    shared = {key: type(one).__name__ if key in per_row else one for key, one in params.items()}
    cpu = config.get("resources", {}).get("cpu")
    return json.dumps(config | {"seed": None, "resources": cpu, "params": shared}, sort_keys=True)
