import math
import re
import shlex
from pathlib import Path

from typer import Argument, Option

from tuner.cli import options, printing
from tuner.core import words
from tuner.core.errors import InputError
from tuner.launchers.kuberay import Kubernetes
from tuner.launchers.ray_jobs import Submitted
from tuner.results.files import to_yaml

DASHBOARD = "http://127.0.0.1:8265"
EITHER = "--slurm or --kubernetes"


def submit(
    study: str = options.STUDY,
    passed: list[str] | None = Argument(
        None, metavar="-- OPTION...", help="More options for sbatch or kubectl."
    ),
    address: str | None = Option(
        None,
        metavar="URL",
        help=f"A running Ray cluster's dashboard. By default, {DASHBOARD}.",
    ),
    slurm: bool = Option(False, "--slurm", help="Queue an sbatch job that starts Ray itself."),
    kubernetes: bool = Option(False, "--kubernetes", help="Create a KubeRay RayJob."),
    out: Path | None = Option(None, metavar="DIR", help="The study's folder on the cluster."),
    nodes: int | None = Option(
        None, min=1, metavar="N", help="SLURM's nodes (1), or the most worker pods (2)."
    ),
    cpus: int | None = Option(None, min=1, metavar="N", help="The cores of each node or pod."),
    gpus: str | None = Option(None, metavar="N", help="The GPUs of each node or pod."),
    memory: str | None = Option(None, metavar="SIZE", help="Each node's or pod's, such as 16G."),
    partition: str | None = Option(None, metavar="NAME", help="SLURM's partition."),
    account: str | None = Option(None, metavar="NAME", help="SLURM's account."),
    time: str | None = Option(
        None, metavar="H:MM:SS", help="How long SLURM runs the job before it requeues itself."
    ),
    image: str | None = Option(None, metavar="NAME", help="The pods' image, with rl-tuner in it."),
    namespace: str | None = Option(None, metavar="NAME", help="The Kubernetes namespace."),
    volume: str | None = Option(
        None, metavar="CLAIM", help="An existing PersistentVolumeClaim for the study's folder."
    ),
    dry_run: bool = Option(False, "--dry-run", help="Print the job, and submit nothing."),
    local: bool = Option(False, "--local", hidden=True),
    overrides: list[str] | None = options.OVERRIDES,
    trust: bool = options.TRUST,
    as_json: bool = options.JSON,
) -> None:
    """Submit a study to a running Ray cluster, to SLURM or to Kubernetes."""
    if local:
        fix = words.command("run", study, "--local")
        raise InputError(f"--local: submit always uses a cluster. To run without Ray: {fix}")
    if slurm + kubernetes + bool(address) > 1:
        raise InputError("--address, --slurm and --kubernetes are three places. Give only one.")
    sets, passed = overrides or [], passed or []
    if passed and not passed[0].startswith("-"):
        raise InputError(f"{passed[0]}: submit takes one study. Remove it.")
    if not slurm:
        _refuse("--slurm", partition=partition, account=account, time=time)
    if not kubernetes:
        _refuse("--kubernetes", image=image, namespace=namespace, volume=volume)
    if slurm:
        own = {"nodes": nodes, "cpus-per-task": cpus, "gpus-per-node": gpus, "partition": partition}
        own |= {"account": account, "time": time, "mem": memory and f"{_mebibytes(memory)}M"}
        given = [f"--{name}={value}" for name, value in own.items() if value is not None]
        _to_slurm(study, [*given, *passed], out, sets, dry_run, as_json)
    elif kubernetes:
        if not (image and re.fullmatch(r"\S+", image)):
            raise InputError(
                "--kubernetes: needs --image, the name of an image with rl-tuner in it."
            )
        if gpus and not gpus.isdecimal():
            raise InputError(f"--gpus {gpus}: is not a count. Give a whole number, such as 1.")
        size = nodes, cpus, int(gpus or 0), _mebibytes(memory) * 2**20 if memory else None
        for flag, name in (("--namespace", namespace), ("--volume", volume)):
            if name is not None and not re.fullmatch(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?", name):
                raise InputError(
                    f"{flag} {name!r}: is not a name in Kubernetes. "
                    "Those have only lower-case letters, digits, dots and hyphens."
                )
        cluster = Kubernetes(image, *size, volume, namespace, passed)
        _to_kubernetes(study, cluster, out, sets, dry_run, as_json)
    else:
        _refuse(EITHER, nodes=nodes, cpus=cpus, gpus=gpus, memory=memory, dry_run=dry_run)
        if passed:
            raise InputError(f"{passed[0]}: options after -- need {EITHER}.")
        answer = printing.reserve_stdout(as_json)
        from tuner.app.submit import submit_study

        show_submitted(submit_study(study, address or DASHBOARD, out, sets, print), answer)


def show_submitted(submitted: Submitted, answer: printing.Answer) -> None:
    job, folder, address, log = submitted
    print(f"{log}\nJob: {address.rstrip('/')}/#/jobs/{job}")
    print(f"Next: {words.command('status', folder, '--address', address)}")
    answer({"job": job, "folder": str(folder), "address": address})


def _to_slurm(
    study: str, passed: list[str], out: Path | None, sets: list[str], dry_run: bool, as_json: bool
) -> None:
    answer = printing.reserve_stdout(dry_run or as_json)
    from tuner.app.submit_slurm import submit_to_slurm

    script, folder, job = submit_to_slurm(study, passed, out, sets, dry_run)
    if job:
        has_own_log = any(re.match("-o|--output", word) for word in passed)
        log = "" if has_own_log else f" Its output goes to slurm-{job}.out."
        print(f"Queued SLURM job {job}.{log}\nNext: {words.command('status', folder)}")
    answer({"job": job, "folder": str(folder), "script": script} if as_json else script)


def _to_kubernetes(
    study: str, asked: Kubernetes, out: Path | None, sets: list[str], dry_run: bool, as_json: bool
) -> None:
    answer = printing.reserve_stdout(dry_run or as_json)
    from tuner.app.submit import submit_to_kubernetes

    job = submit_to_kubernetes(study, asked, out, sets, print, dry_run)
    found = {"job": job.name, "folder": str(job.folder), "volume": job.claim}
    if dry_run:
        objects = job.objects()
        answer(found | {"objects": objects} if as_json else "---\n".join(map(to_yaml, objects)))
        return
    follow = [*asked.kubectl, "logs", "--follow", f"job/{job.name}"]
    print(f"Created the RayJob {job.name}.")
    print(f"Results go to {job.folder}, on the volume {found['volume']}.")
    print(f"Next, once its head pod runs: {shlex.join(follow)}")
    answer(found)


def _refuse(needed: str, **given: object) -> None:
    if name := next((name for name, value in given.items() if value), None):
        raise InputError(f"--{name.replace('_', '-')}: needs {needed}. Add that, or remove it.")


def _mebibytes(size: str) -> int:
    """Units are binary, as in SLURM."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([MGT])I?B?", size.upper())
    if not (found and float(found[1])):
        raise InputError(f"--memory {size}: is not a size. Write one like 8000M or 16G.")
    return math.ceil(float(found[1]) * {"M": 1, "G": 2**10, "T": 2**20}[found[2]])
