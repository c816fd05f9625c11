"""Our search beside RL Zoo's `--optimize`, on one core and in a third of its wall time.

    python -m benchmarks.zoo

DQN on CartPole-v1. Zoo runs TPE with its median pruner; we get its ranges, and start-up and
confirmation count against us. Each winner is trained by its own library on five unseen seeds,
and plays ten greedy episodes. Three repeats take hours; each result is saved as it comes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.winners import FIRST_UNSEEN_SEED, Result, Results, search_and_retrain

UNSEEN_SEEDS, EPISODES, ENV = 5, 10, "CartPole-v1"
# The ranges of `sample_dqn_params` in RL Zoo 2.9.2. It derives gradient_steps from train_freq, so
# that there is an update for every 1 to 10 steps, and mostly for few. We cannot tie two keys, so
# one update after a log-uniform train_freq gives the same rates.
STUDY = """
algorithm: dqn
env: CartPole-v1
objective: eval_return
trials: 1000
params:
  gamma: {one_minus: {loguniform: [0.0001, 0.03]}}
  batch_size: {choice: [4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048]}
  learning_rate: {loguniform: [1e-5, 0.002]}
  train_freq: {logint: [1, 10]}
  gradient_steps: 1
  exploration_final_eps: {uniform: [0, 0.2]}
  exploration_fraction: {uniform: [0, 0.5]}
  target_update_interval: {logint: [1, 20000]}
  net_arch: {choice: [[64, 64], [256, 256], [400, 300]]}
  buffer_size: 100_000
  learning_starts: 1000
"""


def zoo(repeat: int, trials: int, steps: int) -> Result:
    import optuna
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    with tempfile.TemporaryDirectory(prefix="zoo-") as scratch:
        storage = f"sqlite:///{scratch}/study.db"

        def train(*options: object) -> None:
            command = [sys.executable, "-m", "rl_zoo3.train", "--algo=dqn", f"--env={ENV}"]
            command += [f"--n-timesteps={steps}", f"--storage={storage}"]
            command += ["--num-threads=1", "--device=cpu", "--verbose=0", *map(str, options)]
            subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)

        started, used = time.perf_counter(), _processor_seconds()
        search = ("--sampler=tpe", "--pruner=median", f"--n-trials={trials}", "--no-optim-plots")
        train("--optimize-hyperparameters", "--study-name=zoo", f"--seed={repeat}", *search)
        # Other work on its core would stretch Zoo's wall time, and our budget with it.
        seconds = min(time.perf_counter() - started, _processor_seconds() - used)
        best, unseen = optuna.load_study(study_name="zoo", storage=storage).best_trial, []
        winner = options_to_retrain(best, storage)
        for seed in range(FIRST_UNSEEN_SEED, FIRST_UNSEEN_SEED + UNSEEN_SEEDS):
            train(*winner, f"--seed={seed}", "--eval-freq=-1", "-f", seed)
            model = DQN.load(Path(scratch, str(seed), "dqn", f"{ENV}_1", f"{ENV}.zip"))
            mean, _ = evaluate_policy(model, make_vec_env(ENV, seed=2 * seed), EPISODES)
            unseen.append(float(mean))
    return {"seconds": seconds, "reported": best.value, "winner": best.params, "unseen": unseen}


def options_to_retrain(trial: Any, storage: str) -> list[str]:
    """Zoo takes `--trial-id=0` for none given, so the trial becomes number 1 of another study."""
    import optuna

    optuna.create_study(study_name="winner", storage=storage).add_trials([trial, trial])
    return ["--study-name=winner", "--trial-id=1"]


def _processor_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, nargs="+", default=[0, 1, 2], help="their seeds")
    parser.add_argument("--trials", type=int, default=20, help="of Zoo's search")
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--core", type=int, default=max(os.sched_getaffinity(0)))
    parser.add_argument("--results", type=Path, default=Path("runs/zoo.jsonl"))
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {arguments.core})
    results = Results(arguments.results)
    print("| repeat | tuner | minutes | it reported | on unseen seeds | each |")
    print("| --- " * 6 + "|")
    for repeat in arguments.repeats:
        key = f"{repeat} {arguments.trials} {arguments.steps}"
        theirs = results.get(f"zoo {key}", partial(zoo, repeat, arguments.trials, arguments.steps))
        limit = 0.98 * theirs["seconds"] / 3  # the rest is for Python to start and Ray to stop
        sets = [f"seed={repeat}", f"steps={arguments.steps}", f"time_limit={limit}"]
        run = partial(search_and_retrain, STUDY, sets, UNSEEN_SEEDS, "eval_return")
        for name, result in (("RL Zoo", theirs), ("ours", results.get(f"ours {key}", run))):
            each = ", ".join(f"{value:.0f}" for value in result["unseen"])
            numbers = (result["seconds"] / 60, result["reported"], fmean(result["unseen"]))
            row = (repeat, name, *(f"{number:.1f}" for number in numbers), each)
            print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    main()
