"""TPE with ASHA against random search without pruning, at an equal budget of environment steps.

    python -m benchmarks.search [dqn] [sac]

Random search gets the steps that the other spent, rounded up to whole trials. Neither confirms nor
has a baseline or the task's known settings. Each winner is then trained on ten unseen seeds.
"""

import argparse
import json
import math
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.winners import Results, judge, mean_text, print_header, print_row, search
from tuner.study.file.parsing import parse

UNSEEN_SEEDS, METRIC = 10, "last_10_average_returns"
STEPS = {"dqn": 24_000, "sac": 6_000}
STUDIES = {
    "dqn": """
algorithm: dqn
env: {id: CartPole-v1, n_envs: 4}
params:
  learning_rate: {loguniform: [1e-5, 1e-1]}
  gamma: {one_minus: {loguniform: [0.001, 0.2]}}
  n_steps: {int: [1, 8]}
  target_update_interval: {logint: [10, 10000]}
  exploration_fraction: {uniform: [0.02, 0.5]}
  exploration_final_eps: {loguniform: [0.005, 0.2]}
  batch_size: 64
  train_freq: 1
  learning_starts: 1000
""",
    "sac": """
algorithm: sac
env: {id: Pendulum-v1}
params:
  learning_rate: {loguniform: [1e-5, 1e-1]}
  gamma: {one_minus: {loguniform: [0.001, 0.2]}}
  tau: {loguniform: [0.001, 0.2]}
  n_steps: {int: [1, 8]}
  ent_coef: {loguniform: [0.001, 3]}
  net_arch: [64, 64]
  batch_size: 64
""",
}


def measured(results: Results, study: dict[str, Any], local: bool) -> tuple[str, int]:
    """The winner's score on unseen seeds, and the steps that the search spent."""
    run = partial(search, study, local=local, held_out=study["env"]["id"])
    found = results.get(json.dumps(study), run)
    unseen = judge(results, found["winner"], UNSEEN_SEEDS, METRIC)
    return mean_text(unseen), found["cost"]["search_steps"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(STUDIES))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--trials", type=int, default=40, help="of TPE with ASHA")
    parser.add_argument("--steps", type=int, help="of a full trial")
    parser.add_argument("--local", action="store_true", help="search without Ray")
    parser.add_argument("--results", type=Path, default=Path("runs/search.jsonl"))
    arguments = parser.parse_args()
    results = Results(arguments.results)
    print_header("task", "repeat", "steps", "TPE and ASHA", "random search", "its trials")
    for task in arguments.tasks:
        for repeat in range(arguments.repeats):
            full = arguments.steps or STEPS[task]
            study = parse(STUDIES[task], task).data
            study |= {"seed": repeat, "steps": full, "confirm": False, "baseline": False}
            ours, steps = measured(results, study | {"trials": arguments.trials}, arguments.local)
            plain = {"search": "random", "scheduler": "none", "trials": math.ceil(steps / full)}
            theirs, _ = measured(results, study | plain, arguments.local)
            print_row(task, repeat, f"{steps:,}", ours, theirs, plain["trials"])


if __name__ == "__main__":
    main()
