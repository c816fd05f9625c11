"""Writes and submits a study's KubeRay `RayJob`, with the objects that it needs."""

import base64
import hashlib
import json
import math
import re
import shlex
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import PurePath
from typing import Any

from tuner.executors.ray.connection import OBJECT_STORE_BYTES
from tuner.executors.ray.switches import NODE
from tuner.launchers.programs import call

Object = dict[str, Any]
USER = 1000  # as in docker/Dockerfile
HOME, JOB, STUDIES = "/tuner/home", "/tuner/job", "/tuner/studies"
IN_POD = ["python", "-P", "-m", "tuner.launchers.in_pod"]
MAX_NAME = 47  # KubeRay's limit
BYTES_PER_SECRET, MAX_BYTES_SENT = 1_000_000, 8 * 2**20
RETRIES, SECONDS_TO_SAVE, SECONDS_KEPT = 10, 60, 3600
BYTES_FOR_RAY = 2**30  # of a worker pod's memory
VOLUME_SIZE = "50Gi"
HEAD_RESOURCES = {"cpu": "2", "memory": "6Gi"}
SUBMITTER_RESOURCES = {"cpu": "500m", "memory": "1Gi"}
START = {"node-ip-address": "$POD_IP", "object-store-memory": str(OBJECT_STORE_BYTES)}
UNPRIVILEGED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}


@dataclass(frozen=True)
class Kubernetes:
    """The options of `submit --kubernetes`."""

    image: str
    pods: int | None = None
    cpus: int | None = None
    gpus: int | None = None
    memory_bytes: int | None = None
    claim: str | None = None
    namespace: str | None = None
    kubectl_options: Sequence[str] = ()

    @property
    def kubectl(self) -> list[str]:
        where = [f"--namespace={self.namespace}"] * bool(self.namespace)
        return ["kubectl", *where, *self.kubectl_options]


@dataclass(frozen=True)
class Workers:
    """Each worker group's limit, and the size of its pods."""

    pods: int
    cpus: int
    gpus: int
    """With none, the GPU group may have no pod: the autoscaler would use it for its cores."""
    memory_bytes: int


