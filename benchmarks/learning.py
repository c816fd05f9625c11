"""Greedy returns under the same settings, ours and, on request, Stable-Baselines3's.

    python -m benchmarks.learning [--peer] [--seeds N] [CASE ...]

Each result is appended to the results file as it comes, and is not measured again.
"""

import argparse
import statistics
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.winners import Results
from trainables.config import TrainingConfig
from trainables.training.build import Training

# From hyperparams/ in RL Baselines3 Zoo 2.9.2. Hopper's are the TD3 paper's, on a smaller network.
CASES: dict[str, dict[str, Any]] = {
    "dqn": {
        "env": "CartPole-v1",
        "steps": 50_000,
        "params": {
            "learning_rate": 2.3e-3,
            "batch_size": 64,
            "buffer_size": 100_000,
            "learning_starts": 1000,
            "gamma": 0.99,
            "target_update_interval": 10,
            "train_freq": 256,
            "gradient_steps": 128,
            "exploration_fraction": 0.16,
            "exploration_final_eps": 0.04,
            "net_arch": [256, 256],
        },
    },
    "sac": {"env": "Pendulum-v1", "steps": 20_000, "params": {"learning_rate": 1e-3}},
    "td3": {
        "env": "Pendulum-v1",
        "steps": 20_000,
        "params": {
            "learning_rate": 1e-3,
            "gamma": 0.98,
            "buffer_size": 200_000,
            "learning_starts": 10_000,
            "noise_std": 0.1,
            "net_arch": [400, 300],
        },
    },
    "td3-hopper": {
        "env": "Hopper-v5",
        "steps": 200_000,
        "params": {
            "learning_rate": 1e-3,
            "batch_size": 100,
            "learning_starts": 10_000,
            "noise_std": 0.1,
            "net_arch": [128, 128],
        },
    },
}


def ours(name: str, seed: int) -> float:
    settings = CASES[name] | {"algorithm": name.partition("-")[0], "seed": seed, "compile": True}
    training = Training(TrainingConfig.model_validate(settings))
    while not training.done:
        report = training.advance()
    score = report.metrics["eval_return"]
    assert score is not None
    return score


def peer_model(name: str, seed: int) -> Any:
    import gymnasium as gym
    import numpy as np
    import stable_baselines3 as sb3
    from stable_baselines3.common.noise import NormalActionNoise

    case, algorithm = CASES[name], name.partition("-")[0]
    params, env = dict(case["params"]), gym.make(case["env"])
    if "net_arch" in params:
        params["policy_kwargs"] = {"net_arch": params.pop("net_arch")}
    if "noise_std" in params:
        mean = np.zeros(env.action_space.shape or ())  # each joint draws its own noise
        params["action_noise"] = NormalActionNoise(mean, mean + params.pop("noise_std"))
    return getattr(sb3, algorithm.upper())("MlpPolicy", env, seed=seed, **params)


def peer(name: str, seed: int) -> float:
    import torch
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    torch.set_num_threads(1)
    case, model = CASES[name], peer_model(name, seed)
    model.learn(case["steps"])
    mean, _ = evaluate_policy(model, make_vec_env(case["env"], seed=1000 + seed), 10)
    return float(mean)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--peer", action="store_true", help="train Stable-Baselines3 too")
    parser.add_argument("--seeds", type=int, default=3, help="how many, counting from 0")
    parser.add_argument("--results", type=Path, default=Path("runs/learning.jsonl"))
    arguments = parser.parse_args()
    results = Results(arguments.results)
    for name in arguments.cases:
        for train in (ours, peer) if arguments.peer else (ours,):
            returns = [
                results.get(f"{name} {train.__name__} {seed}", partial(train, name, seed))
                for seed in range(arguments.seeds)
            ]
            each = ", ".join(f"{value:.1f}" for value in returns)
            print(f"{name} {train.__name__}: median {statistics.median(returns):.1f} ({each})")


if __name__ == "__main__":
    main()
