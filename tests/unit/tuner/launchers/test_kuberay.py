"""`submit --kubernetes`, with scripted replies in place of kubectl."""

import base64
import io
import json
import os
import re
import zipfile
from pathlib import Path, PurePath
from unittest.mock import Mock

import pytest
from ruamel.yaml import YAML

import scripted
from tuner.executors.ray.switches import ALWAYS, LOCAL
from tuner.launchers import in_pod
from tuner.launchers.kuberay import Kubernetes, RayJob, Workers


@pytest.fixture
def submit(cli, write):
    write(scripted.STUDY)
    return lambda *options: cli("submit", "study.yaml", "--kubernetes", "--image=a:1", *options)


def job_in(folder, workspace=b"zip"):
    return RayJob(PurePath(folder), Kubernetes("a:1"), Workers(2, 4, 1, 2**33), [], workspace)


def test_a_dry_run_prints_only_objects_and_no_value_reaches_a_shell(submit, cluster):
    out = """runs/it's "$(rm x)" `y`"""
    printed = submit("--dry-run", f"--out={out}", "--nodes=3", "--cpus=2", "--set=seed=7").out
    claim, config, secret, job = YAML().load_all(printed)
    task = json.loads(config["data"]["job.json"])
    assert (task["folder"], cluster.calls) == (out, [])
    assert {"--set=seed=7", "--set=max_concurrent=6"} <= set(task["arguments"])
    assert re.fullmatch(r"[\w ./-]+", job["spec"]["entrypoint"])
    sent = zipfile.ZipFile(io.BytesIO(base64.b64decode(secret["data"]["workspace-00"])))
    assert sent.read("files/study.yaml").decode() == scripted.STUDY
    assert claim["metadata"]["name"] in json.dumps(job["spec"]["rayClusterSpec"]["headGroupSpec"])
    groups = job["spec"]["rayClusterSpec"]["workerGroupSpecs"]
    assert [(one["minReplicas"], one["maxReplicas"]) for one in groups] == [(0, 3), (0, 0)]


def test_printed_objects_have_their_namespace_as_text_that_kubectl_reads(submit):
    assert submit("--dry-run", "--namespace=y").out.count("\n  namespace: 'y'\n") == 4


def test_trials_fill_no_more_than_the_pods_and_leave_ray_its_memory(submit):
    sets = ["--set=max_concurrent=50", "--set=resources.gpu=0.25"]
    _, config, _, job = submit("--dry-run", "--json", "--memory=3G", *sets).json["objects"]
    assert json.loads(config["data"]["job.json"])["arguments"][-3] == "--set=max_concurrent=4"
    group = job["spec"]["rayClusterSpec"]["workerGroupSpecs"][1]
    limits = group["template"]["spec"]["containers"][0]["resources"]["limits"]
    assert (group["maxReplicas"], limits["nvidia.com/gpu"], limits["memory"]) == (2, "1", "3072Mi")
    assert group["rayStartParams"]["memory"] == str(2 * 2**30)