@dataclass(frozen=True)
class RayJob:
    folder: PurePath
    """Relative to the volume."""
    asked: Kubernetes
    workers: Workers
    run_arguments: Sequence[str]
    workspace: bytes

    @property
    def claim(self) -> str:
        return self.asked.claim or self.name

    @property
    def name(self) -> str:
        """It depends only on the folder, so that submitting again finds the same volume."""
        plain = unicodedata.normalize("NFKD", self.folder.name).lower()
        words = "-".join(["tuner", *re.findall("[a-z0-9]+", plain)])
        digest = hashlib.sha256(str(self.folder).encode()).hexdigest()[:6]
        return f"{words[: MAX_NAME - 7].rstrip('-')}-{digest}"

    def objects(self) -> list[Object]:
        """The `RayJob` comes last. None holds the token: KubeRay puts a new one in a Secret."""
        # The arguments are in a file, as the entrypoint passes through two shells.
        task = {"folder": str(self.folder), "arguments": list(self.run_arguments)}
        files = {"job.json": json.dumps(task), "ray_bootstrap_config.yaml": "{}\n"}
        volume = {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": VOLUME_SIZE}},
        }
        claims = [] if self.asked.claim else [self._object("PersistentVolumeClaim", spec=volume)]
        job = self._object("RayJob", spec=self._spec()) | {"apiVersion": "ray.io/v1"}
        return [*claims, self._object("ConfigMap", data=files), *self._secrets(), job]

    def submit(self) -> None:
        """Asks first, so that a refusal neither leaves objects behind nor changes another job's."""
        kubectl, objects = self.asked.kubectl, self.objects()
        fixes = {
            "no matches for kind": "KubeRay is not installed there. Install its operator.",
            "unknown field": "The cluster's KubeRay is too old. Upgrade it to 1.6 or later.",
            "AlreadyExists": "That --out has a job. Give another, or to continue its study, "
            f"first: {shlex.join(kubectl)} delete rayjob {self.name}",
            "exceeded quota": "Delete the objects of earlier studies, or give a --volume.",
            "(NotFound): persistentvolumeclaims": "`kubectl get pvc` lists those for --volume.",
            "(NotFound)": "`kubectl get namespaces` lists those for --namespace.",
            "logged in": "Log in to the cluster again, as its credentials may have expired.",
            "Forbidden": "Choose a --namespace in which you may create these objects.",
            "unknown flag": "Options after `--` go to kubectl as they are.",
            "": "`kubectl cluster-info` shows which cluster is in use, and whether it answers.",
        }
        strictly = ["--validate=strict", "--filename=-"]
        call([*kubectl, "create", "--dry-run=server", *strictly], json.dumps(objects[-1]), fixes)
        if self.asked.claim:  # or the head would wait for it forever
            call([*kubectl, "get", f"persistentvolumeclaim/{self.claim}"], fixes=fixes)
        everything = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        apply = [*kubectl, "apply", "--server-side", *strictly]
        call([*apply, "--dry-run=server"], everything, fixes)
        call(apply, everything, fixes)

    def _object(self, kind: str, suffix: str = "", **fields: Any) -> Object:
        metadata = {"name": self.name + suffix, "labels": {"rl-tuner/study": self.name}}
        metadata |= {"namespace": self.asked.namespace} if self.asked.namespace else {}
        return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}

    def _secrets(self) -> list[Object]:
        """The workspace in parts. They are Secrets, as a study may name a key among its files."""
        starts = range(0, len(self.workspace), BYTES_PER_SECRET)
        parts = (base64.b64encode(self.workspace[at : at + BYTES_PER_SECRET]) for at in starts)
        return [
            self._object("Secret", f"-{number}", data={f"workspace-{number:02}": part.decode()})
            for number, part in enumerate(parts)
        ]

    def _spec(self) -> Object:
        gpus = self.workers.gpus
        cluster = {
            "rayVersion": version("ray"),
            "authOptions": {"mode": "token"},
            "enableInTreeAutoscaling": True,
            "autoscalerOptions": {"version": "v2", "env": _env(), "securityContext": UNPRIVILEGED},
            "headGroupSpec": self._head(),
            "workerGroupSpecs": [
                self._group("cpu", self.workers.pods, 0),
                self._group("gpu", self.workers.pods * bool(gpus), gpus or 1),
            ],
        }
        return {
            "entrypoint": " ".join([*IN_POD, "drive", JOB]),
            "backoffLimit": RETRIES,
            "shutdownAfterJobFinishes": True,
            "ttlSecondsAfterFinished": SECONDS_KEPT,
            "submitterPodTemplate": self._pod("submitter", SUBMITTER_RESOURCES),
            "rayClusterSpec": cluster,
        }

    def _head(self) -> Object:
        template = self._pod("head", HEAD_RESOURCES)
        (container,) = template["spec"]["containers"]
        secrets = [{"secret": {"name": one["metadata"]["name"]}} for one in self._secrets()]
        template["spec"]["volumes"] += [
            {
                "name": "job",
                "projected": {"sources": [{"configMap": {"name": self.name}}, *secrets]},
            },
            {"name": "studies", "persistentVolumeClaim": {"claimName": self.claim}},
        ]
        no_metadata = "ray_bootstrap_config.yaml"  # see `switches.borrowed_home`
        container["volumeMounts"] += [
            {"name": "job", "mountPath": JOB},
            {"name": "job", "mountPath": f"{HOME}/{no_metadata}", "subPath": no_metadata},
            {"name": "studies", "mountPath": STUDIES},
        ]
        container["env"].append({"name": "TUNER_HOME", "value": STUDIES})
        container["lifecycle"] = {"preStop": {"exec": {"command": [*IN_POD, "save"]}}}
        start = START | {"num-cpus": "0", "dashboard-host": "0.0.0.0"}
        return {"rayStartParams": start, "template": template}

    def _group(self, name: str, pods: int, gpus: int) -> Object:
        memory = self.workers.memory_bytes
        resources = {"cpu": str(self.workers.cpus), "memory": f"{math.ceil(memory / 2**20)}Mi"}
        template = self._pod("worker", resources | ({"nvidia.com/gpu": str(gpus)} if gpus else {}))
        if gpus:
            template["spec"]["tolerations"] = [{"key": "nvidia.com/gpu", "operator": "Exists"}]
        return {
            "groupName": name,
            "replicas": 0,
            "minReplicas": 0,
            "maxReplicas": pods,
            "rayStartParams": START | {"memory": str(memory - BYTES_FOR_RAY)},
            "template": template,
        }

    def _pod(self, name: str, resources: dict[str, str]) -> Object:
        address = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
        container = {
            "name": name,
            "image": self.asked.image,
            "env": [*_env(), {"name": "HOME", "value": HOME}, address],
            "resources": {"requests": resources, "limits": resources},
            "securityContext": UNPRIVILEGED,
            "volumeMounts": [{"name": "home", "mountPath": HOME}],
        }
        user = dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), USER)
        confined = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
        spec = {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": SECONDS_TO_SAVE,
            "securityContext": user | confined,
            "containers": [container],
            "volumes": [{"name": "home", "emptyDir": {}}],
        }
        return {"spec": spec}


def _env() -> list[Object]:
    return [{"name": name, "value": value} for name, value in NODE.items()]
