"""The learner that a configuration's `algorithm` names: one of ours, or a user's own."""

from typing import Any

from trainables.algorithms import ALGORITHMS
from trainables.algorithms.base import Learner
from trainables.own.learner import OwnLearner


def learner_type(algorithm: str) -> type[Learner[Any]]:
    return ALGORITHMS.get(algorithm, OwnLearner)
