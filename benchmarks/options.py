"""What hindsight, memory and each family of networks achieve, on three seeds.

    python -m benchmarks.options [hindsight | memory | networks ...]

Each result is appended to the results file as it comes, and is not measured again.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.winners import Results
from trainables.common.data import Array
from trainables.config import TrainingConfig
from trainables.networks.bodies import BODIES
from trainables.training.build import Training

Settings = dict[str, Any]


class TMaze(gym.Env[Array, int]):
    """A sign shows left or right. Ten steps of corridor later, that turn pays 1."""

    observation_space = gym.spaces.Box(-1, 1, (2,))
    action_space = gym.spaces.Discrete(2)  # type: ignore[assignment]
    CORRIDOR = 10

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, Settings]:
        super().reset(seed=seed)
        self._side, self._place = int(self.np_random.integers(2)), 0
        return np.array([2 * self._side - 1, 0], np.float32), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, Settings]:
        self._place += 1
        seen, over = [0, self._place == self.CORRIDOR], self._place > self.CORRIDOR
        return np.array(seen, np.float32), float(over and action == self._side), over, False, {}


SMALL = {"net_arch": [64, 64], "learning_rate": 1e-3}
# What is measured, the study, and the values that one of its params takes in turn.
CASES: dict[str, tuple[str, Settings, str, list[Any]]] = {
    "hindsight": (
        "success_rate",
        {
            "algorithm": "sac",
            "env": "gymnasium_robotics:FetchReach-v4",
            "steps": 3000,
            "eval": {"episodes": 50},
            "params": SMALL
            | {"gamma": 0.95, "ent_coef": "auto_0.1", "learning_starts": 1000}
            | {"normalize_observations": True},
        },
        "hindsight",
        ["future", None],
    ),
    "memory": (
        "eval_return",
        {
            "algorithm": "dqn",
            "env": "benchmarks.options:TMaze",
            "steps": 10_000,
            "eval": {"episodes": 200},
            "params": SMALL | {"target_update_interval": 200, "gamma": 0.95},
        },
        "recurrent",
        [{"length": 12, "width": 32}, None],
    ),
    "networks": (
        "eval_return",
        {
            "algorithm": "sac",
            "env": "Pendulum-v1",
            "steps": 10_000,
            "eval": {"episodes": 20},
            "params": SMALL | {"gamma": 0.98, "tau": 0.01, "batch_size": 128},
        },
        "network",
        [
            *BODIES,
            {"dropout": 0.01},
            {"layer_norm": True},
            {
                "name": "fourier",
                "distribution": "loguniform",
                "learned": False,
                "raw_input": False,
            },
        ],
    ),
}


def measure(metric: str, settings: Settings) -> list[float | None]:
    training = Training(TrainingConfig.model_validate(settings | {"seeds": 3, "compile": True}))
    while not training.done:
        training.advance()
    return [own[metric] for own in training.seed_metrics()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--steps", type=int, help="in place of each case's own")
    parser.add_argument("--results", type=Path, default=Path("runs/options.jsonl"))
    arguments = parser.parse_args()
    results = Results(arguments.results)
    for metric, study, key, values in (CASES[name] for name in arguments.cases):
        for value in values:
            settings = study | {"params": study["params"] | {key: value}}
            settings["steps"] = arguments.steps or study["steps"]
            each = results.get(repr(settings), partial(measure, metric, settings))
            print(f"{key}: {value}: {metric} {', '.join(f'{x:.2f}' for x in each)}", flush=True)


if __name__ == "__main__":
    main()
