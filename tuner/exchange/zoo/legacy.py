"""DQN entries of the original RL Zoo, whose Stable-Baselines had other names and defaults."""

from typing import Any

from trainables.common.settings import KeyPath
from tuner.exchange.common.draft import Draft

LEGACY_KEYS = {
    "target_network_update_freq": "target_update_interval",
    "double_q": "double",
    "prioritized_replay": "replay.name",
    "prioritized_replay_alpha": "replay.alpha",
    "prioritized_replay_beta0": "replay.beta",
}
DEFAULTS = {
    "learning_rate": 5e-4,
    "buffer_size": 50_000,
    "learning_starts": 1000,
    "train_freq": 1,
    "target_update_interval": 500,
    "exploration_final_eps": 0.02,
    "double": True,
    "dueling": True,
}


def convert_legacy_key(draft: Draft, at: KeyPath, value: Any) -> None:
    key = LEGACY_KEYS[str(at[-1])]
    if key == "replay.name":
        value = "proportional" if value else "uniform"
    draft.put(f"params.{key}", value, at)
    draft.renamed(str(at[-1]), key)


def add_legacy_defaults(draft: Draft, at: KeyPath) -> None:
    missing = [key for key in DEFAULTS if key not in draft.study.get("params", {})]
    for key in missing:
        draft.put(f"params.{key}", DEFAULTS[key], at)
    if missing:
        message = f"the entry is for the original Zoo, so {', '.join(missing)} have its defaults."
        draft.note(at, message, "params")
