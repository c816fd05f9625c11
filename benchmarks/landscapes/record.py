"""Records a table of our own learners' runs, with their seconds, on RL Zoo's search ranges.

    python -m benchmarks.landscapes.record dqn_cartpole --out runs/tables

Configurations follow a Sobol sequence. Each run is saved as it ends, and the table is rewritten
after each configuration, so a recording can be stopped, used and continued, or given more
configurations or seeds. Seconds are processor time on one thread, with evaluation.
"""

import argparse
import json
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas
from scipy.stats import qmc

from benchmarks.landscapes.table import PREFIX
from benchmarks.winners import Results
from trainables.common import atomic, seeding
from trainables.config import TrainingConfig
from trainables.training.base import Diverged
from trainables.training.build import Training
from tuner.space.distributions import parse_numeric

Values = dict[str, Any]
EVALUATIONS, EPISODES = 10, 5
BATCH_SIZES = [2**power for power in range(2, 12)]
NETWORKS = {64: [64, 64], 256: [256, 256], 400: [400, 300]}
# A list is a choice. As in RL Zoo, a round makes one update for every `subsample_steps` steps.
SHARED: Values = {
    "learning_rate": {"loguniform": [1e-5, 0.002]},
    "gamma": {"one_minus": {"loguniform": [0.0001, 0.03]}},
    "batch_size": BATCH_SIZES,
    "width": list(NETWORKS),
    "train_freq": {"int": [1, 10]},
}
RANGES: dict[str, Values] = {
    "sac": SHARED | {"tau": {"loguniform": [0.001, 0.08]}},
    "dqn": SHARED
    | {
        "subsample_steps": {"int": [1, 8]},
        "target_update_interval": {"logint": [1, 20_000]},
        "exploration_fraction": {"uniform": [0, 0.5]},
        "exploration_final_eps": {"uniform": [0, 0.2]},
    },
}


class Task(NamedTuple):
    algorithm: str
    env: str
    steps: int
    fixed: Values


TASKS = {
    "dqn_cartpole": Task(
        "dqn", "CartPole-v1", 50_000, {"buffer_size": 100_000, "learning_starts": 1000}
    ),
    "dqn_mountain_car": Task(
        "dqn", "MountainCar-v0", 120_000, {"buffer_size": 10_000, "learning_starts": 1000}
    ),
    "sac_pendulum": Task("sac", "Pendulum-v1", 20_000, {"buffer_size": 20_000}),
}


def configurations(algorithm: str, count: int, max_batch_size: int) -> Iterator[Values]:
    """The first ones do not depend on `count`."""
    sizes = [size for size in BATCH_SIZES if size <= max_batch_size]
    ranges = RANGES[algorithm] | {"batch_size": sizes}
    for place in qmc.Sobol(len(ranges), seed=0).random_base2(count.bit_length())[:count].tolist():
        yield {
            key: one[int(at * len(one))]
            if isinstance(one, list)
            else parse_numeric(one, (key,)).value_at(at)
            for (key, one), at in zip(ranges.items(), place, strict=True)
        }


def settings_of(task: Task, values: Values, seed: int) -> Values:
    params = task.fixed | values
    params["net_arch"] = NETWORKS[params.pop("width")]
    params["gradient_steps"] = max(1, params["train_freq"] // params.pop("subsample_steps", 1))
    settings = {"algorithm": task.algorithm, "env": task.env, "steps": task.steps, "seed": seed}
    evaluation = {"every": task.steps // EVALUATIONS, "episodes": EPISODES}
    return settings | {"objective": "eval_return", "eval": evaluation, "params": params}


def train(settings: Values, compile: bool) -> list[tuple[float | None, float]]:
    """The return and the seconds at each evaluation. A diverged run goes on with no returns."""
    started, curve = time.process_time(), list[tuple[float | None, float]]()
    config = TrainingConfig.model_validate(settings | {"compile": compile})
    with closing(Training(config)) as training, suppress(Diverged):
        while not training.done:
            curve.append((training.advance().metrics["score"], time.process_time() - started))
    pace = (time.process_time() - started) * config.eval_every / max(training.steps, 1)
    return curve + [(None, pace * (at + 1)) for at in range(len(curve), EVALUATIONS)]


def main(given: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="+", choices=list(TASKS))
    parser.add_argument("--configs", type=int, default=64)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, help="in place of each task's own")
    parser.add_argument("--max-batch-size", type=int, default=BATCH_SIZES[-1])
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--out", type=Path, default=Path("runs/tables"))
    parser.add_argument("--results", type=Path, default=Path("runs/recorded.jsonl"))
    arguments = parser.parse_args(given)
    if arguments.steps and arguments.steps % EVALUATIONS:
        parser.error(f"--steps must be a multiple of {EVALUATIONS}")
    if arguments.max_batch_size < BATCH_SIZES[0]:
        parser.error(f"--max-batch-size must be at least {BATCH_SIZES[0]}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    results = Results(arguments.results)
    for name in arguments.tasks:
        task, rows = TASKS[name]._replace(steps=arguments.steps or TASKS[name].steps), []
        drawn = list(configurations(task.algorithm, arguments.configs, arguments.max_batch_size))
        # Builds the kernels and finishes the imports, which no run is to pay for.
        smallest = drawn[0] | {"batch_size": 4, "width": 64, "learning_starts": 0}
        train(settings_of(task._replace(steps=2 * EVALUATIONS), smallest, 0), arguments.compile)
        for number, values in enumerate(drawn):
            columns = {PREFIX + key: value for key, value in values.items()}
            for seed in range(arguments.seeds):
                settings = settings_of(task, values, seeding.derive(number, "table", seed))
                key = json.dumps([settings, arguments.compile])
                curve = results.get(key, partial(train, settings, arguments.compile))
                for at, (score, seconds) in enumerate(curve, 1):
                    row = {"run_id": number, "seed": seed, "budget": at * task.steps // EVALUATIONS}
                    rows.append(row | {"performance": score, "seconds": seconds} | columns)
            with atomic.replacing(arguments.out / f"{name}.csv.gz") as draft:
                table = pandas.DataFrame(rows)
                table.to_csv(draft, index=False, float_format="%.6g", compression="gzip")
            print(f"{name}: configuration {number} takes {rows[-1]['seconds']:.1f} s", flush=True)


if __name__ == "__main__":
    main()
