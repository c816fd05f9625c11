"""The learners. Each is one file with its settings, its acting and its one update function."""

from typing import Any

from trainables.algorithms.base import Learner
from trainables.algorithms.dqn import DQN
from trainables.algorithms.sac import SAC
from trainables.algorithms.td3 import DDPG, TD3

ALGORITHMS: dict[str, type[Learner[Any]]] = {"dqn": DQN, "td3": TD3, "ddpg": DDPG, "sac": SAC}
