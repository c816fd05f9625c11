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
    limits = {env.get("copies"), (config.get("eval_env") or {}).get("copies")}
    if env.get("processes") or limits - {None, "many"}:
        return None
    params, per_row = config["params"], learner.params_type.per_row
    counts_episodes = "episode" in str(params.get("train_freq"))
    # Ranks would be sorted anew whenever a pack and its runs pass their state, about once a second.
    sorts_replay = params.get("replay", {}).get("name") == "rank"
    if counts_episodes or sorts_replay or any(params.get(key) for key in OWN_NETWORK_KEYS):
        return None
    # A number, a word such as `auto` and None each ask for other operations.
    shared = {key: type(one).__name__ if key in per_row else one for key, one in params.items()}
    cpu = config.get("resources", {}).get("cpu")
    return json.dumps(config | {"seed": None, "resources": cpu, "params": shared}, sort_keys=True)
