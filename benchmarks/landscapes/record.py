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
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas
from scipy.stats import qmc

from benchmarks import zoo_ranges
from benchmarks.landscapes.table import PREFIX
from benchmarks.winners import Results
from trainables.common import atomic, seeding
from trainables.config import TrainingConfig
from trainables.training.base import Diverged
from trainables.training.build import Training
from tuner.space import space, ties

Values = dict[str, Any]
EVALUATIONS, EPISODES = 10, 5
RANGES: dict[str, Values] = {"dqn": zoo_ranges.DQN, "sac": zoo_ranges.SAC}
BATCH_SIZES: list[int] = RANGES["dqn"]["batch_size"]["choice"]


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


def configurations(algorithm: str, max_batch_size: int) -> Iterator[Values]:
    sizes = [size for size in BATCH_SIZES if size <= max_batch_size]
    ranges = RANGES[algorithm] | {"batch_size": {"choice": sizes}}
    tree = {"params": space.parse(ranges, ("params",), [])}
    dimensions = list(space.dimensions(tree))
    sobol = qmc.Sobol(len(dimensions), seed=0)
    while True:
        point = {
            one.label: int(at * len(one.options)) if isinstance(one, space.Choice) else at
            for one, at in zip(dimensions, sobol.random(1)[0].tolist(), strict=True)
        }
        params = ties.resolve(space.realise(tree, point))["params"]
        if params["gradient_steps"]:  # a tie may round to 0
            yield params


def columns_of(algorithm: str, params: Values) -> Values:
    """Numbers that vary independently, as a landscape's keys must."""
    columns = params.copy()
    columns["width"], updates = columns.pop("net_arch")[0], columns.pop("gradient_steps")
    if algorithm == "dqn":  # SAC makes one update for each step
        columns["updates_per_step"] = updates / params["train_freq"]
    return {PREFIX + key: value for key, value in columns.items()}


def settings_of(task: Task, values: Values, seed: int) -> Values:
    params = task.fixed | values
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
        drawn = list(
            islice(configurations(task.algorithm, arguments.max_batch_size), arguments.configs)
        )
        # Builds the kernels and finishes the imports, which no run is to pay for.
        smallest = drawn[0] | {"batch_size": 4, "net_arch": [8, 8], "learning_starts": 0}
        train(settings_of(task._replace(steps=2 * EVALUATIONS), smallest, 0), arguments.compile)
        for number, values in enumerate(drawn):
            columns = columns_of(task.algorithm, values)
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
