"""Configurations that train in a moment."""

from building import ON_CPU
from trainables.config import TrainingConfig

SMALL = {"net_arch": [8], "batch_size": 8, "train_freq": 1, "learning_starts": 20}


def config(algorithm="dqn", env="CartPole-v1", params=None, **keys):
    settings = {"algorithm": algorithm, "env": env, "steps": 300, "params": SMALL | (params or {})}
    keys = {"eval": {"episodes": 2, "max_steps": 20}} | keys
    return TrainingConfig.model_validate(settings | ON_CPU | keys)
