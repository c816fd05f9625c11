"""Stable-Baselines3's PPO as a trainer."""

from pathlib import Path
from typing import Any

from stable_baselines3 import PPO
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import DummyVecEnv


class ResumablePPO(PPO):  # type: ignore[misc]
    """Its schedules span `budget` steps. PPO's own would run their course in each `learn` call."""

    budget: int

    def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: int) -> None:
        super()._update_current_progress_remaining(min(num_timesteps, self.budget), self.budget)


class Trainer:
    def __init__(
        self,
        task: Any,
        learning_rate: float = 3e-4,
        n_steps: int = 512,
        gamma: float = 0.99,
        anneal_lr: bool = False,
        **others: Any,
    ) -> None:
        envs, self.task = DummyVecEnv([task.make_env] * task.n_envs), task
        rate = LinearSchedule(learning_rate, 0, 1) if anneal_lr else learning_rate
        own = {"learning_rate": rate, "n_steps": n_steps, "gamma": gamma, **others}
        self.model = ResumablePPO("MlpPolicy", envs, device=task.device, **own)
        self.model.budget = task.steps

    def advance(self, steps: int) -> None:
        self.model.learn(steps, reset_num_timesteps=False)

    def act(self, observation: Any) -> Any:
        return self.model.predict(observation, deterministic=True)[0]

    def save(self, folder: Path) -> None:
        self.model.save(folder / "model.zip")

    def load(self, folder: Path) -> None:
        self.model.set_parameters(str(folder / "model.zip"), device=self.task.device)
        # From the task and not from the file, as `start_from` begins the schedules afresh.
        self.model.num_timesteps = round(self.task.progress * self.task.steps)
