"""Converts a trial's `params` to keys of an RL Zoo entry."""

import json
import math
from typing import Any

from tuner.exchange.common.literals import Code, as_python
from tuner.exchange.common.notes import Note
from tuner.exchange.sb3.names import ACTIVATIONS, PPO_POLICY_KEYS, SAME_KEYS, SCHEDULE_KEYS

NATURE_CNN = [[32, 8, 4], [64, 4, 2], [64, 3, 1]]
FIXED_VALUES: dict[str, Any] = {
    "conv_layers": NATURE_CNN,
    "pixel_scale": 255,
    "lr_schedule": "constant",
    "clip_range_schedule": "constant",
    "reward_scale": 1,
    "replay": "uniform",
    "network.name": "mlp",
    "network.init_scale": 1,
    "exploration_schedule": "linear",
    "loss": "huber",
    "target_network": True,
    "noise_theta": 0.15,
    "noise_dt": 0.01,
    "policy_delay": 1,
}
"""Values that are fixed in Stable-Baselines3. Features that are not listed are absent there."""
NO_EFFECT = ("preset", "log_q_values")
OF_THE_ENV = ("rescale_actions",)
OF_SCHEDULES = ("exploration_decay", "lr_step_fraction", "lr_step_factor")
OF_NOISES = ("noisy_std", "target_noise_clip", "target_perturbation_std")
IGNORED_KEYS = (*NO_EFFECT, *OF_SCHEDULES, *OF_NOISES, *OF_THE_ENV)
"""Keys that become a wrapper, do not affect learning, or only with a key that is reported."""


class ZooParams:
    """Removes each key as it converts it, so that any key it does not know is reported."""

    def __init__(self, algorithm: str, params: dict[str, Any]) -> None:
        self._left, self._is_ppo = dict(params), algorithm == "ppo"
        self._merge_equal_values()
        self.entry = {key: self._left.pop(key) for key in SAME_KEYS[algorithm] if key in params}
        if self.entry.get("max_grad_norm", 0) is None:
            self.entry["max_grad_norm"] = math.inf
        self.entry = {key: value for key, value in self.entry.items() if value is not None}
        self._schedule()
        self._noise()
        self._normalisation()
        self._hindsight()
        self.features_dim = self._left.pop("features_dim", 512)
        self.policy_kwargs = self._networks() | self._optimiser()
        self._left["replay"] = (self._left.get("replay") or {}).get("name")
        self.dropped = [
            Note(f"params.{key}", why)
            for key, value in self._left.items()
            if key not in IGNORED_KEYS and (why := _why_dropped(key, value))
        ]

    def _merge_equal_values(self) -> None:
        """A network's own rate or decay is lost only where it differs from the others'."""
        left = self._left
        actor, critic = left.get("actor_learning_rate"), left.get("critic_learning_rate")
        shared = left["learning_rate"]
        if isinstance(left.get("ent_coef"), str):
            left["ent_coef_learning_rate"] = left.get("ent_coef_learning_rate") or shared
        else:
            left.pop("ent_coef_learning_rate", None)
        if actor and actor == critic:
            left["learning_rate"] = actor
        for key in ("actor_learning_rate", "critic_learning_rate", "ent_coef_learning_rate"):
            if left.get(key) == left["learning_rate"]:
                del left[key]
        if left.get("critic_weight_decay") == left.get("weight_decay"):
            left.pop("critic_weight_decay", None)

    def _schedule(self) -> None:
        if self._left.get("lr_schedule") != "linear":
            self._left.pop("lr_final_fraction", None)
        for key, schedule in SCHEDULE_KEYS.items():
            if self._left.get(schedule) == "linear":
                self.entry[key] = f"lin_{self.entry[key]!r}"
                del self._left[schedule]

    def _noise(self) -> None:
        """Zoo adds no noise by default."""
        kind, std = self._left.pop("noise_type", "normal"), self._left.pop("noise_std", None)
        if std:
            self.entry |= {"noise_type": kind.replace("_", "-"), "noise_std": std}
        if not std or kind == "normal":
            self._left.pop("noise_theta", None)
            self._left.pop("noise_dt", None)

    def _normalisation(self) -> None:
        wanted = {
            "norm_obs": self._left.pop("normalize_observations", False),
            "norm_reward": self._left.pop("normalize_rewards", False),
        }
        if any(wanted.values()):
            self.entry["normalize"] = all(wanted.values()) or as_python(wanted)

    def _hindsight(self) -> None:
        if hindsight := self._left.pop("hindsight", None):
            goals = {"goal_selection_strategy": hindsight["name"], "n_sampled_goal": hindsight["k"]}
            self.entry["replay_buffer_class"] = "HerReplayBuffer"
            self.entry["replay_buffer_kwargs"] = as_python(goals)

    def _networks(self) -> dict[str, Any]:
        left = self._left
        arch, body = left.pop("net_arch", None), left.pop("network", None) or {}
        critic = "vf" if self._is_ppo else "qf"
        bodies = {role: body.get(role, body) for role in ("pi", critic)}
        widths = {role: arch[role] if isinstance(arch, dict) else arch for role in bodies}
        for role, own in bodies.items():
            prefix = f"network.{role}" if role in body else "network"
            if own.get("first_width") and widths[role] is not None:
                widths[role] = [own["first_width"], *widths[role][1:]]
            elif own.get("first_width"):
                left[f"{prefix}.first_width"] = own["first_width"]
            keys = ("name", "dropout", "layer_norm", "init_scale")
            left |= {f"{prefix}.{key}": own.get(key) for key in keys}
        options: dict[str, Any] = {}
        if arch is not None:
            options["net_arch"] = widths["pi"] if widths["pi"] == widths[critic] else widths
        options["activation_fn"] = Code(f"nn.{ACTIVATIONS[left.pop('activation_fn', 'relu')]}")
        if "n_critics" in left:
            options["n_critics"] = left.pop("n_critics")
        for key, default in PPO_POLICY_KEYS.items() if self._is_ppo else ():
            if (value := left.pop(key)) != default:
                options[key] = value
        return options

    def _optimiser(self) -> dict[str, Any]:
        own = dict(self._left.pop("optimizer", None) or {"name": "adam"})
        eps, decay = self._left.pop("adam_eps", 1e-8), self._left.pop("weight_decay", 0)
        options: dict[str, Any] = {}
        if adam := own.pop("name") == "adam":
            given = {"betas": (own.get("beta1", 0.9), own.get("beta2", 0.999)), "eps": eps}
            own = {key: v for key, v in given.items() if v not in ((0.9, 0.999), 1e-8)}
        else:
            options["optimizer_class"] = Code("th.optim.RMSprop")
        if decay:
            own["weight_decay"] = decay
        if adam and self._is_ppo:  # its own epsilon of 1e-5 holds only if no option is given
            own = {} if own == {"eps": 1e-5} else own | {"eps": eps}
        return options | ({"optimizer_kwargs": own} if own else {})


def _why_dropped(key: str, value: Any) -> str | None:
    """None if Stable-Baselines3 behaves as `value` asks."""
    fixed = FIXED_VALUES.get(key.replace(".pi.", ".").replace(".qf.", "."))
    if value in (None, fixed) or not (value or fixed or key == "critic_weight_decay"):
        return None
    if key.endswith("_learning_rate"):
        return f"is {value}, and Stable-Baselines3 has one learning_rate for all."
    if key == "lr_final_fraction":
        return f"is {value}, and Zoo's linear schedule ends at 0."
    instead = "without it" if fixed is None else f"with {json.dumps(fixed)}"
    return f"is {json.dumps(value)}, and Stable-Baselines3 trains {instead}."
