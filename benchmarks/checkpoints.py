"""The share of a training that goes to checkpoints at their default interval.

    python -m benchmarks.checkpoints [CASE ...]

Each case is a `tuner train` of a little over two minutes, saving to this machine's disk.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from tuner.results.events import Checkpointed, Started
from tuner.results.journal import read_events

CASES = {
    "cartpole": """
        algorithm: dqn
        env: CartPole-v1
        params: {replay: proportional}
    """,
    "hopper": """
        algorithm: sac
        env: Hopper-v5
    """,
    "pong": """
        algorithm: dqn
        env: {id: PongNoFrameskip-v4, n_envs: 8}
        params: {buffer_size: 100_000, learning_starts: 50_000}
    """,
}


def measure(study: str, seconds: float) -> str:
    with tempfile.TemporaryDirectory(prefix="checkpoints-") as scratch:
        Path(scratch, "study.yaml").write_text(study)
        command = [sys.executable, "-m", "tuner", "train", "study.yaml", "--out=out"]
        command += ["--set=steps=1e7", f"--set=time_limit={seconds}"]
        subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
        events = list(read_events(Path(scratch, "out")))
    began = next(event.time for event in events if isinstance(event, Started))
    saves = [event for event in events if isinstance(event, Checkpointed)]
    if not saves:
        return "no checkpoint was due"
    spent = [save.seconds for save in saves]
    share = sum(spent) / (saves[-1].time - began)
    return f"{len(saves)} saves of {min(spent):.2f} to {max(spent):.2f} s: {share:.1%} of its time"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}")
    parser.add_argument("--seconds", type=float, default=135)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - CASES.keys():
        parser.error(f"no such case: {', '.join(unknown)}")
    for name in arguments.cases or CASES:
        print(f"{name}: {measure(CASES[name], arguments.seconds)}", flush=True)


if __name__ == "__main__":
    main()
