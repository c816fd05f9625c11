"""`submit --slurm`, `status` and `stop`, with scripted replies in place of SLURM."""

import os
import shlex
import shutil
import time
from pathlib import Path

import pytest

import scripted
from tuner.launchers import in_slurm, slurm

AWKWARD = """it's "$(rm x)" `y` #1"""


@pytest.fixture
def submit(cli, write):
    write(scripted.STUDY)
    return lambda *options: cli("submit", "study.yaml", "--slurm", *options)


def parts(script):
    """The options for sbatch, whose quotes `shlex` reads alike, and the job's command."""
    _, *directives, _, command = script.splitlines()
    assert all(line.startswith("#SBATCH ") for line in directives)
    return [word for line in directives for word in shlex.split(line)[1:]], shlex.split(command)


def test_a_dry_run_prints_only_the_script_and_every_value_stays_text(submit):
    own = ["--nodes=3", "--gpus=a100:2", "--memory=1.5g", "--time=4:00:00", "--account=lab"]
    own += ["--dry-run", f"--out={AWKWARD}", "--set=resources.cpu=2"]
    options, command = parts(submit(*own, "--", "--comment", AWKWARD + "\\", "--qos=low").out)
    assert options[-3:] == ["--comment", AWKWARD + "\\", "--qos=low"]
    passed = {"--gpus-per-node=a100:2", "--mem=1536M", "--time=4:00:00", "--account=lab"}
    assert passed | {"--nodes=3", "--cpus-per-task=2", "--requeue"} <= set(options)
    assert "--nodes=1" not in options
    assert command[4:7] == ["tuner.launchers.in_slurm", AWKWARD, "--set=resources.cpu=2"]
    assert not Path(AWKWARD).exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--", "--comment=a\nrm x"], "line break"),
        (["--memory=lots"], "16G"),
        (["--image=a"], "needs --kubernetes"),
        (["--kubernetes"], "only one"),
        (["other.yaml"], "one study"),
        (["--set=steps=-1"], "steps"),
    ],
)
def test_bad_input_queues_nothing(submit, cluster, options, words):
    refused = submit("--out=out", *options)
    assert (refused.status, words in refused.err) == (2, True)
    assert not (cluster.calls or Path("out").exists())


def test_without_sbatch_it_says_where_to_run(submit, monkeypatch):
    monkeypatch.setenv("PATH", "")
    refused = submit()
    assert (refused.status, "login node" in refused.err) == (2, True)


def test_a_refusal_has_slurms_cause_and_a_fix(submit, cluster):
    cluster.replies["sbatch"] = Exception("sbatch: error: Invalid account or account/partition")
    refused = submit("--out=out")
    assert (refused.status, Path("out").exists()) == (2, False)
    assert "Invalid account" in refused.err
    assert "--account" in refused.err


def test_a_queued_job_is_shown_kept_from_a_second_one_and_cancelled(
    submit, cluster, cli, monkeypatch
):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    cluster.replies = {"sbatch": "17;main\n", "squeue": "170|RUNNING|None\n17|PENDING|Priority\n"}
    job = submit("--json").json
    assert (job["job"], job["folder"], cluster.calls[0][1]) == ("17", "runs/study", job["script"])
    assert "17 is pending (Priority)" in cli("status", "runs/study").out
    assert "stop runs/study" in submit("--out=runs/study").err
    assert slurm.job_of(shutil.copytree(Path("runs/study"), Path("copy"))) is None
    cluster.replies["squeue"] = ["17|PENDING|Priority\n", "17|COMPLETING|None\n", ""]
    assert cli("stop", "runs/study", "--json").json["state"] == "cancelled"
    assert [call for call, _ in cluster.calls if call[0] == "scancel"] == [["scancel", "17"]]


def test_a_study_is_running_between_two_attempts_and_only_its_own_file_continues_it(
    submit, cluster, cli, new_study
):
    controller = new_study()
    controller.stop("interrupted", "stopped by SIGTERM")
    folder, cluster.replies["sbatch"] = controller.record.folder, "5\n"
    assert "other steps" in submit(f"--out={folder}", "--set=steps=2000").err
    assert submit(f"--out={folder}", "--set=trials=20").status == 0
    stopped = cli("status", folder, "--json").json
    assert (stopped["state"], "submit it again" in stopped["reason"]) == ("interrupted", True)
    cluster.replies["squeue"] = "5|PENDING|BeginTime\n"
    assert cli("status", folder, "--json").json["state"] == "running"


def test_the_job_runs_the_study_file_as_it_was_submitted(submit, cluster, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", cluster.replies.setdefault("sbatch", "5"))
    arguments = parts(submit("--out=out", "--json").json["script"])[1][6:]
    Path("study.yaml").write_text("steps: 5")
    with in_slurm._as_submitted(slurm.noted(Path("out"))["study"], arguments) as (*_, file):
        assert (Path(file).read_text(), Path(file).parent) == (scripted.STUDY, Path.cwd())
    assert sorted(os.listdir()) == ["out", "study.yaml"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("given", "mebibytes"),
    [({"SLURM_MEM_PER_NODE": "4512"}, 4000), ({"SLURM_MEM_PER_CPU": "2512"}, 2000), ({}, None)],
)
def test_a_node_offers_only_what_the_job_was_given(monkeypatch, given, mebibytes):
    monkeypatch.setattr(os, "environ", {"SLURM_CPUS_PER_TASK": "1", **given})
    memory = [f"--memory={mebibytes * 2**20}"] if mebibytes else []
    assert in_slurm._resources(0) == ["--num-cpus=1", *memory]
