"""Scripts as they are, under real drivers: pruned, stopped, killed, resumed and confirmed."""

import re
import shutil
import subprocess

import pytest

import scripts
from paths import ROOT
from processes import Cluster, answer, assert_all_end, events, started, tuner, wait_for
from scripts import STUBBORN, STUDY, calls, make_project
from tuner.results.reader import read_record

pytestmark = [pytest.mark.drill, pytest.mark.xdist_group("ray")]


def test_rl_zoos_train_py_as_the_how_to_runs_it(tmp_path):
    """So few steps teach PPO little, so a time limit on its episodes decides the scores."""
    page = (ROOT / "docs/how-to/own-script.md").read_text()
    study = re.findall("```yaml\n(.*?)```", page, re.S)[-1]
    limited = study.replace("--hyperparams", "--env-kwargs max_episode_steps:{limit} --hyperparams")
    (tmp_path / "zoo.yaml").write_text(limited)
    smaller = {
        "steps": 2048,
        "params": "{limit: {choice: [500, 7]}, lr: 0.001, epochs: 4, layers: [64]}",
        "search": "grid",
        "confirm": "{top: 1, seeds: 2}",
        "scheduler.grace_steps": 1500,
    }
    sets, out = [f"--set={key}={value}" for key, value in smaller.items()], tmp_path / "out"
    with started(tmp_path, "run", "zoo.yaml", "--local", "--out=out", *sets) as driver:
        wait_for(lambda: any(report["trial"] == 1 for report in events(out, "report")))
        family = driver.children(recursive=True)
        driver.terminate()
        assert driver.wait(60) == 143
    assert_all_end(family)
    assert [trial.state for trial in read_record(out).trials] == ["completed", "paused"]

    status = answer(tmp_path, "resume", "out", "--local")
    assert [trial["state"] for trial in status["trials"]] == ["completed", "pruned"]
    assert status["best"]["confirmed"]["mean"] > status["trials"][1]["score"] == 7
    assert list(out.glob("trials/0000/seed-0/ppo/*/CartPole-v1.zip"))
    line = tuner(tmp_path, "export", "out").stdout
    printed = subprocess.check_output(["sh", "-c", line], cwd=tmp_path, text=True)
    assert float(re.findall(r"ep_rew_mean +\| (\S+)", printed)[-1]) == status["best"]["score"]


def test_on_ray_no_process_outlives_its_pruning_or_a_killed_driver(tmp_path):
    """The baseline waits half-way, so the pruned script's worker is left idle meanwhile."""
    each = "x == 1 and time.sleep(0.5 if step <= 40 else 600)"
    project = make_project(tmp_path / "project", STUBBORN, each)
    run = ("run", "study.yaml", "--out=out", "--set=params.x.choice=[3, 1]")
    halves = ("--set=resources.cpu=0.5", "--set=confirm={top: 1, seeds: 2}")
    with started(project, *run, *halves, RUNS_WAIT_AT="100") as driver:
        wait_for(lambda: [end["state"] for end in events(project / "out", "ended")] == ["pruned"])
        wait_for(lambda: {one.get("of") for one in scripts.survivors(project)} == {None, 3}, 30)
        driver.kill()
    wait_for(lambda: not scripts.survivors(project), 30)
    status = answer(project, "resume", "out", "--local")
    assert [trial["state"] for trial in status["trials"]] == ["completed", "pruned"]
    assert status["best"]["confirmed"]["mean"] == pytest.approx(3, abs=0.01)
    assert scripts.survivors(project) == []


def test_a_script_travels_to_a_cluster_with_what_it_imports_and_reads(tmp_path):
    reads = "from lib import helper; bonus = helper.BONUS + int(open('data/bonus.txt').read())"
    study = STUDY.replace("python train.py", "./launch.sh")
    project = make_project(tmp_path / "project", reads, study=study)
    for name, text in {
        "lib/helper.py": "BONUS = 10",
        "data/bonus.txt": "100",
        "launch.sh": '#!/bin/sh\nexec python train.py "$@"\n',
    }.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)
    (project / "launch.sh").chmod(0o755)
    with Cluster(tmp_path / "home", dashboard=True, num_cpus=1) as cluster:
        there = ("--address", cluster.dashboard)
        job = answer(tmp_path, "submit", "project/study.yaml", *there)
        assert calls(project) == []
        shutil.rmtree(project)
        folder = cluster.home / job["folder"]
        wait_for(lambda: read_record(folder).state != "running")
    record = read_record(folder)
    assert [trial.state for trial in record.trials] == ["completed"] * 2 + ["pruned"] * 2
    assert record.best().score == pytest.approx(115, abs=0.01)
    assert "step=200" in (folder / "trials/0001/output.log").read_text()
    assert {"project/lib/helper.py", "project/data/bonus.txt"} <= record.version.files.keys()
