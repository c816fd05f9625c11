"""Our search beside RL Zoo's `--optimize`, on its ranges, on one core and in a share of its time.

    python -m benchmarks.zoo [cartpole] [pendulum] [--share 0.1]

Zoo runs TPE with its median pruner. Its searches take hours, so their winners and times are kept in
zoo_searches.jsonl. Those times suit only the processor that it names: on another, give --searches a
new file. Start-up and confirmation count against us, and we get no known settings of the task. Both
sides' winners are trained by our learner on unseen seeds, and play ten greedy episodes. Each result
is saved as it comes. zoo_results.jsonl has those in the docs, which --results can show again.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks import zoo_ranges
from benchmarks.speed import machine
from benchmarks.winners import (
    Result,
    Results,
    judge,
    lead_text,
    mean_text,
    print_header,
    print_row,
    search,
)

METRIC = "eval_return"
START_UP_SECONDS = 8.0  # for Python to start and Ray to stop, which a time limit does not cover


@dataclass(frozen=True)
class Task:
    algorithm: str
    env: str
    steps: int
    ranges: dict[str, Any]
    fixed: dict[str, Any] = field(default_factory=dict)
    """The keys that Zoo does not search, and takes from its entry for the task."""

    def study(self, steps: int | None = None) -> dict[str, Any]:
        head = {"algorithm": self.algorithm, "env": self.env, "steps": steps or self.steps}
        return head | {"params": self.ranges | self.fixed}

    def winner(self, drawn: dict[str, Any], steps: int) -> dict[str, Any]:
        """The study that trains what Zoo does for the values that Optuna drew."""
        from rl_zoo3.hyperparams_opt import convert_offpolicy_params

        params = convert_offpolicy_params(drawn)
        network = params.pop("policy_kwargs")
        return self.study(steps) | {"params": params | network | self.fixed}


_CARTPOLE_ENTRY = {"buffer_size": 100_000, "learning_starts": 1000}
# Zoo's entries have 50,000 and 20,000 steps, with which its searches take several hours.
TASKS = {
    "cartpole": Task("dqn", "CartPole-v1", 10_000, zoo_ranges.DQN, _CARTPOLE_ENTRY),
    "pendulum": Task("sac", "Pendulum-v1", 3_000, zoo_ranges.SAC),
}


def zoo_search(task: Task, repeat: int, trials: int, steps: int) -> Result:
    import optuna

    with tempfile.TemporaryDirectory(prefix="zoo-") as scratch:
        storage = f"sqlite:///{scratch}/study.db"
        command = [sys.executable, "-m", "rl_zoo3.train", "--optimize-hyperparameters"]
        command += [f"--algo={task.algorithm}", f"--env={task.env}", f"--n-timesteps={steps}"]
        command += ["--sampler=tpe", "--pruner=median", f"--n-trials={trials}", f"--seed={repeat}"]
        command += [f"--storage={storage}", "--study-name=zoo", "--no-optim-plots"]
        command += ["--num-threads=1", "--device=cpu", "--verbose=0"]
        started, used = time.perf_counter(), _processor_seconds()
        subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
        # Other work on its core would stretch Zoo's wall time, and our budget with it.
        seconds = min(time.perf_counter() - started, _processor_seconds() - used)
        best = optuna.load_study(study_name="zoo", storage=storage).best_trial
    found = {"seconds": seconds, "reported": best.value, "winner": task.winner(best.params, steps)}
    return found | {"processor": machine.processor()}


def _processor_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def zoo_searches(name: str, arguments: argparse.Namespace) -> list[Result]:
    kept, task = Results(arguments.searches), TASKS[name]
    trials, steps = arguments.trials, arguments.steps or task.steps
    return [
        kept.get(
            f"{name}, repeat {repeat}, {trials} trials of {steps} steps",
            partial(zoo_search, task, repeat, trials, steps),
        )
        for repeat in arguments.repeats
    ]


def compare(name: str, searches: list[Result], arguments: argparse.Namespace) -> None:
    """The last row's intervals are over the seeds, for these winners, and not over searches."""
    results, task = Results(arguments.results), TASKS[name]
    our_scores, zoo_scores = [], []
    for repeat, theirs in zip(arguments.repeats, searches, strict=True):
        if theirs["processor"] != machine.processor():
            print(f"Zoo's time was measured on {theirs['processor']}.", file=sys.stderr)
        limit = round(arguments.share * theirs["seconds"] - START_UP_SECONDS)
        study = task.study(arguments.steps)
        study |= {"objective": METRIC, "seed": repeat, "time_limit": limit}
        ours = results.get(
            f"{name}, repeat {repeat}, {limit} s, {study['steps']} steps, local {arguments.local}",
            partial(search, study, local=arguments.local, held_out=task.env),
        )
        our_scores.append(judge(results, ours["winner"], arguments.seeds, METRIC))
        zoo_scores.append(judge(results, theirs["winner"], arguments.seeds, METRIC))
        minutes = (theirs["seconds"] / 60, ours["seconds"] / 60)
        print_row(name, repeat, *minutes, ours["trials"], *_scores(our_scores[-1], zoo_scores[-1]))
    means = (list(map(fmean, zip(*side, strict=True))) for side in (our_scores, zoo_scores))
    print_row(name, "all", "", "", "", *_scores(*means))


def _scores(ours: list[float], theirs: list[float]) -> tuple[str, str, str]:
    return mean_text(theirs), mean_text(ours), lead_text(ours, theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--share", type=float, default=1 / 3, help="of Zoo's time that we get")
    parser.add_argument("--repeats", type=int, nargs="+", default=[0, 1, 2], help="their seeds")
    parser.add_argument("--trials", type=int, default=20, help="of Zoo's search")
    parser.add_argument("--steps", type=int, help="of a full trial")
    parser.add_argument("--seeds", type=int, default=20, help="unseen ones, for each winner")
    parser.add_argument("--core", type=int, default=max(os.sched_getaffinity(0)))
    parser.add_argument("--local", action="store_true", help="search without Ray")
    parser.add_argument("--zoo-only", action="store_true", help="stop after Zoo's searches")
    parser.add_argument(
        "--searches", type=Path, default=Path(__file__).parent / "zoo_searches.jsonl"
    )
    parser.add_argument("--results", type=Path, default=Path("runs/zoo.jsonl"))
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {arguments.core})
    searches = {name: zoo_searches(name, arguments) for name in arguments.tasks}
    if not arguments.zoo_only:
        scores = ("Zoo's winner", "our winner", "our lead")
        print_header("task", "repeat", "Zoo's minutes", "ours", "our trials", *scores)
        for name in searches:
            compare(name, searches[name], arguments)


if __name__ == "__main__":
    main()
