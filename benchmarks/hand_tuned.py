"""Eight minutes on two cores, from ranges as wide as RL Zoo's, against Zoo's hand-tuned entry.

    python -m benchmarks.hand_tuned [cartpole] [mountain_car] [acrobot]

DQN gets the entry's steps. Each task is searched as a user would, with its entry among the known
settings, and as if it were a new task, without. The entry and each winner are trained by our
learner on unseen seeds, and play ten greedy episodes. Each result is saved as it comes.
"""

import argparse
import os
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks import zoo_ranges
from benchmarks.winners import Results, judge, lead_text, mean_text, print_header, print_row, search
from tuner.study.configs import portfolio

METRIC = "eval_return"
TASKS = {"cartpole": "CartPole-v1", "mountain_car": "MountainCar-v0", "acrobot": "Acrobot-v1"}
# Zoo's search takes these two from the task's entry, which a new task would not have.
PARAMS = zoo_ranges.DQN | {"buffer_size": {"logint": [10_000, 1_000_000]}, "learning_starts": 1000}


def hand_tuned(env: str, steps: int | None) -> dict[str, Any]:
    entry = next(e for e in portfolio.entries() if "dqn" in e.algorithms and e.steps_on([env]))
    steps = steps or entry.steps_on([env])
    return {"algorithm": "dqn", "env": env, "steps": steps, "params": entry.params}


def compare(name: str, arguments: argparse.Namespace) -> None:
    results, env = Results(arguments.results), TASKS[name]
    entry, limit = hand_tuned(env, arguments.steps), round(60 * arguments.minutes)
    theirs = judge(results, entry, arguments.seeds, METRIC)
    for repeat, known in product(arguments.repeats, arguments.entry):
        study = entry | {"params": PARAMS, "objective": METRIC, "seed": repeat, "time_limit": limit}
        found = results.get(
            f"{name} {known} its entry, repeat {repeat}, {limit} s, {entry['steps']} steps, "
            f"cores {len(arguments.cores)}, local {arguments.local}",
            partial(
                search, study, local=arguments.local, held_out=None if known == "with" else env
            ),
        )
        ours = judge(results, found["winner"], arguments.seeds, METRIC)
        scores = (mean_text(theirs), mean_text(ours), lead_text(ours, theirs))
        print_row(name, known, repeat, found["seconds"] / 60, found["trials"], *scores)


def main() -> None:
    both, cores = ["without", "with"], sorted(os.sched_getaffinity(0))[-2:]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=["cartpole", "mountain_car"])
    parser.add_argument("--entry", nargs="+", choices=both, default=both, help="the task's own")
    parser.add_argument("--minutes", type=float, default=8)
    parser.add_argument("--repeats", type=int, nargs="+", default=[0], help="their seeds")
    parser.add_argument("--steps", type=int, help="of a full trial")
    parser.add_argument("--seeds", type=int, default=20, help="unseen ones, for each winner")
    parser.add_argument("--cores", type=int, nargs="+", default=cores)
    parser.add_argument("--local", action="store_true", help="search without Ray, on one core")
    parser.add_argument("--results", type=Path, default=Path("runs/hand_tuned.jsonl"))
    arguments = parser.parse_args()
    os.sched_setaffinity(0, arguments.cores)
    scores = ("hand-tuned", "our winner", "our lead")
    print_header("task", "its entry", "repeat", "minutes", "trials", *scores)
    for name in arguments.tasks:
        compare(name, arguments)


if __name__ == "__main__":
    main()