def test_every_container_is_unprivileged_and_keeps_ray_from_calling_out():
    spec = job_in("a").objects()[-1]["spec"]
    cluster = spec["rayClusterSpec"]
    groups = [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
    pods = [spec["submitterPodTemplate"]["spec"], *(one["template"]["spec"] for one in groups)]
    assert all(pod["securityContext"]["runAsNonRoot"] for pod in pods)
    for container in [cluster["autoscalerOptions"], *(pod["containers"][0] for pod in pods)]:
        env = {one["name"]: one.get("value") for one in container["env"]}
        assert env.items() >= (ALWAYS | LOCAL).items()
    head = pods[1]["containers"][0]
    (home,) = (one["value"] for one in head["env"] if one["name"] == "HOME")
    assert f"{home}/ray_bootstrap_config.yaml" in [one["mountPath"] for one in head["volumeMounts"]]
    assert cluster["authOptions"] == {"mode": "token"}


def test_any_folder_gives_a_legal_name_of_its_own():
    names = [job_in(one).name for one in ("a/Über_1", "b/Über_1", "研究", "x" * 33 + "-y" * 40)]
    assert len(set(names)) == 4
    assert all(re.fullmatch("[a-z][a-z0-9-]{,45}[a-z0-9]", name) for name in names)


def test_a_large_workspace_travels_in_parts_that_fit_a_secret():
    workspace = os.urandom(2_500_000)
    secrets = [one["data"] for one in job_in("a", workspace).objects() if one["kind"] == "Secret"]
    parts = {name: base64.b64decode(text) for one in secrets for name, text in one.items()}
    assert max(map(len, parts.values())) < 2**20
    assert b"".join(parts[name] for name in sorted(parts)) == workspace


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--out=/abs"], "volume"),
        (["--image= "], "needs --image"),
        (["--gpus=1"], "resources.gpu=0.25"),
        (["--gpus=a100"], "whole number"),
        (["--cpus=1", "--set=resources.cpu=2"], "--cpus: is too little"),
        (["--memory=1.5G"], "--memory: is too little"),
        (["--volume=My Disk"], "lower-case"),
        (["--namespace="], "lower-case"),
        (["--time=5"], "needs --slurm"),
    ],
)
def test_bad_input_creates_nothing(submit, cluster, options, words):
    refused = submit(*options)
    assert (refused.status, words in refused.err, cluster.calls) == (2, True, [])


def test_a_refusal_comes_before_anything_is_created(submit, cluster):
    cluster.replies["kubectl"] = ["", Exception("Error from server (Forbidden): secrets")]
    refused = submit("--namespace=team", "--", "--context=lab")
    assert (refused.status, "secrets\nChoose a --namespace" in refused.err) == (2, True)
    given = {"--namespace=team", "--context=lab", "--dry-run=server"}
    assert all(given <= set(command) for command, _ in cluster.calls)


def test_an_existing_volume_is_used_and_not_created(submit, cluster):
    assert submit("--volume=lab", "--out=a", "--json").json["volume"] == "lab"
    command, objects = cluster.calls[-1]
    assert "--dry-run=server" not in command
    assert ('"claimName": "lab"' in objects, "PersistentVolumeClaim" in objects) == (True, False)
    assert not Path("a").exists()


def test_a_missing_volume_is_refused(submit, cluster):
    missing = 'Error from server (NotFound): persistentvolumeclaims "lab" not found'
    cluster.replies["kubectl"] = ["", Exception(missing)]
    assert "those for --volume" in submit("--volume=lab").err
    assert cluster.calls[-1][0] == ["kubectl", "get", "persistentvolumeclaim/lab"]


def test_the_way_to_delete_an_earlier_job_names_its_cluster(submit, cluster):
    cluster.replies["kubectl"] = Exception("Error from server (AlreadyExists)")
    refused = submit("--namespace=team", "--", "--context=lab")
    assert "kubectl --namespace=team --context=lab delete rayjob tuner-" in refused.err


@pytest.mark.parametrize(("evicted", "status"), [(True, 143), (False, 0)])
def test_only_an_eviction_is_retried_also_while_the_study_waits_for_a_pod(
    tmp_path, monkeypatch, evicted, status
):
    def wait():
        if evicted:
            in_pod.save()
        return 143

    (tmp_path / "job.json").write_text(json.dumps({"folder": "a", "arguments": []}))
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path), "TUNER_HOME": str(tmp_path)})
    monkeypatch.setattr(in_pod, "subprocess", Mock(Popen=lambda *_, **__: Mock(pid=1, wait=wait)))
    monkeypatch.setattr(in_pod, "psutil", Mock())
    monkeypatch.setattr(in_pod, "Attempt", Mock())
    assert in_pod.drive(tmp_path) == status
