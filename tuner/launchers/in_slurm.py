"""What a SLURM job runs: Ray on each of its nodes, and the study's driver on the first."""

import contextlib
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from tuner.core import words
from tuner.core.errors import TunerError
from tuner.core.machine import usable_cores, usable_memory
from tuner.executors.ray.node import HEAD, running_node
from tuner.launchers import slurm
from tuner.launchers.attempts import Attempt
from tuner.launchers.programs import call

WORKER, JOINED = "--worker", "joined"
SECONDS_TO_JOIN, SECONDS_TO_LEAVE = 300, 5


def head(folder: Path, run_arguments: Sequence[str]) -> int:
    job, received = os.environ["SLURM_JOB_ID"], set[int]()
    for number in (signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, lambda one, _: received.add(one))
    attempt = Attempt.begin(folder, f"slurm-{job}")
    if slurm.noted(folder).get("job") != job:  # the script was submitted by hand
        slurm.note_job(folder, job)
    os.environ.pop("RAY_AUTH_TOKEN_PATH", None)
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    status = 128 + signal.SIGTERM
    submitted = None if attempt.resumes else slurm.noted(folder).get("study")
    resources = _resources(slurm.BYTES_FOR_THE_DRIVER)
    with (
        running_node(_own_address(), [*HEAD, *resources]) as address,
        _as_submitted(submitted, run_arguments) as arguments,
    ):
        workers = _start_workers(address, received)
        if not received:
            command = attempt.command(address, arguments)
            status = _drive(subprocess.Popen(command, env=attempt.environment()), received)
    if workers:
        with contextlib.suppress(subprocess.TimeoutExpired):
            workers.wait(SECONDS_TO_LEAVE)
    is_out_of_time = received == {signal.SIGUSR1}
    if status and is_out_of_time and not attempt.made_progress():
        raise TunerError(
            "The job's time ended before any trial saved. Submit with a longer --time."
        )
    if status and (is_out_of_time or (received and _is_preempted(job))):
        print(f"Requeueing job {job}.", flush=True)
        subprocess.run(["scontrol", "requeue", job], check=False)  # SLURM may have been first
    return status


def worker(address: str) -> int:
    """Outlasts SIGTERM, so that its trials can save, and ends with the head."""
    signal.signal(signal.SIGTERM, lambda *_: None)
    host, _, port = address.rpartition(":")
    with socket.create_connection((host, int(port)), SECONDS_TO_JOIN) as connection:
        ip = connection.getsockname()[0]
    with running_node(ip, [f"--address={address}", *_resources(0)]):
        print(JOINED, flush=True)
        while True:
            time.sleep(1)
            try:
                socket.create_connection((host, int(port)), 5).close()
            except ConnectionRefusedError:
                return 0
            except OSError:  # Ray decides whether the node is lost
                continue


def _drive(driver: subprocess.Popen[bytes], received: set[int]) -> int:
    while driver.poll() is None and not received:
        time.sleep(0.2)
    driver.terminate()  # only once, as a second signal would make it leave without saving
    status = driver.wait()
    return 128 - status if status < 0 else status


def _num_workers() -> int:
    return int(os.environ["SLURM_JOB_NUM_NODES"]) - 1


def _srun(nodes: int) -> list[str]:
    """One task on each of that many other nodes, with all that the job has there."""
    where = [f"--nodes={nodes}", f"--ntasks={nodes}", f"--exclude={os.environ['SLURMD_NODENAME']}"]
    how = ["--whole", "--cpu-bind=none", "--export=ALL", "--kill-on-bad-exit=0", "--wait=0"]
    return ["srun", *where, *how]


def _own_address() -> str:
    """As another node sees it. A host's own name often resolves to loopback."""
    if not _num_workers():
        return "127.0.0.1"
    return call([*_srun(1), "printenv", "SLURM_LAUNCH_NODE_IPADDR"]).split()[-1]


def _resources(bytes_kept: int) -> list[str]:
    """Ray would count the whole machine's cores, memory and GPUs."""
    cores, megabytes = usable_cores(), int(os.getenv("SLURM_MEM_PER_NODE") or 0)
    megabytes = megabytes or cores * int(os.getenv("SLURM_MEM_PER_CPU") or 0)
    memory = max(1, (megabytes * 2**20 or usable_memory()) - slurm.BYTES_FOR_RAY - bytes_kept)
    left = f"{words.counted(cores, 'core')} and {words.size(memory)}"
    print(f"Trials have {left} on {os.uname().nodename}. --cpus and --memory set that.", flush=True)
    # SLURM names a job's GPUs there. Without control groups it does not hide the others.
    no_gpus = ["--num-gpus=0"] * ("CUDA_VISIBLE_DEVICES" not in os.environ)
    return [f"--num-cpus={cores}", f"--memory={memory}", *no_gpus]


def _start_workers(address: str, received: set[int]) -> subprocess.Popen[str] | None:
    """Waits for them, so that the study plans for all of its nodes."""
    if not (count := _num_workers()):
        return None
    command = [*_srun(count), sys.executable, "-P", "-m", __spec__.name, WORKER, address]
    step = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    joined: list[str] = []

    def listen() -> None:
        for line in step.stdout or ():
            joined.extend(re.findall(f"^{JOINED}$", line))

    threading.Thread(target=listen, daemon=True).start()
    deadline = time.monotonic() + SECONDS_TO_JOIN
    while len(joined) < count and step.poll() is None and not received:
        if time.monotonic() > deadline:
            break
        time.sleep(0.2)
    print(f"Ray runs at {address}, on {1 + len(joined)} of {1 + count} nodes.", flush=True)
    return step


@contextlib.contextmanager
def _as_submitted(text: str | None, run_arguments: Sequence[str]) -> Iterator[Sequence[str]]:
    """Replaces a study file that was edited while the job waited, by a copy beside it."""
    *options, name = run_arguments
    file = Path(name)
    if text is None or (file.is_file() and file.read_bytes() == text.encode("latin-1")):
        yield run_arguments
        return
    copy = file.with_name(f".{os.environ['SLURM_JOB_ID']}-{file.name}")
    copy.write_bytes(text.encode("latin-1"))
    print(f"{file} has changed. The job runs it as it was submitted.", flush=True)
    try:
        yield [*options, str(copy)]
    finally:
        copy.unlink(missing_ok=True)


def _is_preempted(job: str) -> bool:
    """`scancel` and pre-emption send the same signal."""
    return bool(re.search(r"\bPreemptTime=\d", call(["scontrol", "show", "job", job])))


if __name__ == "__main__":
    first, *rest = sys.argv[1:]
    try:
        sys.exit(worker(*rest) if first == WORKER else head(Path(first), rest))
    except (TunerError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(1)
