"""The ranges that RL Zoo 2.9.2 searches, in rl_zoo3/hyperparams_opt.py, as a study's `params`."""

from typing import Any

_SHARED: dict[str, Any] = {
    "gamma": {"one_minus": {"loguniform": [0.0001, 0.03]}},
    "batch_size": {"choice": [2**power for power in range(2, 12)]},
    "learning_rate": {"loguniform": [1e-5, 0.002]},
    "train_freq": {"int": [1, 10]},
    "net_arch": {"choice": [[64, 64], [256, 256], [400, 300]]},
}
# Zoo's DQN makes train_freq // n updates, for an n from 1 to train_freq and at most 8. A tie rounds
# to the nearest, so these factors give n = 1 to 5. A larger n always gives one update, and a draw
# that gives none is drawn again.
_FACTORS = (1, 0.49, 0.29, 0.2, 0.16)

DQN = _SHARED | {
    "gradient_steps": {"choice": [*({"same_as": "train_freq", "times": f} for f in _FACTORS), 1]},
    "exploration_final_eps": {"uniform": [0, 0.2]},
    "exploration_fraction": {"uniform": [0, 0.5]},
    "target_update_interval": {"logint": [1, 20_000]},
}
SAC = _SHARED | {
    "gradient_steps": {"same_as": "train_freq"},
    "tau": {"loguniform": [0.001, 0.08]},
}
