"""A user's script whose score is known, and a study of it."""

import json
from pathlib import Path

import psutil

# Its score rises to x. Each run notes its arguments, and waits at `RUNS_WAIT_AT` until `go` exists.
SCRIPT = """
import json, os, sys, time
args = dict(word.partition("=")[::2] for word in sys.argv[1:])
x, seed, steps = float(args["x"]), int(args["seed"]), int(args["steps"])
with open("calls.jsonl", "a") as file:
    print(json.dumps(args | {"pid": os.getpid()}), file=file)
bonus = 0
#BEFORE
for step in range(10, steps + 1, 10):
    while step == int(os.getenv("RUNS_WAIT_AT", 0)) and not os.path.exists("go"):
        time.sleep(0.02)
    #EACH
    print(f"step={step} score={bonus + x * step / steps + seed % 7 / 1000} fuel={x * x}")
"""
STUDY = r"""
command: python train.py x={x} seed={seed} steps={steps}
read: {pattern: 'step=(?P<step>\d+) score=(?P<score>\S+) fuel=(?P<fuel>\S+)'}
steps: 200
search: grid
confirm: false
baseline: {x: 3}
params:
  x: {choice: [3, 5, 1, 2]}
"""
# A daemon in a session of its own, which ignores SIGTERM as its parent does.
STUBBORN = """
import signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if not (child := os.fork()):
    os.setsid()
    if not os.fork():
        with open("calls.jsonl", "a") as file:
            print(json.dumps({"pid": os.getpid(), "of": x}), file=file)
        time.sleep(600)
    os._exit(0)
os.waitpid(child, 0)
"""


def make_project(folder, before="", each="", study=STUDY):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "train.py").write_text(SCRIPT.replace("#BEFORE", before).replace("#EACH", each))
    (folder / "study.yaml").write_text(study)
    return folder


def calls(folder):
    path = Path(folder, "calls.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def survivors(folder):
    return [call for call in calls(folder) if psutil.pid_exists(call["pid"])]
