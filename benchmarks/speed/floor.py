"""A lower bound on a step's time: its matrix products at the peak rate, plus the environment."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import ale_py
import gymnasium as gym
import numpy as np
import torch
from ale_py.vector_env import AtariVectorEnv

from benchmarks.speed.cases import Case
from benchmarks.speed.flops import update_flops

SIZES = {"cpu": (128, 256, 512), "cuda": (2048, 4096)}
SECONDS_A_PRODUCT = 0.02


class Floor:
    """Takes turns like a contender, since the machine's speed drifts for it too."""

    def __init__(self, case: Case, device: str) -> None:
        self.case = case
        self.env = _Game(case.env, case.screen_size) if case.atari else _BareEnv(case.env)
        self.flops = update_flops(
            case, self.env.observation_shape, gym.spaces.flatdim(self.env.actions)
        )
        self.products = _products(device)

    def take_turn(self, steps: int) -> dict[str, float]:
        rate = max(flops / _seconds_a_call(product) for flops, product in self.products)
        actions = [self.env.actions.sample() for _ in range(steps)]
        started = time.perf_counter()
        for action in actions:
            self.env.step(action)
        env_seconds = time.perf_counter() - started
        return {
            "seconds": env_seconds + self.case.updates_in(steps) * self.flops / rate,
            "steps": steps,
            "env_seconds": env_seconds,
            "flops_an_update": self.flops,
            "flops_a_second": rate,
        }


class _BareEnv:
    """Without Gymnasium's wrappers, which a trainer could do without too."""

    def __init__(self, name: str) -> None:
        self._env = gym.make(name).unwrapped
        self._limit, self._age = gym.spec(name).max_episode_steps, 0
        self.observation_shape: tuple[int, ...] = self._env.reset(seed=0)[0].shape
        self.actions = self._env.action_space
        self.actions.seed(0)

    def step(self, action: Any) -> None:
        self._age += 1
        if self._env.step(action)[2] or self._age == self._limit:
            self._env.reset()
            self._age = 0


class _Game:
    """ALE's native preprocessing, the fastest way to a stack of four frames."""

    def __init__(self, name: str, side: int) -> None:
        gym.register_envs(ale_py)
        game = gym.spec(name).kwargs["game"]
        self._env: Any = AtariVectorEnv(game, 1, num_threads=1, img_height=side, img_width=side)
        self.observation_shape: tuple[int, ...] = self._env.reset(seed=0)[0].shape[1:]
        self.actions: gym.Space[Any] = self._env.single_action_space
        self.actions.seed(0)

    def step(self, action: Any) -> None:
        self._env.step(np.array([action]))


def _products(device: str) -> list[tuple[int, Callable[[], object]]]:
    """PyTorch and NumPy bring different BLAS libraries, and which is faster depends on the CPU."""
    products: list[tuple[int, Callable[[], object]]] = []
    for size in SIZES[device]:
        left, right, out = torch.randn(3, size, size, device=device)
        if device == "cuda":
            torch.set_float32_matmul_precision("high")  # TF32, as in our training
            calls = [partial(_on_gpu, left, right, out)]
        else:
            calls = [
                partial(torch.mm, left, right, out=out),
                partial(np.matmul, left.numpy(), right.numpy(), out=out.numpy()),
            ]
        products += [(2 * size**3, call) for call in calls]
    return products


def _on_gpu(left: torch.Tensor, right: torch.Tensor, out: torch.Tensor) -> object:
    torch.mm(left, right, out=out)
    torch.cuda.synchronize()
    return out


def _seconds_a_call(call: Callable[[], object]) -> float:
    call()
    calls, started = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < SECONDS_A_PRODUCT:
        call()
        calls += 1
    return elapsed / max(calls, 1)
