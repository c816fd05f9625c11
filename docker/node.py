"""Runs one Ray node in the foreground of a container. The arguments are those of `ray start`."""

import argparse
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import psutil

from tuner.core.machine import usable_cores

SAVING_SECONDS = 35  # a driver needs up to 30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    role = parser.add_mutually_exclusive_group(required=True)
    role.add_argument("--head", action="store_true")
    role.add_argument("--address")
    parser.add_argument("--node-ip-address")
    parser.add_argument("--dashboard-port", default="8265")
    options, _ = parser.parse_known_args()
    start = ["ray", "start", "--block", *sys.argv[1:]]
    if options.address:
        run_worker(start, options.address)
    else:
        # Left to itself, Ray takes the address from which it would reach a public DNS server.
        ip = options.node_ip_address or socket.gethostbyname(socket.gethostname())
        sys.exit(run_head([*start, f"--node-ip-address={ip}"], ip, options.dashboard_port))


def run_worker(start: list[str], head: str) -> None:
    host, _, port = head.rpartition(":")
    print(f"Waiting for the head at {head}", flush=True)
    while True:
        with contextlib.suppress(OSError), socket.create_connection((host, int(port)), timeout=5):
            break
        time.sleep(1)
    # After SIGTERM, Ray keeps the node until its trials have left, or for this long.
    os.environ.setdefault("RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S", str(SAVING_SECONDS))
    # Ray would round half a core to none, and miss a cgroup v2 cpuset.
    os.execvp(start[0], [*start, f"--num-cpus={usable_cores()}"])


def run_head(start: list[str], ip: str, dashboard_port: str) -> int:
    """Stops the drivers before Ray, so that they can save. Docker signals only PID 1."""
    stops: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: stops.append(received))
    environment = os.environ | {"RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S": "0"}
    ray = subprocess.Popen(start, env=environment, start_new_session=True)
    while not stops:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return ray.wait(timeout=0.5)
    try:
        stop_drivers(ip, dashboard_port)
    except OSError as error:
        print(f"Cannot ask the drivers to save: {error}", file=sys.stderr)
    finally:
        ray.terminate()
        ray.wait()
    return 0


def stop_drivers(ip: str, dashboard_port: str) -> None:
    token = Path(os.environ["RAY_AUTH_TOKEN_PATH"]).read_text().strip()
    request = urllib.request.Request(
        f"http://127.0.0.1:{dashboard_port}/api/jobs/", headers={"Authorization": f"Bearer {token}"}
    )
    no_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with no_proxy.open(request, timeout=10) as response:
        jobs = json.load(response)
    drivers = []
    for job in jobs:
        driver = job["driver_info"]
        if job["status"] == "RUNNING" and driver and driver["node_ip_address"] == ip:
            with contextlib.suppress(psutil.NoSuchProcess):
                process = psutil.Process(int(driver["pid"]))
                process.terminate()
                drivers.append(process)
    psutil.wait_procs(drivers, timeout=SAVING_SECONDS)


if __name__ == "__main__":
    main()
