"""What is measured, and the speed-up that each row must reach."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

OURS, SB3, SBX, ONE_SEED, FLOOR = "ours", "SB3", "SBX", "one seed", "floor"
CRITICS, POLICY_DELAY = 2, 2
LEARNING_STARTS = 1000
EPSILON = 0.05
NOISE_STD = 0.1
MUJOCO = ("Hopper-v5", "HalfCheetah-v5")


@dataclass(frozen=True)
class Case:
    name: str
    algorithm: Literal["dqn", "td3", "sac", "ppo"]
    env: str
    net_arch: tuple[int, ...]
    """For Atari, the layers after the Nature CNN's 512 features."""
    batch_size: int
    peers: dict[str, float | None] = field(default_factory=dict)
    """The libraries to compare with, and any target for the speed-up per seed."""
    train_freq: int = 1
    gradient_steps: int = 1
    """For PPO, these two are the length of a rollout and the updates that follow it."""
    activation: Literal["relu", "tanh"] = "relu"
    seeds: int = 1
    """The seeds in our model. A peer trains its seeds one after another, so it is timed on one."""

    @property
    def atari(self) -> bool:
        return "NoFrameskip" in self.env

    @property
    def cycle(self) -> int:
        """The steps after which the work repeats. A slice is a whole number of cycles."""
        return self.train_freq * (POLICY_DELAY if self.algorithm == "td3" else 1)

    @property
    def title(self) -> str:
        network = "Nature CNN" if self.atari else "x".join(map(str, self.net_arch))
        env = self.env.partition("-")[0].removesuffix("NoFrameskip")
        parts = [f"{self.algorithm.upper()} {env}", network, f"batch {self.batch_size}"]
        if self.activation != "relu":
            parts.append(self.activation)
        if (self.train_freq, self.gradient_steps) != (1, 1):
            updates = "an update" if self.gradient_steps == 1 else f"{self.gradient_steps} updates"
            parts.append(f"{updates} every {self.train_freq} steps")
        if self.seeds > 1:
            parts.append(f"each of {self.seeds} seeds")
        return ", ".join(parts)

    def updates_in(self, steps: int) -> int:
        return steps // self.train_freq * self.gradient_steps

    def hyperparameters(self) -> dict[str, Any]:
        """The settings that all three libraries share. Those whose defaults differ are given."""
        if self.algorithm == "ppo":
            epochs = self.gradient_steps * self.batch_size // self.train_freq
            return {"n_steps": self.train_freq, "batch_size": self.batch_size, "n_epochs": epochs}
        shared = {
            "learning_rate": 1e-4 if self.atari else 3e-4,
            "buffer_size": 20_000 if self.atari else 100_000,
            "learning_starts": LEARNING_STARTS,
            "batch_size": self.batch_size,
            "gamma": 0.99,
            "train_freq": self.train_freq,
            "gradient_steps": self.gradient_steps,
        }
        own: dict[str, dict[str, Any]] = {
            "dqn": {
                "tau": 1.0,
                # The warm-up holds a copy to the target, which SBX compiles when it first comes.
                "target_update_interval": LEARNING_STARTS,
                # Low from the start, since a random action skips the network.
                "exploration_initial_eps": EPSILON,
                "exploration_final_eps": EPSILON,
            },
            "td3": {
                "tau": 0.005,
                "policy_delay": POLICY_DELAY,
                "target_policy_noise": 0.2,
                "target_noise_clip": 0.5,
            },
            "sac": {"tau": 0.005, "ent_coef": "auto"},
        }
        return shared | own[self.algorithm]


_PPO: dict[str, Any] = {"train_freq": 2048, "gradient_steps": 320, "activation": "tanh"}
TABLE = [
    Case("dqn-cartpole", "dqn", "CartPole-v1", (64, 64), 64, {SB3: 4, SBX: 3}),
    Case("dqn-seeds", "dqn", "CartPole-v1", (64, 64), 64, {SB3: 8, SBX: None}, seeds=4),
    Case("td3-pendulum", "td3", "Pendulum-v1", (64, 64), 256, {SB3: 4, SBX: 1.5}),
    Case("sac-pendulum", "sac", "Pendulum-v1", (64, 64), 256, {SB3: 4, SBX: 1.5}),
    Case("ppo-cartpole", "ppo", "CartPole-v1", (64, 64), 64, {SB3: 5}, **_PPO),
    Case("td3-hopper", "td3", "Hopper-v5", (256, 256), 256, {SB3: 1.7, SBX: 1.1}),
    Case("sac-hopper", "sac", "Hopper-v5", (256, 256), 256, {SB3: 1.7, SBX: 1.1}),
    # SBX's CNN is several times slower than SB3's on a CPU, and would shorten everyone's slices.
    Case("dqn-pong", "dqn", "PongNoFrameskip-v4", (), 32, {SB3: 1.5}, train_freq=4),
]

# Shapes that nothing was tuned for. SBX's DQN could not build them: it has two equal layers.
GENERAL = [
    Case("dqn-odd", "dqn", "Acrobot-v1", (100, 50, 25), 37, {SB3: None}),
    Case(
        "dqn-bursts",
        "dqn",
        "CartPole-v1",
        (256, 256),
        64,
        {SB3: None},
        train_freq=256,
        gradient_steps=128,
    ),
    Case("sac-tanh", "sac", "Pendulum-v1", (96, 96, 96), 100, {SB3: None}, activation="tanh"),
    Case("ppo-pendulum", "ppo", "Pendulum-v1", (64, 64), 64, {SB3: None}, **_PPO),
    Case("td3-cheetah", "td3", "HalfCheetah-v5", (400, 300), 100, {SB3: None}),
]

# A GPU machine may lack MuJoCo, and Pendulum gives the wide networks nearly the same update.
_SAC_WIDE = Case("sac-wide", "sac", "Pendulum-v1", (256, 256), 256)
GPU_TABLE = [
    *(
        replace(case, peers={SB3: 6 if case.algorithm == "sac" else None})
        for case in (*TABLE, _SAC_WIDE)
    ),
    # All 32 in three times the time of one.
    replace(_SAC_WIDE, name="sac-seeds", seeds=32, peers={ONE_SEED: 32 / 3}),
]


def select(names: list[str], device: str) -> list[Case]:
    """Resolves names of cases and groups to a list without duplicates."""
    table = GPU_TABLE if device == "cuda" else TABLE
    known = {"table": table, "general": GENERAL, "all": table + GENERAL}
    known |= {case.name: [case] for case in known["all"]}
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"unknown case '{unknown[0]}'. Choose from {', '.join(known)}.")
    return list({case.name: case for name in names for case in known[name]}.values())
