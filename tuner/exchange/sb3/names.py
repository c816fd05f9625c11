"""The names that Stable-Baselines3 and RL Zoo use, for both import and export."""

from typing import Any

REPLAY = ("buffer_size", "learning_starts", "batch_size")
EPSILON = ("exploration_fraction", "exploration_initial_eps", "exploration_final_eps")
SHARED = ("learning_rate", *REPLAY, "tau", "gamma", "train_freq", "gradient_steps", "n_steps")
SAME_KEYS = {
    "dqn": (*SHARED, "target_update_interval", *EPSILON, "max_grad_norm"),
    "td3": (*SHARED, "policy_delay", "target_policy_noise", "target_noise_clip"),
    "ddpg": SHARED,
    "sac": (*SHARED, "ent_coef", "target_entropy", "target_update_interval"),
    "ppo": (
        *("learning_rate", "n_steps", "batch_size", "n_epochs", "gamma", "gae_lambda"),
        *("clip_range", "clip_range_vf", "normalize_advantage", "ent_coef", "vf_coef"),
        *("max_grad_norm", "target_kl", "use_sde", "sde_sample_freq"),
    ),
}
"""By algorithm, the arguments that have the same name, meaning and default here."""
PPO_POLICY_KEYS = {"ortho_init": True, "log_std_init": 0, "share_features_extractor": True}
"""The same for PPO's `policy_kwargs`, with their defaults."""
SCHEDULE_KEYS = {"learning_rate": "lr_schedule", "clip_range": "clip_range_schedule"}
"""The keys that Zoo decays when they are written as `lin_0.2`, and the keys that do so here."""

ATARI_OPTIONS = ("noop_max", "frame_skip", "screen_size", "terminal_on_life_loss", "clip_reward")
MONITOR = "stable_baselines3.common.monitor.Monitor"
FRAME_SKIP = "rl_zoo3.wrappers.FrameSkip"
SPELLINGS: dict[str, dict[str, Any]] = {
    "activation_fn": {"leakyrelu": "leaky_relu"},
    "noise_type": {"gaussian": "normal", "ou": "ornstein_uhlenbeck"},
    "loss": {"mse": "squared", "smooth_l1": "huber"},
    "net_arch": {"small": [64, 64], "medium": [256, 256], "big": [400, 300]},  # in Zoo's search
}
"""By key, how other tools write a value, and how a study writes it."""


def study_spelling(key: str, value: Any) -> Any:
    """Turns `nn.LeakyReLU` into `leaky_relu`, for example."""
    if key not in SPELLINGS or not isinstance(value, str):
        return value
    name = value.rpartition(".")[2].lower().replace("-", "_")
    return SPELLINGS[key].get(name, name)


ACTIVATIONS = {
    study_spelling("activation_fn", name): name
    for name in ("ReLU", "Tanh", "ELU", "LeakyReLU", "GELU", "SiLU")
}
