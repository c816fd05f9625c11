"""Real scripts under `ScriptRunner`: what they are given, how they end, and that none is left."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

import scripts
from processes import wait_for
from trainables.common.file_use import FileUse
from trainables.common.messages import NOTHING_READ, Ended, Printed, Report, find
from trainables.script.process import SUPERVISOR
from trainables.worker.job import Job, Workplace
from trainables.worker.script_runner import ScriptRunner

CONFIG = {
    "command": "python train.py x={x} seed={seed} steps={steps} dir={dir}",
    "read": r"step=(?P<step>\d+) score=(?P<score>\S+)",
    "steps": 200,
    "params": {"x": 2},
}
BUFFERING = r"""
#include <cstdio>
#include <unistd.h>
int main() { printf("step=50 score=4\n"); pause(); }
"""


@pytest.fixture
def run(tmp_path):
    def run(before="", each="", until=Ended, job=(), **keys):
        folder = scripts.make_project(tmp_path / "project", before, each)
        places = {"workplace": Workplace(tmp_path, [folder]), "folder": tmp_path}
        sent = []
        with closing(ScriptRunner(Job(CONFIG | keys, **places | dict(job)))) as runner:
            while not (find(until, sent) or find(Ended, sent)):
                sent += runner.advance()
        assert scripts.survivors(folder) == []
        return sent

    return run


def reports(sent):
    return [(one.steps, one.metrics["score"]) for one in sent if isinstance(one, Report)]


def test_seeds_run_side_by_side_in_the_trials_share_and_report_their_mean(run, tmp_path):
    told = "print(os.getcwd(), *map(os.getenv, ['OMP_NUM_THREADS', 'CUDA_VISIBLE_DEVICES']), '.')"
    sent = run(told, "if seed and step % 20: continue", seeds=2, resources={"cpu": 4, "gpu": 0})
    assert [steps for steps, _ in reports(sent)] == list(range(10, 201, 10))
    last = [one for one in sent if isinstance(one, Report)][-1]
    assert [own["score"] for own in last.per_seed] == [2, 2.001]
    assert (last.metrics["score"], sent[-1].state) == (pytest.approx(2.0005), "completed")
    text = "".join(one.text for one in sent if isinstance(one, Printed) and one.seed == 1)
    assert f"{tmp_path / 'project'} 2  .\n" in text
    folders = {call["dir"] for call in scripts.calls(tmp_path / "project")}
    assert folders == {str(tmp_path / "seed-0"), str(tmp_path / "seed-1")}


def test_a_run_that_continues_starts_afresh_and_reports_only_what_is_new(run, tmp_path):
    (tmp_path / "seed-0").mkdir()
    (tmp_path / "seed-0/stale").touch()
    sent = run("assert not os.listdir(args['dir'])", job={"reported_steps": 180})
    assert reports(sent) == [(190, 1.9), (200, 2)]


def test_c_output_is_read_before_its_buffer_is_full(run, tmp_path):
    program = tmp_path / "sim"
    subprocess.run(["g++", "-xc++", "-", "-o", program], input=BUFFERING, text=True, check=True)
    assert reports(run(until=Report, command="../sim", job={"step_timeout": 30})) == [(50, 4)]


def test_event_files_are_read_while_the_script_runs(run, tmp_path):
    from tuner.results.tensorboard import TensorBoardWriter

    (tmp_path / "made").mkdir()
    TensorBoardWriter().write(tmp_path / "made", 60, {"a/return": 3, "a/fuel": 7})
    read = {"tensorboard": "{dir}", "tag": "a/return", "episodes": True}
    keys = {"command": "sh -c 'cp -r ../made $0; sleep 600' {dir}", "job": {"step_timeout": 30}}
    assert reports(run(until=Report, read=read, **keys)) == [(60, 3)]
    keys["command"] = "cp -r ../made {dir}"
    assert "Did you mean 'a/return'?" in run(read=read | {"tag": "return"}, **keys)[-1].traceback


@pytest.mark.parametrize(
    ("each", "reason", "final"),
    [
        ("1 / (step - 10)", "status 1: ZeroDivisionError: division by zero", False),
        ("1 / (step - 50)", "status 1: ZeroDivisionError: division by zero", True),
        ("step == 50 and os.kill(os.getpid(), 9)", "signal 9", False),
        ("print('step=1 score=high'); break", NOTHING_READ, False),
    ],
)
def test_a_failure_has_its_cause_and_the_last_lines(run, each, reason, final):
    end = run("print('hello')", each)[-1]
    assert (end.state, reason in end.reason, end.final) == ("failed", True, final)
    assert "hello" in end.traceback
    assert ("is no number: 'high'" in end.traceback) == (reason == NOTHING_READ)


def test_a_script_that_exits_cleanly_on_a_signal_from_outside_has_not_completed(run):
    polite = "import signal; signal.signal(15, lambda *_: sys.exit())"
    end = run(polite, "if step == 50: os.kill(os.getppid(), 15); time.sleep(600)")[-1]
    assert (end.state, "signal 15" in end.reason) == ("failed", True)


@pytest.mark.drill
def test_a_target_a_timeout_and_a_deadline_each_end_a_script(run):
    hang = "step == 150 and time.sleep(600)"
    assert reports(run("", hang, target_score=1))[-1] == (100, 1)
    assert "step_timeout" in run("", hang, job={"step_timeout": 0.2})[-1].reason
    assert run("", hang, job={"deadline": 1})[-1].state == "pruned"


def test_the_files_that_it_uses_are_seen_and_its_own_sitecustomize_runs(run, write, monkeypatch):
    site = write("import builtins; builtins.MINE = 5", "site/sitecustomize.py")
    module, data = write("", "project/nets.py"), write("10", "project/data.txt")
    monkeypatch.setenv("PYTHONPATH", str(site.parent))
    sent = run("import nets; bonus = MINE + int(open('data.txt').read())")
    assert reports(sent)[-1] == (200, 17)
    uses = [one for one in sent if isinstance(one, FileUse)]
    assert str(module) in {name for use in uses for name in use.modules}
    assert str(data) in {name for use in uses for name in use.read}
    assert {os.path.basename(name) for use in uses for name in use.written} == {"calls.jsonl"}  # noqa: PTH119


@pytest.mark.drill
def test_nothing_outlives_a_killed_worker_that_kills_its_children(tmp_path):
    """Not even a daemon that ignores SIGTERM."""
    folder = scripts.make_project(tmp_path, scripts.STUBBORN, "time.sleep(600)")
    command = [sys.executable, "-P", str(SUPERVISOR), sys.executable, "train.py", "x=1", "seed=0"]
    start = (
        f"import subprocess as s; s.Popen({json.dumps([*command, 'steps=20'])}, stdin=-1).wait()"
    )
    worker = psutil.Popen([sys.executable, "-c", start], cwd=folder)
    wait_for(lambda: len(scripts.survivors(folder)) == 2)
    worker.suspend()
    for process in (*worker.children(), worker):
        process.send_signal(signal.SIGKILL)
    worker.wait()
    wait_for(lambda: not scripts.survivors(folder), 30)
