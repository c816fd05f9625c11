"""The learners. Each file holds one algorithm's params, acting and update function."""

from typing import Any

from trainables.algorithms.base import Learner
from trainables.algorithms.dqn import DQN
from trainables.algorithms.ppo import PPO
from trainables.algorithms.sac import SAC
from trainables.algorithms.td3 import DDPG, TD3

LearnerType = type[Learner[Any]]
ALGORITHMS: dict[str, LearnerType] = {"dqn": DQN, "td3": TD3, "ddpg": DDPG, "sac": SAC, "ppo": PPO}
