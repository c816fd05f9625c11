"""Real studies on a real Ray."""

import ipaddress
import json
import os
import re
import shutil
import signal
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from paths import SUPPORT
from processes import assert_all_end, started, tuner, wait_for
from tuner.results import dashboard
from tuner.results.reader import read_record

pytestmark = pytest.mark.xdist_group("ray")

STUDY = """
algorithm: dqn
env: CartPole-v1
steps: 2000
trials: 6
compile: {compile}
confirm: {{top: 1, seeds: 2}}
params:
  learning_rate: {{loguniform: [1e-4, 1e-2]}}
  n_steps: {{int: [1, 4]}}
  net_arch: [16]
  target_update_interval: 1900
baseline: {{learning_rate: 1e-6}}
"""
FAULTY = """
algorithm: dqn
env:
  id: toys:Scripted
  kwargs: {fault: {choice: [null, raise, nan_reward, exit, hang]}}
  copies: many
steps: 200
step_timeout: 8s
baseline: false
scheduler: none
confirm: false
"""


def fetch(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, headers=headers), timeout=30) as response:
        return response.read().decode()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "study.yaml").write_text(STUDY.format(compile="false"))
    calls = "trace=connect,sendto,sendmsg,sendmmsg"
    trace = ["strace", "-f", "--seccomp-bpf", "-e", calls, "-s", "0", "-o", "trace.txt"]
    outcome = tuner(folder, "run", "study.yaml", under=trace if shutil.which("strace") else ())
    assert outcome.returncode == 0, outcome.stderr
    return folder, outcome, read_record(folder / "runs/study")


def test_a_study_searches_prunes_and_names_its_winner(study):
    _, outcome, record = study
    assert record.state == "finished"
    assert [trial.origin for trial in record.trials[::5]] == ["baseline", "modelled"]
    assert {trial.state for trial in record.trials} == {"completed", "pruned"}
    best = record.best()
    assert best.id in (0, max((t for t in record.trials if t.outcome), key=lambda t: t.score).id)
    assert f"Winner: trial {best.id}" in outcome.stdout
    assert outcome.stdout.splitlines()[-1].endswith("-m tuner train runs/study/best.yaml")
    wanted = {"loss", "mean_max_q", "steps_per_second", "eval_return"}
    wanted |= {f"{b}last_{n}_average_returns" for b in ("", "best_") for n in (10, 100)}
    assert wanted <= {name for name, value in best.metrics.items() if value is not None}


def test_none_of_rays_noise_is_shown(study):
    _, outcome, _ = study
    assert outcome.stderr == ""
    ours = (
        r"Starting Ray|study: |Dashboard: |To log in|trial \d|\d+%|Winner|Baseline|Next|  \w|$"
        r"|Confirming|On |It was |The winner|What the search|Warning: |To watch"
    )
    assert [line for line in outcome.stdout.splitlines() if not re.match(ours, line)] == []


def test_each_trial_keeps_its_files(study):
    for folder in (study[2].folder / "trials" / f"{trial:04d}" for trial in range(6)):
        assert "learning_rate" in (folder / "config.yaml").read_text()
        assert len((folder / "episodes.csv").read_text().splitlines()) > 3
        (board,) = folder.glob("events.out.tfevents.*")
        assert b"last_10_average_returns" in board.read_bytes()


@pytest.mark.skipif(not shutil.which("strace"), reason="no strace")
def test_a_traced_study_connects_to_loopback_only(study):
    trace = (study[0] / "trace.txt").read_text()
    found = re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', trace)
    addresses = {ipaddress.ip_address(text.removeprefix("::ffff:")) for text in found}
    assert addresses
    assert [address for address in addresses if not address.is_loopback] == []


def assert_retrains_exactly(record, cli):
    """The winner, and the last trial, which ran in a process that had run others before."""
    best, last = record.best(), record.trials[-1]
    again = cli("train", record.folder / "best.yaml", "--json").json
    assert again["runs"][0]["last_10_average_returns"] == best.score
    assert again["compiled"] == best.config["compile"]
    weights = (record.folder / f"trials/{best.id:04d}/weights.safetensors").read_bytes()
    assert Path(again["folder"], "trials/0000/weights.safetensors").read_bytes() == weights
    again = cli("train", record.folder / f"trials/{last.id:04d}/config.yaml", "--json").json
    assert read_record(Path(again["folder"])).trials[0].curve[: len(last.curve)] == last.curve


