"""`submit --kubernetes` against a real API server. No operator runs, so this plays its part."""

import base64
import gzip
import json
import os
import shutil
import string
from pathlib import Path

import pytest

from hosts import RAY, Network
from paced import make_project, sets
from processes import TUNER, events, wait_for
from tuner.results.reader import read_record

pytestmark = pytest.mark.drill
OUT = "runs/It's $(a) `b`"
API_SERVER = """--etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 --cert-dir=/mnt/certs
--advertise-address=10.9.0.1 --service-cluster-ip-range=10.9.1.0/24 --token-auth-file=/mnt/tokens
--service-account-key-file=/mnt/key --service-account-signing-key-file=/mnt/key
--service-account-issuer=drill --disable-admission-plugins=ServiceAccount --authorization-mode=RBAC
"""


@pytest.fixture
def network(tmp_path):
    assert shutil.which("kube-apiserver"), "Kubernetes and etcd are needed: see CONTRIBUTING.md"
    with Network(tmp_path / "disks", "laptop", "head", "worker", "head2", "worker2") as network:
        yield network


def start_api_server(host):
    """It listens on the host's loopback, and the namespace `team` allows no privileged pod."""
    (host.disk / "tokens").write_text("drill,drill,1,system:masters\n")
    host.run("openssl", "genrsa", "-out", "/mnt/key", "2048")
    host.env["KUBECONFIG"] = "/mnt/kubeconfig"
    server = ["--server=https://127.0.0.1:6443", "--insecure-skip-tls-verify"]
    host.run("kubectl", "config", "set-cluster", "drill", *server)
    host.run("kubectl", "config", "set-credentials", "drill", "--token=drill")
    host.run("kubectl", "config", "set-context", "drill", "--cluster=drill", "--user=drill")
    host.run("kubectl", "config", "use-context", "drill")
    host.start("etcd.log", "etcd", "--data-dir=/mnt/etcd")
    host.start("api.log", "kube-apiserver", *API_SERVER.split())
    wait_for(lambda: not host.call("kubectl", "create", "namespace", "team").returncode, pause=2)
    host.run(
        "kubectl", "label", "namespace", "team", "pod-security.kubernetes.io/enforce=restricted"
    )


def install_kuberay(host):
    path = Path(os.environ["KUBERAY_RAYJOB_CRD"])
    text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    host.run("kubectl", "create", "--filename=-", input=text.decode())
    wait_for(lambda: not host.call("kubectl", "get", "rayjobs").returncode, pause=2)


def start_pod(host, group, stored, volume, *options):
    """As KubeRay and the kubelet would, but with the pod's root at /mnt."""
    spec = group["template"]["spec"]
    (container,), volumes = spec["containers"], {one["name"]: one for one in spec["volumes"]}
    for mount in container["volumeMounts"]:
        source, path = volumes[mount["name"]], host.disk / mount["mountPath"].lstrip("/")
        files = {}
        for one in source.get("projected", {}).get("sources", ()):
            ((kind, named),) = one.items()
            decode = base64.b64decode if kind == "secret" else str.encode
            data = stored[kind.lower(), named["name"]]["data"]
            files |= {name: decode(text) for name, text in data.items()}
        if "subPath" in mount:
            path.write_bytes(files[mount["subPath"]])
        elif "persistentVolumeClaim" in source:
            assert ("persistentvolumeclaim", source["persistentVolumeClaim"]["claimName"]) in stored
            path.symlink_to(volume)
        else:
            path.mkdir(parents=True)
            for name, content in files.items():
                (path / name).write_bytes(content)
    env = {one["name"]: rooted(one.get("value", host.address)) for one in container["env"]}
    host.env |= env | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "drill"}
    given = (f"--{name}={value}" for name, value in group["rayStartParams"].items())
    host.start_ray(*options, *(string.Template(one).substitute(env) for one in given))
    return container


def rooted(text):
    return text.replace("/tuner/", "/mnt/tuner/")


def test_the_job_is_accepted_and_its_command_finishes_the_study_in_a_retry(network, tmp_path):
    def submit(*options):
        command = ["submit", "study.yaml", "--kubernetes", "--image=rl-tuner:1", f"--out={OUT}"]
        command += ["--namespace=team", "--nodes=1", "--cpus=1", *study, *options]
        return laptop.call(*TUNER, *command, folder="/mnt/project")

    def kubectl(*arguments, **options):
        return laptop.run("kubectl", "--namespace=team", *arguments, **options)

    def attempt(head, worker):
        container = start_pod(head, cluster["headGroupSpec"], stored, volume, "--head")
        group = cluster["workerGroupSpecs"][0]
        start_pod(worker, group, stored, volume, f"--address={head.address}:6379", "--num-cpus=1")
        job = [*RAY, "job", "submit", "--address=http://127.0.0.1:8265", "--"]
        return container, head.start("log", *job, *rooted(spec["entrypoint"]).split())

    laptop, volume = network["laptop"], tmp_path / "volume"
    project, out = make_project(laptop.disk / "project"), volume / OUT
    (project / "data/large.bin").write_bytes(os.urandom(1_500_000))
    study = sets(trials=1, checkpoint_every="1h", env__kwargs__pause=0.02)
    volume.mkdir()
    start_api_server(laptop)
    refused = submit()
    assert (refused.returncode, "KubeRay is not installed" in refused.stderr) == (2, True)
    install_kuberay(laptop)
    refused = submit("--volume=none")
    assert (refused.returncode, "those for --volume" in refused.stderr) == (2, True)
    apply = ["apply", "--server-side", "--dry-run=server", "--validate=strict", "--output=json"]
    printed = json.loads(laptop.run("kubectl", *apply, "-f-", input=submit("--dry-run").stdout))
    assert {one["metadata"]["namespace"] for one in printed["items"]} == {"team"}
    accepted = submit()
    assert accepted.returncode == 0, accepted.stderr
    refused = submit()
    assert (refused.returncode, "=team delete rayjob" in refused.stderr) == (2, True)

    listed = kubectl("get", "rayjobs,secrets,configmaps,pvc", "--output=json")
    stored = {(o["kind"].lower(), o["metadata"]["name"]): o for o in json.loads(listed)["items"]}
    (spec,) = (one["spec"] for (kind, _), one in stored.items() if kind == "rayjob")
    cluster = spec["rayClusterSpec"]
    groups = [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
    for template in [spec["submitterPodTemplate"], *(group["template"] for group in groups)]:
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, **template}
        kubectl("create", "--dry-run=server", "--validate=strict", "-f-", input=json.dumps(pod))
    laptop.power_off()

    container, job = attempt(head := network["head"], network["worker"])
    wait_for(lambda: events(out, "report") or job.poll() is not None, 400, pause=1)
    # The autoscaler's container finds the head at this address.
    head.run(*RAY, "health-check", "--address=127.0.0.1:6379")
    head.run(*container["lifecycle"]["preStop"]["exec"]["command"])
    assert job.wait(120) != 0, "KubeRay retries only a job that has failed"
    (trial,) = read_record(out).trials
    assert 0 < trial.steps <= trial.saved_steps, (head.disk / "log").read_text()
    head.power_off(), network["worker"].power_off()

    _, job = attempt(head := network["head2"], network["worker2"])
    assert job.wait(600) == 0, (head.disk / "log").read_text()
    record = read_record(out)
    assert (record.state, record.trials[0].restorations[0]["steps"]) == (
        "finished",
        trial.saved_steps,
    )
    assert (out / "workspace/data/large.bin").read_bytes() == (
        project / "data/large.bin"
    ).read_bytes()
