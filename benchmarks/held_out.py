"""Runs a command of the tuner as if no settings were known for one environment.

python -m benchmarks.held_out CartPole-v1 run study.yaml
"""

import sys
from contextlib import AbstractContextManager
from unittest import mock

from tuner import cli
from tuner.study.configs import portfolio


def without(env_id: str) -> AbstractContextManager[object]:
    """Hides each entry for any version of the environment, even one that other tasks share."""
    others = [entry for entry in portfolio.entries() if entry.steps_on([env_id]) is None]
    return mock.patch.object(portfolio, "entries", return_value=others)


if __name__ == "__main__":
    with without(sys.argv.pop(1)):
        cli.main()
