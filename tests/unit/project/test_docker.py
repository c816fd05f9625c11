"""What the files in docker/ promise. `drills/test_containers.py` runs their commands."""

import json
import os
import re
import runpy
import socket
import subprocess

import pytest
from ray.scripts.scripts import start as ray_start
from ruamel.yaml import YAML

from paths import ROOT
from trainables.worker.tune import GAUGES
from tuner.executors.ray.switches import ALWAYS, LOCAL

DOCKER = ROOT / "docker"
COMPOSE = YAML(typ="safe").load(DOCKER / "compose.yaml")
SERVICES = COMPOSE["services"]
NODES = ["head", "worker", "gpu-worker"]
NODE_SCRIPT = runpy.run_path(str(DOCKER / "node.py"))


def instructions(word):
    """The arguments of each such instruction in the Dockerfile."""
    text = (DOCKER / "Dockerfile").read_text().replace("\\\n", " ")
    return re.findall(rf"^{word} (.*)", text, re.MULTILINE)


def environment(node):
    image = dict(pair.split("=", 1) for line in instructions("ENV") for pair in line.split())
    return image | SERVICES[node]["environment"]


@pytest.mark.parametrize("name", SERVICES)
def test_no_service_runs_as_root(name):
    service = SERVICES[name]
    user = service.get("user", instructions("USER")[-1] if "build" in service else "root")
    assert str(user).partition(":")[0] not in ("root", "0")


def test_only_what_asks_for_a_login_is_published_and_only_to_loopback():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published.keys() == {"head", "grafana"}
    assert all(port.startswith("127.0.0.1:") for ports in published.values() for port in ports)
    assert not any("network_mode" in service for service in SERVICES.values())


@pytest.mark.parametrize("node", NODES)
def test_every_node_wants_the_token(node):
    assert environment(node)["RAY_AUTH_MODE"] == "token"
    mounted = [f"/run/secrets/{name}" for name in SERVICES[node]["secrets"]]
    assert environment(node)["RAY_AUTH_TOKEN_PATH"] in mounted


def test_a_later_container_knows_which_studies_its_user_wrote():
    assert f"TUNER_HOME={instructions('WORKDIR')[-1]}" in instructions("ENV")


def test_no_secret_has_a_default():
    required = re.findall(r"\$\{(\w+):\?", " ".join(COMPOSE["x-required"]))
    assert list(COMPOSE["secrets"].values()) == [{"environment": name} for name in required]


@pytest.mark.parametrize("node", NODES)
def test_nodes_have_the_switches_that_the_product_sets(node):
    wanted = {name: value for name, value in (ALWAYS | LOCAL).items() if "TUNE_" not in name}
    # Tune's are for a driver alone, and this one would give every container a loopback address.
    wanted["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = None
    assert {name: environment(node).get(name) for name in wanted} == wanted
    assert "> /home/tuner/ray_bootstrap_config.yaml" in " ".join(instructions("RUN"))


def test_grafana_reports_nothing_and_checks_for_nothing():
    for name in ("REPORTING_ENABLED", "CHECK_FOR_UPDATES", "CHECK_FOR_PLUGIN_UPDATES"):
        assert SERVICES["grafana"]["environment"][f"GF_ANALYTICS_{name}"] == "false"


@pytest.mark.parametrize("node", NODES)
def test_a_stopped_node_has_the_volume_and_the_time_to_save(node):
    service = SERVICES[node]
    assert f"studies:{environment(node)['TUNER_HOME']}" in service["volumes"]
    assert int(service["stop_grace_period"].removesuffix("s")) > NODE_SCRIPT["SAVING_SECONDS"]
    assert "depends_on" not in service


def test_a_worker_joins_with_the_usable_cores(monkeypatch):
    started = []
    monkeypatch.setattr(os, "execvp", lambda _, command: started.extend(command))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    os.environ["SLURM_CPUS_PER_TASK"] = "1"
    with socket.create_server(("127.0.0.1", 0)) as head:
        address = f"127.0.0.1:{head.getsockname()[1]}"
        arguments = [word.replace("head:6379", address) for word in SERVICES["worker"]["command"]]
        monkeypatch.setattr("sys.argv", ["node.py", *arguments])
        NODE_SCRIPT["main"]()
    assert started[:2] == ["ray", "start"]
    parsed = ray_start.make_context("start", started[2:]).params  # parses, and starts nothing
    assert (parsed["address"], parsed["num_cpus"], parsed["block"]) == (address, 1, True)


@pytest.mark.parametrize(
    ("device", "installs"),
    [
        ("cuda", "pip install --no-cache-dir T\n"),
        ("cuda12", "cu126 T"),
        ("cpu", "cpu T"),
        ("x", ""),
    ],
)
def test_each_device_installs_its_own_pytorch(device, installs):
    (step,) = (line for line in instructions("RUN") if "$DEVICE" in line)
    script = f'pip() {{ echo pip "$@"; }}; uv() {{ echo uv "$@"; }}; {step}'
    env = {"DEVICE": device, "TORCH": "T"}
    outcome = subprocess.run(["/bin/sh", "-c", script], env=env, capture_output=True, text=True)
    assert (outcome.returncode, installs in outcome.stdout) == (0 if installs else 2, True)


def test_the_build_context_is_what_the_image_copies():
    copied = {source for line in instructions("COPY") for source in line.split()[:-1]}
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert all((ROOT / source).exists() for source in copied)


def test_the_dashboard_shows_gauges_that_workers_export():
    text = (DOCKER / "grafana/dashboards/studies.json").read_text()
    assert {"last_10_average_returns"} <= set(re.findall(r"ray_tuner_(\w+)", text)) <= set(GAUGES)
    (source,) = YAML().load(DOCKER / "grafana/datasources/prometheus.yaml")["datasources"]
    assert {panel["datasource"]["uid"] for panel in json.loads(text)["panels"]} == {source["uid"]}