def test_the_export_retrains_exactly(study, cli):
    assert_retrains_exactly(study[2], cli)


def test_the_published_score_is_what_its_seeds_give_and_confirm_adds_another(study, cli):
    confirmed, folder = study[2].confirmed, shutil.copytree(study[2].folder, "moved")
    again = cli("train", f"{folder}/best.yaml", "--seed", confirmed["seeds"][0], "--json")
    assert again.json["score"] == confirmed["scores"][0]
    status = cli("confirm", folder, "--seeds", 3, "--local", "--json").json
    assert (status["state"], len(status["trials"])) == ("finished", 6)
    assert len(set(status["best"]["confirmed"]["seeds"]) - set(confirmed["seeds"])) == 3


def test_a_compiled_export_retrains_exactly(write, cli):
    write(STUDY.format(compile="true"))
    paused = ("--set", "scheduler={name: asha, pause: true, reduction_factor: 1.5}")
    status = cli("run", "study.yaml", "--local", "--json", "--set", "trials=3", *paused).json
    record = read_record(Path(status["folder"]))
    assert record.best().config["compile"] == bool(shutil.which("g++"))
    assert_retrains_exactly(record, cli)


def test_bad_trials_do_not_stop_the_search(write, tmp_path, cli):
    write(FAULTY, "project/study.yaml")
    shutil.copy(SUPPORT / "toys.py", tmp_path / "project")
    outcome = tuner(tmp_path, "run", "project/study.yaml", "--json")
    assert outcome.returncode == 0, outcome.stderr
    trials = {t["searched"]["env.kwargs.fault"]: t for t in json.loads(outcome.stdout)["trials"]}
    states = {fault: trial["state"] for fault, trial in trials.items()}
    assert states == {
        None: "completed",
        "raise": "failed",
        "nan_reward": "diverged",
        "exit": "failed",
        "hang": "failed",
    }
    assert "died 3 times" in trials["exit"]["reason"]
    assert "hung" in trials["hang"]["reason"]
    assert "the simulator broke" in cli("show", "runs/study", trials["raise"]["id"]).out
    assert "Traceback" not in outcome.stderr


@pytest.fixture
def running(write, tmp_path):
    """A study too long to finish."""
    write(STUDY.format(compile="false") + "scheduler: {name: asha, grace_steps: 5000}")
    sets = ["--set", "steps=1e7", "--set", "trials=1000", "--set", "resources.cpu=0.5"]
    with started(tmp_path, "run", "study.yaml", "--out", "out", *sets) as process:
        yield process


def test_watching_and_stopping_a_study(running, tmp_path, home):
    def dashboard_printed():
        return re.search(r"Dashboard: (http://127.0.0.1:\d+)", (tmp_path / "log").read_text())

    url = wait_for(dashboard_printed)[1]
    assert [file.read_text() for file in tmp_path.rglob(dashboard.FILE_NAME)] == [url]
    assert "get-auth-token" in (tmp_path / "log").read_text()
    token = (home / ".ray/auth_token").read_text()
    with pytest.raises(urllib.error.HTTPError, match="401"):
        fetch(f"{url}/nodes?view=summary")
    (node,) = json.loads(fetch(f"{url}/api/v0/nodes", token))["data"]["result"]["result"]

    def dashboard_shows_trial_and_score():
        return re.search(r"trial 0 score \d", fetch(f"{url}/nodes/{node['node_id']}", token))

    def score_is_a_ray_metric():
        (summary,) = json.loads(fetch(f"{url}/nodes?view=summary", token))["data"]["summary"]
        metrics = fetch(f"http://127.0.0.1:{summary['raylet']['metricsExportPort']}", token)
        return re.search(r'ray_tuner_score\{.*trial="0".*\} \d', metrics)

    wait_for(dashboard_shows_trial_and_score)
    wait_for(score_is_a_ray_metric)
    assert read_record(tmp_path / "out").state == "running"
    family = running.children(recursive=True)
    listening = [
        c for p in family if p.is_running() for c in p.net_connections() if c.status == "LISTEN"
    ]
    assert {c.laddr.ip.removeprefix("::ffff:") for c in listening} == {"127.0.0.1"}

    os.killpg(running.pid, signal.SIGTERM)
    assert running.wait(60) == 143
    record = read_record(tmp_path / "out")
    assert (record.state, record.trials[0].state) == ("interrupted", "paused")
    assert (tmp_path / "out/best.yaml").exists()
    assert record.trials[0].saved_steps >= record.trials[0].steps
    assert_all_end(family)
