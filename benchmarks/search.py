"""TPE with ASHA against random search without pruning, at an equal budget of environment steps.

    python -m benchmarks.search [dqn] [sac]

Random search gets the steps that the other spent, rounded up to whole trials. Neither confirms nor
has a baseline. Each winner is then trained on ten seeds that no search saw.
"""

import argparse
import math
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.winners import Results, search_and_retrain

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
env: Pendulum-v1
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(STUDIES))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--trials", type=int, default=40, help="of TPE with ASHA")
    parser.add_argument("--results", type=Path, default=Path("runs/search.jsonl"))
    arguments = parser.parse_args()
    results = Results(arguments.results)
    print("| task | repeat | steps | TPE and ASHA | random search | its trials |")
    print("| --- " * 6 + "|")
    for task in arguments.tasks:
        for repeat in range(arguments.repeats):
            shared = [f"seed={repeat}", f"steps={STEPS[task]}", "confirm=false", "baseline=false"]

            def measured(name: str, sets: list[str], task: str = task) -> tuple[float, int]:
                run = partial(search_and_retrain, STUDIES[task], sets, UNSEEN_SEEDS, METRIC)
                result = results.get(f"{task} {name} {' '.join(sets)}", run)
                return fmean(result["unseen"]), result["cost"]["search_steps"]

            ours, steps = measured("tpe", [*shared, f"trials={arguments.trials}"])
            trials = math.ceil(steps / STEPS[task])
            plain = ["search=random", "scheduler=none", f"trials={trials}"]
            theirs, _ = measured("random", shared + plain)
            row = (task, repeat, f"{steps:,}", f"{ours:.1f}", f"{theirs:.1f}", trials)
            print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    main()
