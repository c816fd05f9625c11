"""What the bundled studies of other kinds of environment learn, and what prefill gains.

    python -m benchmarks.environments [CASE ...]

A study's baseline is trained, and each seed's greedy policy plays beside random actions from the
same starts. Each result is appended to the results file as it comes, and is not measured again.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.winners import Result, Results, tuner
from trainables.common.data import Array
from trainables.envs.bundled.prices import generated_prices

# Nothing is chosen, so the portfolio needs no days to choose on.
WITHOUT_A_SEARCH = ("env.kwargs.span=[0, 0.8]", "eval_env.kwargs.span=[0.8, 1]")
MOUNTAIN_CAR = """
algorithm: dqn
env: MountainCar-v0
steps: 30_000
seeds: 5
eval: {every: 5000}
params:
  learning_rate: 1e-3
  n_steps: 5
  gamma: 0.98
  batch_size: 128
  target_update_interval: 250
  normalize_observations: true
"""


def swing(observation: Array) -> int:
    """The expert on MountainCar pushes the way that it is going."""
    return 2 if observation[1] >= 0 else 0


def beside_random(study: str, seeds: int, *sets: str) -> Result:
    with tempfile.TemporaryDirectory(prefix="environment-") as scratch:
        options = (f"--set={one}" for one in (f"seeds={seeds}", *sets))
        runs = tuner(scratch, "train", study, "--out=out", *options)["runs"]
        at_random = [
            tuner(scratch, "eval", "out", f"--seed={run['seed']}", "--epsilon=1") for run in runs
        ]
    return {
        name: [round(one["eval_return"], 3) for one in each]
        for name, each in (("trained", runs), ("random", at_random))
    }


def without_the_pattern() -> Result:
    """The control: the same daily changes, in an order that tells nothing."""
    prices = generated_prices()
    changes = np.random.default_rng(0).permutation(prices[1:] / prices[:-1])
    with tempfile.TemporaryDirectory(prefix="prices-") as scratch:
        file, names = Path(scratch, "prices.csv"), ",".join("abcdefgh"[: prices.shape[1]])
        np.savetxt(file, changes.cumprod(0), delimiter=",", header=names, comments="")
        own = (f"{key}.kwargs.prices={file}" for key in ("env", "eval_env"))
        return beside_random("portfolio", 3, *WITHOUT_A_SEARCH, *own)


def prefilled(*sets: str) -> Result:
    with tempfile.TemporaryDirectory(prefix="prefill-") as scratch:
        Path(scratch, "study.yaml").write_text(f"{MOUNTAIN_CAR}import_path: {Path.cwd()}")
        options = (f"--set={one}" for one in ("objective=eval_return", *sets))
        runs = tuner(scratch, "train", "study.yaml", "--out=out", *options)["runs"]
        curve = tuner(scratch, "show", "out", "0")["curve"]
    return {"curve": curve, "at the end": [run["eval_return"] for run in runs]}


EXPERT = "prefill={expert: 'benchmarks.environments:swing', steps: 5000}"
CASES: dict[str, Callable[[], Result]] = {
    "minigrid": partial(beside_random, "minigrid", 3),
    "tiger_deer": partial(beside_random, "tiger_deer", 3),
    "car_racing": partial(beside_random, "car_racing", 1, "steps=20_000"),
    "reacher": partial(beside_random, "reacher", 3),
    "portfolio": partial(beside_random, "portfolio", 3, *WITHOUT_A_SEARCH),
    "portfolio-shuffled": without_the_pattern,
    "prefill-none": prefilled,
    "prefill-random": partial(prefilled, EXPERT, "prefill.epsilon=1"),
    "prefill-expert": partial(prefilled, EXPERT),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--results", type=Path, default=Path("runs/environments.jsonl"))
    arguments = parser.parse_args()
    results = Results(arguments.results)
    for name in arguments.cases:
        print(f"{name}: {results.get(name, CASES[name])}", flush=True)


if __name__ == "__main__":
    main()
