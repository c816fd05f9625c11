"""DQN in the first RL Zoo, whose Stable-Baselines had other names and other defaults."""

from typing import Any

from trainables.common.settings import KeyPath
from tuner.exchange.common.draft import Draft

FIRST_ZOO_KEYS = {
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


def carry_first_zoo_key(draft: Draft, at: KeyPath, value: Any) -> None:
    ours = FIRST_ZOO_KEYS[str(at[-1])]
    if ours == "replay.name":
        value = "proportional" if value else "uniform"
    draft.put(f"params.{ours}", value, at)
    draft.renamed(str(at[-1]), ours)


def carry_first_zoo_defaults(draft: Draft, at: KeyPath) -> None:
    missing = [key for key in DEFAULTS if key not in draft.study.get("params", {})]
    for key in missing:
        draft.put(f"params.{key}", DEFAULTS[key], at)
    if missing:
        message = f"the entry has the first Zoo's keys, so {', '.join(missing)} have its defaults."
        draft.note(at, message, "params")
