"""Stable-Baselines3 as its documentation has people run it, with logging off."""

from typing import Any

import ale_py
import gymnasium as gym
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecFrameStack
from torch import nn

from benchmarks.speed.cases import CRITICS, NOISE_STD, Case
from benchmarks.speed.contender import Contender, Progress


class Cnn(BaseFeaturesExtractor):  # type: ignore[misc]
    """Its Nature CNN, with a study's sizes."""

    def __init__(self, space: Any, conv_layers: list[list[int]], features_dim: int) -> None:
        super().__init__(space, features_dim)
        self.layers = nn.Sequential()
        for filters, kernel, stride in conv_layers:
            self.layers.extend([nn.LazyConv2d(filters, kernel, stride), nn.ReLU()])
        self.layers.extend([nn.Flatten(), nn.LazyLinear(features_dim), nn.ReLU()])
        self.layers(torch.zeros(1, *space.shape))  # gives the lazy layers their shapes

    def forward(self, frames: torch.Tensor) -> Any:
        return self.layers(frames)


class StableBaselines(Contender):
    library: Any = stable_baselines3
    activations: dict[str, Any] = {"relu": nn.ReLU, "tanh": nn.Tanh}

    def __init__(self, case: Case, device: str) -> None:
        super().__init__(device)
        env, params = _make_env(case), case.hyperparameters()
        self._ignored = sorted(case.recipe.keys() - {*params, *case.cnn, "net_arch"})
        if case.algorithm == "td3":
            shape = env.action_space.shape
            params["action_noise"] = NormalActionNoise(np.zeros(shape), np.full(shape, NOISE_STD))
        self.model = getattr(self.library, case.algorithm.upper())(
            "CnnPolicy" if case.atari else "MlpPolicy",
            env,
            policy_kwargs=self.policy_options(case),
            seed=0,
            device=device,
            **params,
        )
        # Without a logger of ours, each call of `learn` would make one, and a folder for it.
        self.model.set_logger(Logger(folder=None, output_formats=[]))

    def policy_options(self, case: Case) -> dict[str, Any]:
        options = {
            "net_arch": list(case.net_arch),
            "activation_fn": self.activations[case.activation],
        }
        if case.recipe:
            options |= {"features_extractor_class": Cnn, "features_extractor_kwargs": case.cnn}
        return options | {"n_critics": CRITICS} if case.algorithm in ("td3", "sac") else options

    def train(self, steps: int) -> None:
        self.model.learn(steps, log_interval=None, reset_num_timesteps=False)

    def progress(self) -> Progress:
        model, updates = self.model, self.model._n_updates
        if hasattr(model, "n_epochs"):  # PPO counts its epochs
            updates *= model.n_steps // model.batch_size
        return Progress(model.num_timesteps, updates, self.compile_seconds())

    def notices(self) -> list[str]:
        return [f"Trains without {', '.join(self._ignored)}."] if self._ignored else []

    def compile_seconds(self) -> float:
        return 0.0


def _make_env(case: Case) -> Any:
    if not case.atari:
        return make_vec_env(case.env, case.n_envs, seed=0)
    gym.register_envs(ale_py)
    screen = {"screen_size": case.screen_size}
    games = make_atari_env(case.env, case.n_envs, seed=0, wrapper_kwargs=screen)
    return VecFrameStack(games, n_stack=4)
