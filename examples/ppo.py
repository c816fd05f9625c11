"""Stable-Baselines3's PPO as a whole trainer."""

from pathlib import Path
from typing import Any

from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv


class Trainer:
    def __init__(
        self,
        task: Any,
        learning_rate: float = 3e-4,
        n_steps: int = 512,
        gamma: float = 0.99,
        **others: Any,
    ) -> None:
        envs, self.device = DummyVecEnv([task.make_env] * task.n_envs), task.device
        own = {"learning_rate": learning_rate, "n_steps": n_steps, "gamma": gamma, **others}
        self.model = PPO("MlpPolicy", envs, device=task.device, **own)

    def advance(self, steps: int) -> None:
        self.model.learn(steps, reset_num_timesteps=False)

    def act(self, observation: Any) -> Any:
        return self.model.predict(observation, deterministic=True)[0]

    def save(self, folder: Path) -> None:
        self.model.save(folder / "model.zip")

    def load(self, folder: Path) -> None:
        self.model.set_parameters(str(folder / "model.zip"), device=self.device)
