import json
from importlib import metadata

from trainables.common.extras import EXTRAS
from tuner.core import machine


def findings(outcome):
    return {one["name"]: one for one in json.loads(outcome.out)["findings"]}


def test_doctor_reports_this_machine(cli):
    outcome = cli("doctor", "--json")
    found = findings(outcome)
    assert outcome.json["ready"]
    assert found["torch"]["found"] == metadata.version("torch")
    assert found["cores"]["found"].startswith(f"{machine.usable_cores()} usable")
    assert found["compiler"]["state"] == "ok"
    assert found["extras"]["found"].split(", ") == list(EXTRAS)
    assert {"gpus", "memory", "disk"} <= found.keys()


def test_doctor_has_a_fix_for_whatever_is_missing(cli, monkeypatch):
    version = metadata.version
    monkeypatch.setattr(metadata, "version", lambda n: "2.0.0" if n == "ray" else version(n))
    monkeypatch.setattr("tuner.app.doctor.find_spec", lambda name: name != "Box2D")
    monkeypatch.setattr("tuner.app.doctor.usable_memory", lambda: 10**9)
    monkeypatch.setattr("tuner.app.doctor._count_driver_gpus", lambda: 2)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setenv("PATH", "")
    outcome = cli("doctor", "--json")
    fixes = {name: one["fix"] for name, one in findings(outcome).items() if one["fix"]}
    assert outcome.status == 1
    assert fixes.keys() - {"disk"} == {"ray", "box2d", "memory", "gpus", "compiler"}
    assert "pip install 'ray[" in fixes["ray"]
    assert "[box2d]" in fixes["box2d"]
    assert "g++" in fixes["compiler"]


def test_doctor_knows_every_extra_of_the_package():
    offered = set(metadata.metadata("rl-tuner").get_all("Provides-Extra"))
    assert offered - {"all", "dev", "benchmarks"} == EXTRAS.keys()
