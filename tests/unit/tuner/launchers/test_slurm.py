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
    own = ["--nodes=3", "--gpus=a100:2", "--memory=2.5g", "--time=4:00:00", "--account=lab"]
    own += ["--dry-run", f"--out={AWKWARD}", "--set=resources.cpu=2"]
    options, command = parts(submit(*own, "--", "--comment", AWKWARD + "\\", "--qos=low").out)
    assert options[-3:] == ["--comment", AWKWARD + "\\", "--qos=low"]
    passed = {"--gpus-per-node=a100:2", "--mem=2560M", "--time=4:00:00", "--account=lab"}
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
        (["--", "--array=1-5"], "one job"),
        (["--memory=1G"], "--memory: is too little"),
        (["--cpus=1", "--set=resources.cpu=2"], "--cpus: is too little"),
        (["--gpus=a100:1", "--set=resources.gpu=2"], "--gpus: is too little"),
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


@pytest.mark.parametrize(
    ("options", "asked"), [([], ["--gpus-per-node=1"]), (["--gres=gpu:2"], ["--gres=gpu:2"])]
)
def test_a_job_asks_for_the_gpu_that_a_trial_needs(submit, options, asked):
    script = submit("--dry-run", "--set=resources.gpu=0.5", "--", *options).out
    assert [word for word in parts(script)[0] if "gpu" in word] == asked


@pytest.mark.parametrize(
    ("cause", "fix"),
    [
        ("Invalid account or account/partition combination specified", "with --account"),
        ("Invalid --time specification", "H:MM:SS"),
        ("QOSMaxWallDurationPerJobLimit\nJob violates accounting/QOS policy", "show qos"),
    ],
)
def test_a_refusal_has_slurms_cause_and_a_fix(submit, cluster, cause, fix):
    cluster.replies["sbatch"] = Exception(f"sbatch: error: {cause}")
    refused = submit("--out=out")
    assert (refused.status, Path("out").exists()) == (2, False)
    assert fix in refused.err.partition(cause)[2]


def test_the_shells_variables_override_no_option_and_size_no_node(submit, cluster, monkeypatch):
    of_this_job = {"SLURM_JOB_ID": "3", "SLURM_MEM_PER_NODE": "100", "CUDA_VISIBLE_DEVICES": "1"}
    for name, value in (of_this_job | {"SLURM_CONF": "site", "SBATCH_PARTITION": "a"}).items():
        monkeypatch.setenv(name, value)
    cluster.replies["sbatch"] = "5\n"
    submit("--partition=b", "--", "--comment", "text")
    assert cluster.calls[0][0] == ["sbatch", "--parsable", "--partition=b"]
    assert os.environ.keys() - cluster.env.keys() == of_this_job.keys()


def test_a_job_that_failed_before_its_study_began_is_named_with_its_log(submit, cluster, cli):
    cluster.replies["sbatch"] = "5\n"
    submit("--out=out")
    assert "slurm-5.out" in cli("status", "out").err


def test_a_queued_job_is_shown_kept_from_a_second_one_and_cancelled(
    submit, cluster, cli, monkeypatch
):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    queue = "CLUSTER: b\n170|RUNNING|None\n17|PENDING|Priority\n"
    cluster.replies = {"sbatch": "17;b\n", "squeue": queue}
    job = submit("--json").json
    assert (job["job"], job["folder"], cluster.calls[0][1]) == ("17", "runs/study", job["script"])
    assert "17 is pending (Priority)" in cli("status", "runs/study").out
    assert "stop runs/study" in submit("--out=runs/study").err
    assert slurm.job_of(shutil.copytree(Path("runs/study"), Path("copy"))) is None
    cluster.replies["squeue"] = ["17|PENDING|Priority\n", "17|COMPLETING|None\n", ""]
    assert cli("stop", "runs/study", "--json").json["state"] == "cancelled"
    assert [call[2:] for call, _ in cluster.calls if call[0] == "scancel"] == [["17"]]
    assert {call[1] for call, _ in cluster.calls[1:]} == {"--clusters=b"}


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
    ("given", "mebibytes", "gpus"),
    [
        ({"SLURM_MEM_PER_NODE": "4512"}, 4000, ["--num-gpus=0"]),
        ({"SLURM_MEM_PER_CPU": "2512"}, 2000, ["--num-gpus=0"]),
        ({"CUDA_VISIBLE_DEVICES": "3"}, 1000, []),
    ],
)
def test_a_node_offers_only_what_the_job_was_given(monkeypatch, given, mebibytes, gpus):
    monkeypatch.setattr(os, "environ", {"SLURM_CPUS_PER_TASK": "1", **given})
    monkeypatch.setattr(in_slurm, "usable_memory", lambda: 1512 * 2**20)
    assert in_slurm._resources(0) == ["--num-cpus=1", f"--memory={mebibytes * 2**20}", *gpus]
