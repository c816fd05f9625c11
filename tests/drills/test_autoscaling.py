"""A study on Ray's own autoscaling test cluster, whose nodes are processes of one host.

`ray.cluster_utils.AutoscalingCluster` starts the same cluster, but first ends every Ray that runs.
"""

import json
import re
from copy import deepcopy

import pytest
from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID

from hosts import Network
from paced import make_project, sets
from processes import TUNER, events, wait_for
from tuner.results.reader import read_record

pytestmark = pytest.mark.drill
HEAD = "ray.head.default"
WORKER = {"CPU": 1, "object_store_memory": 10**8}
CONFIG = {
    "cluster_name": "drill",
    "max_workers": 4,
    "idle_timeout_minutes": 0.3,
    "upscaling_speed": 10,
    "provider": {
        "type": "external",  # as Ray's wheel lacks the defaults of the type `fake_multinode`
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
        # As under KubeRay. Otherwise version 1 lists its nodes, waits for this provider's lock, and
        # only then counts its launches, so it misses a node that was started in between.
        "foreground_node_launch": True,
    },
    "head_node_type": HEAD,
    "available_node_types": {
        HEAD: {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "worker": {"resources": WORKER, "node_config": {}},
    },
    **{key: {} for key in ("auth", "docker", "file_mounts")},
    **{f"{one}_commands": [] for one in ("initialization", "setup", "head_setup", "worker_setup")},
    **{f"{one}_start_ray_commands": [] for one in ("head", "worker")},
    "cluster_synced_files": [],
}


@pytest.mark.parametrize(
    ("version", "fewest", "most", "limit"),
    [(1, 0, 4, 2), (2, 0, 4, 2), (1, 1, 4, 2), (2, 1, 2, "null")],
    ids=["1-from-none", "2-from-none", "1-while-it-runs", "2-less-than-asked"],
)
def test_a_study_gets_workers_up_to_a_limit_and_gives_them_back(
    tmp_path, version, fewest, most, limit
):
    def workers():
        # A raylet's child bears its name and arguments until it has started its own program.
        listed = head.run("ps", "-wweo", "stat,comm,args")
        seen.append(len(set(re.findall(r"^[^Z]\S* +raylet +(/.*)$", listed, re.MULTILINE))) - 1)
        return seen[-1]

    def the_study_has_ended():
        return workers() >= 0 and driver.poll() is not None

    seen = []
    with Network(tmp_path / "disks", "head") as network:
        head = network["head"]
        head.address = "127.0.0.1"  # where its nodes look for it
        project = make_project(head.disk / "project")
        config = deepcopy(CONFIG)
        config["available_node_types"]["worker"] |= {"min_workers": fewest, "max_workers": most}
        (head.disk / "cluster.json").write_text(json.dumps(config))
        fake = {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "2"}
        fake["RAY_enable_autoscaler_v2"] = str(version - 1)
        if version == 2:
            fake["RAY_CLOUD_INSTANCE_ID"] = FAKE_HEAD_NODE_ID
        head.env |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "drill"}
        options = ["--num-cpus=0", "--include-dashboard=false"]
        head.start_ray("--head", *options, "--autoscaling-config=/mnt/cluster.json", env=fake)
        wait_for(lambda: workers() == fewest, pause=1)
        study = sets(trials=3, max_concurrent=limit, env__kwargs__pause=0.03, checkpoint_every="1h")
        run = [*TUNER, "run", "study.yaml", "--out=out", "--address=127.0.0.1:6379", *study]
        driver = head.start("log", *run, folder="/mnt/project")
        wait_for(the_study_has_ended, 600, pause=1)
        assert driver.wait() == 0, (head.disk / "log").read_text()
        wait_for(lambda: workers() == fewest, pause=1)
    assert max(seen) == 2
    assert [trial.state for trial in read_record(project / "out").trials] == ["completed"] * 3
    started, ended = (events(project / "out", kind) for kind in ("started", "ended"))
    assert started[1]["time"] < ended[0]["time"] < started[2]["time"]
