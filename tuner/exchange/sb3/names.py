"""What Stable-Baselines3 and RL Zoo call things. Both directions read these."""

SHARED = (
    "learning_rate",
    "buffer_size",
    "learning_starts",
    "batch_size",
    "tau",
    "gamma",
    "train_freq",
    "gradient_steps",
    "n_steps",
)
SAME_KEYS = {
    "dqn": (
        *SHARED,
        "target_update_interval",
        "exploration_fraction",
        "exploration_initial_eps",
        "exploration_final_eps",
        "max_grad_norm",
    ),
    "td3": (*SHARED, "policy_delay", "target_policy_noise", "target_noise_clip"),
    "ddpg": SHARED,
    "sac": (*SHARED, "ent_coef", "target_entropy", "target_update_interval"),
}
"""By algorithm, the arguments that have the same name, meaning and default here."""

ACTIVATIONS = {
    "relu": "ReLU",
    "tanh": "Tanh",
    "elu": "ELU",
    "leaky_relu": "LeakyReLU",
    "gelu": "GELU",
    "silu": "SiLU",
}
ATARI_OPTIONS = ("noop_max", "frame_skip", "screen_size", "terminal_on_life_loss", "clip_reward")
MONITOR = "stable_baselines3.common.monitor.Monitor"
FRAME_SKIP = "rl_zoo3.wrappers.FrameSkip"
