"""Runs the Compose services' own commands as plain processes on loopback.

Compose resolves the file. Only paths, host names and ports are changed, to this machine's.
Grafana is left out. So is a worker, as `ray start --address` refuses to run with the switch that
keeps Ray on loopback: the head is given a core and the worker's health check instead.
"""

import contextlib
import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.drill

DOCKER = Path(__file__).parents[2] / "docker"
SECRETS = {"RAY_AUTH_TOKEN": secrets.token_hex(32), "GRAFANA_PASSWORD": secrets.token_hex(16)}
ENDLESS_STUDY = """
algorithm: dqn
env: CartPole-v1
steps: 10_000_000
trials: 1
compile: false
baseline: false
confirm: false
params:
  learning_rate: {loguniform: [1e-4, 1e-2]}
  net_arch: [16]
  buffer_size: 1000
  train_freq: 64
"""


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"not on PATH: {', '.join(missing)}")


def compose_config(variables):
    need("docker-compose")
    files = ["--file", DOCKER / "compose.yaml", "--env-file", os.devnull]
    return subprocess.run(
        ["docker-compose", *files, "--profile", "gpu", "config", "--format", "json"],
        env={"PATH": os.environ["PATH"], "HOME": os.environ["HOME"]} | variables,
        capture_output=True,
        text=True,
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def fetch(url, token=None, body=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)


class Stack:
    def __init__(self, folder):
        resolved = compose_config(SECRETS)
        assert resolved.returncode == 0, resolved.stderr
        self.services = json.loads(resolved.stdout)["services"]
        self.folder = folder
        self.processes = []
        self._places = {
            "0.0.0.0": "127.0.0.1",
            "head:": "127.0.0.1:",
            "/opt/node.py": str(DOCKER / "node.py"),
            "/run/secrets": str(folder),
            "/etc/prometheus/prometheus.yml": str(folder / "prometheus.yml"),
            "/prometheus$": str(folder / "metrics"),
            "^/studies": str(folder / "studies"),
        } | {port: str(free_port()) for port in ("6379", "8265", "9090", "52365")}
        (folder / "studies").mkdir()
        (folder / "ray_token").write_text(SECRETS["RAY_AUTH_TOKEN"])
        (folder / "prometheus.yml").write_text(self.here((DOCKER / "prometheus.yml").read_text()))

    def here(self, text):
        places = list(self._places.values())
        pattern = "|".join(f"({place})" for place in self._places)
        return re.sub(pattern, lambda match: places[match.lastindex - 1], text)

    def environment(self, name):
        """The loopback switch and the home folder are inherited from `conftest.py`."""
        dockerfile = (DOCKER / "Dockerfile").read_text().replace("\\\n", " ")
        image = dict(pair.split("=") for pair in re.search(r"\nENV (.*)", dockerfile)[1].split())
        own = image | self.services[name].get("environment", {})
        return (
            {key: value for key, value in os.environ.items() if key not in SECRETS}
            | {key: self.here(value) for key, value in own.items()}
            | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
            | {"RAY_TMPDIR": str(self.folder)}
        )

    def start(self, name, *extra):
        service = self.services[name]
        command = [*(service.get("entrypoint") or [name]), *service["command"], *extra]
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                [self.here(word) for word in command],
                cwd=self.folder / "studies",
                env=self.environment(name),
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        self.wait_until_healthy(name)

    def wait_until_healthy(self, name):
        check = [self.here(word) for word in self.services[name]["healthcheck"]["test"][1:]]
        environment = self.environment(name)
        self.wait_for(
            f"a healthy {name}",
            lambda: subprocess.run(check, env=environment, capture_output=True).returncode == 0,
        )

    def wait_for(self, what, condition):
        deadline = time.monotonic() + 240
        while not condition():
            if time.monotonic() > deadline or any(p.poll() is not None for p in self.processes):
                logs = [*self.folder.glob("*.log"), *self.folder.glob("ray/*/logs/job-driver-*")]
                pytest.fail("\n".join([f"never saw {what}", *(f.read_text() for f in logs)]))
            time.sleep(2)

    def query(self, expression):
        url = self.here("http://127.0.0.1:9090/api/v1/query?query=")
        return fetch(url + urllib.parse.quote(expression))["data"]["result"]

    def descendants(self):
        running = [psutil.Process(p.pid) for p in self.processes if p.poll() is None]
        return [*running, *(child for p in running for child in p.children(recursive=True))]


@pytest.fixture
def stack():
    need("tini", "prometheus", "promtool", "wget")
    with tempfile.TemporaryDirectory() as name:  # pytest's is too long for Ray's sockets
        stack = Stack(Path(name))
        yield stack
        started = stack.descendants()
        for process in started:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(started, timeout=10)


@pytest.mark.parametrize("name", SECRETS)
def test_compose_refuses_an_empty_secret(name):
    resolved = compose_config(SECRETS | {name: ""})
    assert resolved.returncode != 0
    assert name in resolved.stderr


def test_a_study_is_watched_behind_the_token_and_saved_when_the_stack_stops(stack):
    token = SECRETS["RAY_AUTH_TOKEN"]
    subprocess.run(["promtool", "check", "config", stack.folder / "prometheus.yml"], check=True)
    stack.start("prometheus")  # first, so it must find a node that comes later
    stack.start(
        "head",
        "--node-ip-address=127.0.0.1",
        f"--ray-client-server-port={free_port()}",
        "--num-cpus=1",
        *(word for word in stack.services["worker"]["command"] if "-port=" in word),
    )
    stack.wait_until_healthy("worker")

    (stack.folder / "studies/endless.yaml").write_text(ENDLESS_STUDY)
    jobs = stack.here("http://127.0.0.1:8265/api/jobs/")
    job = {"entrypoint": stack.here("tuner run endless.yaml --out endless --address head:6379")}
    fetch(jobs, token, job)
    for panel in json.loads((DOCKER / "grafana/dashboards/studies.json").read_text())["panels"]:
        query = panel["targets"][0]["expr"].replace("$study", ".*")
        stack.wait_for(f"data for {query}", lambda query=query: stack.query(query))
        assert [series["metric"]["trial"] for series in stack.query(query)] == ["0"]

    node = stack.query("ray_tuner_steps")[0]["metric"]["instance"]
    for url, body in [(jobs, job), (f"http://{node}/metrics", None)]:
        with pytest.raises(urllib.error.HTTPError, match="401"):
            fetch(url, body=body)

    started = stack.descendants()
    for process in stack.processes:
        process.send_signal(signal.SIGTERM)
    _, left = psutil.wait_procs(started, timeout=60)  # the services' `stop_grace_period`
    for process in left:
        process.kill()
    assert not left
    journal = (stack.folder / "studies/endless/journal.jsonl").read_text()
    assert "SIGTERM" in journal.splitlines()[-1]
