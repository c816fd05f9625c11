"""Greedy returns under the same settings, ours and, on request, Stable-Baselines3's.

    python -m benchmarks.learning [--peer] [--seeds N] [CASE ...]

Each result is appended to the results file as it comes, and is not measured again.
"""

import argparse
import statistics
from functools import partial
from pathlib import Path
from typing import Any

from scipy import stats

from benchmarks.winners import Results
from trainables.config import TrainingConfig
from trainables.envs.config import EnvConfig
from trainables.training.build import Training
from tuner.exchange.sb3.names import SCHEDULE_KEYS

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
    "ppo-cartpole": {
        "env": {"id": "CartPole-v1", "n_envs": 8},
        "steps": 100_000,
        "params": {
            "n_steps": 32,
            "batch_size": 256,
            "gae_lambda": 0.8,
            "gamma": 0.98,
            "n_epochs": 20,
            "learning_rate": 1e-3,
            "lr_schedule": "linear",
            "clip_range": 0.2,
            "clip_range_schedule": "linear",
        },
    },
    "ppo-pendulum": {
        "env": {"id": "Pendulum-v1", "n_envs": 4},
        "steps": 100_000,
        "params": {
            "n_steps": 1024,
            "gamma": 0.9,
            "learning_rate": 1e-3,
            "use_sde": True,
            "sde_sample_freq": 4,
        },
    },
    "ppo-lander": {
        "env": {"id": "LunarLander-v3", "n_envs": 16},
        "steps": 1_000_000,
        "params": {
            "n_steps": 1024,
            "gae_lambda": 0.98,
            "gamma": 0.999,
            "n_epochs": 4,
            "ent_coef": 0.01,
        },
    },
}
# Stable-Baselines3 asks for pictures, for which LunarLander simulates every particle of exhaust.
UNRENDERED = {"render_mode": None}


def ours(name: str, seed: int) -> float:
    settings = CASES[name] | {"algorithm": name.partition("-")[0], "seed": seed, "compile": True}
    training = Training(TrainingConfig.model_validate(settings))
    while not training.done:
        report = training.advance()
    score = report.metrics["eval_return"]
    assert score is not None
    return score


def peer_model(name: str, seed: int) -> Any:
    import numpy as np
    import stable_baselines3 as sb3
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.noise import NormalActionNoise
    from stable_baselines3.common.utils import LinearSchedule

    case, algorithm = CASES[name], name.partition("-")[0]
    task = EnvConfig.model_validate(case["env"])
    params, env = dict(case["params"]), make_vec_env(task.id, task.n_envs, env_kwargs=UNRENDERED)
    for key, schedule in SCHEDULE_KEYS.items():
        if params.pop(schedule, None):
            params[key] = LinearSchedule(params[key], 0.0, 1.0)  # as Zoo reads lin_0.2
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
    env = make_vec_env(
        EnvConfig.model_validate(case["env"]).id, seed=1000 + seed, env_kwargs=UNRENDERED
    )
    mean, _ = evaluate_policy(model, env, 10)
    return float(mean)


def difference(ours: list[float], theirs: list[float]) -> str:
    """The difference of the means, with Welch's 95% interval."""
    gap = statistics.fmean(ours) - statistics.fmean(theirs)
    if len(set(ours)) == len(set(theirs)) == 1:
        return f"{gap:.1f} on every seed"
    low, high = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    return f"{gap:.1f} ({low:.1f} to {high:.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--peer", action="store_true", help="train Stable-Baselines3 too")
    parser.add_argument("--seeds", type=int, default=3, help="how many, counting from 0")
    parser.add_argument("--results", type=Path, default=Path("runs/learning.jsonl"))
    arguments = parser.parse_args()
    results = Results(arguments.results)
    for name in arguments.cases:
        by_library = []
        for train in (ours, peer) if arguments.peer else (ours,):
            returns = [
                results.get(f"{name} {train.__name__} {seed}", partial(train, name, seed))
                for seed in range(arguments.seeds)
            ]
            each = ", ".join(f"{value:.1f}" for value in returns)
            print(f"{name} {train.__name__}: median {statistics.median(returns):.1f} ({each})")
            by_library.append(returns)
        if arguments.peer and arguments.seeds > 1:
            print(f"{name} ours less the peer's: {difference(*by_library)}")


if __name__ == "__main__":
    main()
