"""A cluster that loses a node, with its checkpoints on SeaweedFS."""

import contextlib
import json
import os
import shutil
import socket
import subprocess

import pytest
from pyarrow import fs

from paced import (
    STEPS_A_KILL,
    assert_equals_an_undisturbed_training,
    make_project,
    sets,
    steps_done_twice,
    steps_in,
)
from processes import Cluster, events, free_port, started, tuner, wait_for
from tuner.results.reader import read_record

pytestmark = pytest.mark.drill
WRONG_KEY = {"AWS_SECRET_ACCESS_KEY": "another"}


@pytest.fixture
def s3(tmp_path, monkeypatch):
    assert shutil.which("weed"), "SeaweedFS is needed: see CONTRIBUTING.md"
    port, folder = free_port(), tmp_path / "weed"
    keys = {"accessKey": "drill", "secretKey": "not a secret"}
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", keys["accessKey"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", keys["secretKey"])
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
    folder.mkdir()
    identity = {"name": "drill", "credentials": [keys], "actions": ["Admin", "Read", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = ["weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-master.telemetry=false", "-s3.config=s3.json", "-s3.port.iceberg=0"]
    command += ["-master.volumeSizeLimitMB=64", f"-s3.port={port}", f"-s3.port.grpc={free_port()}"]
    for part in ("master", "volume", "filer"):
        command += [f"-{part}.port={free_port()}", f"-{part}.port.grpc={free_port()}"]

    def it_listens():
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        wait_for(it_listens)
        where = {"endpoint_override": f"http://127.0.0.1:{port}", "region": "us-east-1"}
        files = fs.S3FileSystem(**where, allow_bucket_creation=True)
        files.create_dir("studies")
        yield files
    finally:
        server.kill()
        server.wait()


def test_a_node_dies_and_another_joins_and_no_trial_starts_over(tmp_path, s3, cli):
    def objects():
        found = s3.get_file_info(fs.FileSelector("studies", recursive=True))
        return [one.path for one in found if one.is_file]

    def two_trials_are_well_under_way():
        return len({e["trial"] for e in events(out, "checkpoint") if e["steps"] > 600}) == 2

    project, diary = make_project(tmp_path / "project"), tmp_path / "diary"
    out = tmp_path / "out"
    options = sets(steps=4000, trials=4, storage="s3://studies/a", env__kwargs__diary=diary)
    with Cluster(tmp_path / "nodes", num_cpus=0) as cluster:
        cluster.add(num_cpus=1), cluster.add(num_cpus=1)
        run = ("run", "study.yaml", "--out", out, "--address", cluster.address)
        refused = tuner(project, *run, *options, env=os.environ | WRONG_KEY)
        assert (refused.returncode, "s3://studies/a" in refused.stderr) == (2, True)
        with started(project, *run, *options) as driver:
            wait_for(two_trials_are_well_under_way)
            assert any("/state-" in name for name in objects())
            assert not list(out.glob("checkpoints*"))
            cluster.kill(1)
            cluster.add(num_cpus=1)
            assert driver.wait(600) == 0, (project / "log").read_text()
        cluster.add(num_cpus=1, env=WRONG_KEY)
        refused = tuner(project, *run, *options, "--out=refused")
        assert (refused.returncode, "cannot reach s3://" in refused.stderr) == (2, True)
    record, (lost,) = read_record(out), events(out, "lost")
    assert [trial.state for trial in record.trials] == ["completed"] * 4
    assert not lost["counts"], lost["cause"]
    assert record.trials[lost["trial"]].restorations[0]["steps"] > 600
    assert {step.node for step in steps_in(diary)} == {"1", "2", "3"}
    (twice,) = steps_done_twice(diary)
    assert twice <= STEPS_A_KILL
    assert objects() == []
    shutil.copytree(project / "data", tmp_path / "data")
    assert_equals_an_undisturbed_training(cli, out, lost["trial"])
