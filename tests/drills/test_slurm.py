"""`submit --slurm` under a real SLURM, with a login node and two compute nodes."""

import os
import re
import secrets
import shutil

import pytest

from hosts import Network
from paced import QUICK, make_project, sets, steps_in
from processes import TUNER, events, wait_for
from tuner.results.reader import read_record

pytestmark = pytest.mark.drill
CONFIG = """
ClusterName=drill
SlurmctldHost=login
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation=/mnt/tmp
SlurmdSpoolDir=/mnt/tmp/spool
SlurmctldPidFile=/mnt/tmp/slurmctld.pid
SlurmdPidFile=/mnt/tmp/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=2,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
NodeName=n[1-2] CPUs=2 RealMemory=8000
PartitionName=usual Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
"""
NAME = """it's "$(touch pwned)" #1 %j"""
OUT = "runs/a b;'$HOME"


@pytest.fixture
def login(tmp_path):
    def both_nodes_are_idle():
        return login.call("sinfo", "-h", "-p", "usual", "-o", "%D %T").stdout == "2 idle\n"

    assert shutil.which("slurmd"), "slurm-wlm and munge are needed: see CONTRIBUTING.md"
    (config := tmp_path / "slurm.conf").write_text(CONFIG.format(folder=tmp_path))
    (key := tmp_path / "munge.key").write_bytes(secrets.token_bytes(128))
    with Network(tmp_path / "disks", "login", "n1", "n2") as network:
        login, nodes = network["login"], (network["n1"], network["n2"])
        for host in (login, *nodes):
            host.env |= {"SLURM_CONF": str(config), "XDG_STATE_HOME": str(tmp_path / "state")}
        files = [f"--{one}-file=/mnt/tmp/munge.{one}" for one in ("pid", "seed", "log")]
        socket = tmp_path / "munge.socket"
        login.start("munge.log", "munged", "-Ff", f"--key-file={key}", f"--socket={socket}", *files)
        wait_for(socket.exists)
        login.start("slurm.log", "slurmctld", "-D")
        for node in nodes:
            node.start("slurm.log", "slurmd", "-D")
        wait_for(both_nodes_are_idle, pause=1)
        login.nodes = nodes
        yield login


def ray_processes(host):
    return re.findall("raylet|gcs_server|ray::", host.run("ps", "-eo", "comm"))


def test_a_study_that_is_requeued_preempted_and_stopped_ends_as_an_undisturbed_one(
    login, tmp_path, cli, monkeypatch
):
    def submit():
        options = ["--nodes=2", "--cpus=1", "--time=30", "--partition=usual", f"--out={OUT}"]
        options += [*study, *sets(env__kwargs__diary=diary), "--", "--comment", NAME + "\\"]
        return login.answer(project, "submit", "study.yaml", "--slurm", *options)["job"]

    def in_mid_trial(attempt):
        def both_trials_train():
            assert login.run("squeue", "-h"), logs()
            begun = events(out, "started")[2 * (attempt - 1) :]
            reports = (e for e in events(out, "report") if begun and e["time"] > begun[0]["time"])
            return len({report["trial"] for report in reports}) == 2

        wait_for(both_trials_train, 600, pause=1)

    def assert_saved(attempt):
        wait_for(lambda: len(events(out, "stopped")) == attempt, 200, pause=1)
        trials = read_record(out).trials
        assert all(0 < one.steps <= one.saved_steps < steps for one in trials), logs()
        assert not events(out, "lost")

    def logs():
        return "\n".join(path.read_text() for path in sorted(project.glob("slurm-*.out")))

    project, diary, steps = make_project(tmp_path / "project"), tmp_path / "diary", 6000
    out = project / OUT
    # Only saving on a signal makes a checkpoint.
    study = sets(trials=2, steps=steps, checkpoint_every="1h", env__kwargs__pause=0.02)
    study += [f"--set=name={NAME.replace('#', '')}"]

    job = submit()
    as_submitted = (project / "study.yaml").read_text()
    (project / "study.yaml").write_text("algorithm: edited while it waits")
    assert login.answer(project, "status", OUT)["state"] == "queued"
    assert login.run("squeue", "-h", "-o", "%j|%k") == f"{NAME.replace('#', '')}|{NAME}\\\n"
    in_mid_trial(1)
    assert login.answer(project, "status", OUT)["state"] == "running"
    login.run("scontrol", "update", f"job={job}", "EndTime=now+80seconds")
    assert_saved(1)
    wait_for(lambda: "Restarts=1" in login.run("scontrol", "show", "job", job), pause=1)
    login.run("scontrol", "update", f"job={job}", "TimeLimit=30")

    in_mid_trial(2)
    urgent = ["--partition=urgent", "--nodes=2", "--exclusive", f"--output={os.devnull}"]
    login.run("sbatch", *urgent, "--wrap=true")
    assert_saved(2)

    in_mid_trial(3)
    stopped = login.answer(project, "stop", OUT)
    assert (stopped["state"], login.run("squeue", "-h")) == ("interrupted", "")
    assert_saved(3)

    (project / "study.yaml").write_text(as_submitted)
    job = submit()
    wait_for(lambda: not login.run("squeue", "-h"), 900, pause=1)
    assert "JobState=COMPLETED" in login.run("scontrol", "show", "job", job), logs()
    assert not any(map(ray_processes, login.nodes))
    assert not [*tmp_path.glob("disks/*/tmp/ray-*"), *tmp_path.rglob("pwned")]
    assert len({step.process for step in steps_in(diary)}) > 2

    monkeypatch.chdir(project)
    calm = cli("run", "study.yaml", "--local", *study, *QUICK, "--json").json
    ended = login.answer(project, "status", OUT)
    assert ended["state"] == "finished"
    assert [one["score"] for one in ended["trials"]] == [one["score"] for one in calm["trials"]]
    for weights in out.glob("trials/*/weights.safetensors"):
        twin = project / calm["folder"] / weights.relative_to(out)
        assert weights.read_bytes() == twin.read_bytes()


def test_two_jobs_share_a_node_and_a_third_is_refused_or_cancelled(login, tmp_path):
    def submit(out, *options):
        command = ["submit", "study.yaml", "--slurm", f"--out={out}", *study, *options]
        return login.call(*TUNER, *command, folder=project, env={"SBATCH_PARTITION": "none"})

    def both_train():
        assert len(login.run("squeue", "-h", "--states=running").splitlines()) == 2
        return all(events(project / out, "report") for out in "ab")

    project = make_project(tmp_path / "project")
    study = sets(trials=1, steps=100_000, eval__every=1000, env__kwargs__pause=0.01)
    refused = submit("c")
    assert (refused.returncode, "`sinfo` lists" in refused.stderr) == (2, True), refused.stderr
    assert not (project / "c").exists()
    for out in "abc":
        assert submit(out, "--cpus=1", "--partition=usual", "--", "--nodelist=n1").returncode == 0
    assert "pending" in login.answer(project, "status", "c")["reason"]
    assert login.answer(project, "stop", "c")["state"] == "cancelled"
    wait_for(both_train, 600, pause=1)
    login.run("scancel", "--me")
    wait_for(lambda: not login.run("squeue", "-h"), pause=1)
    assert all(read_record(project / out).trials[0].saved_steps for out in "ab")
