"""Sizing, and the state in which Ray is started. No Ray runs here."""

import contextlib
import os
from pathlib import Path
from unittest.mock import Mock

import pytest

from trainables.config import Resources
from tuner.core.errors import InputError, TunerError
from tuner.executors.ray import node, switches
from tuner.executors.ray.connection import _local_options, connect
from tuner.executors.sizing import Node, fair_share, size_trials

GB = 10**9


@pytest.mark.parametrize(
    ("nodes", "wanted", "gpu", "max_concurrent"),
    [
        ([Node(8, 0, 64 * GB)], {}, 0, 8),
        ([Node(8, 0, 7 * GB)], {}, 0, 3),
        ([Node(8, 0, 64 * GB), Node(3, 0, 64 * GB)], {"cpu": 2}, 0, 5),
        ([Node(2, 0, 64 * GB)], {"cpu": 0.5}, 0, 4),
        ([Node(6, 2, 64 * GB)], {}, 0.3333, 6),
        ([Node(64, 1, 640 * GB), Node(8, 0, 64 * GB)], {}, 0.25, 4),
        ([Node(8, 2, 64 * GB)], {"gpu": 0.4}, 0.4, 4),
        ([Node(8, 2, 64 * GB)], {"gpu": 0}, 0, 8),
        ([Node(0, 0, GB), Node(2, 4, 64 * GB)], {}, 1, 2),
    ],
)
def test_trials_fit_cores_memory_and_gpus(nodes, wanted, gpu, max_concurrent):
    sizing = size_trials(nodes, Resources(**wanted), 2 * GB)
    assert (sizing.trial.gpu, sizing.max_concurrent) == (gpu, max_concurrent)


@pytest.mark.parametrize(("needed", "gpu"), [(1, 0.25), (3, 0.5), (5, 1), (20, 1)])
def test_no_more_trials_share_a_card_than_the_smallest_one_holds(needed, gpu):
    nodes = [Node(16, 1, 64 * GB, card_memory=memory * GB) for memory in (80, 8)]
    sizing = size_trials(nodes, Resources(), GB, gpu_bytes=needed * GB)
    assert (sizing.trial.gpu, sizing.max_concurrent) == (gpu, 2 / gpu)


@pytest.mark.parametrize(
    ("wanted", "memory", "words"),
    [({"cpu": 5}, 1, "resources.cpu"), ({"gpu": 1}, 1, "resources.gpu"), ({}, 9, "buffer_size")],
)
def test_what_no_node_has_is_refused(wanted, memory, words):
    with pytest.raises(InputError, match=words):
        size_trials([Node(4, 0, 8 * GB)] * 2, Resources(**wanted), memory * GB)


def test_the_product_sets_every_switch_itself_before_ray_would_start(monkeypatch, tmp_path):
    import ray

    class Caught(BaseException):
        pass

    def instead_of_starting(address, **options):
        seen.update(os.environ, address=address, options=options)
        seen["knows its host"] = Path("~/ray_bootstrap_config.yaml").expanduser().exists()
        raise Caught

    seen = {}
    monkeypatch.setattr(ray, "init", instead_of_starting)
    unswitched = {k: v for k, v in os.environ.items() if k not in switches.ALWAYS | switches.LOCAL}
    monkeypatch.setattr(os, "environ", unswitched | {"HOME": str(tmp_path)})
    with pytest.raises(Caught), connect(None):
        pass
    assert seen["RAY_USAGE_STATS_ENABLED"] == seen["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    assert seen["RAY_USAGE_STATS_REPORT_URL"] == "disabled:"
    assert seen["knows its host"]
    assert seen["options"]["runtime_env"]["env_vars"][switches.HIDE_OTHER_GPUS] == "1"
    assert (seen["address"], seen["options"]["dashboard_host"]) == ("local", "127.0.0.1")
    assert os.environ["HOME"] == seen["options"]["runtime_env"]["env_vars"]["HOME"] == str(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [".ray"]
    assert Path(seen["RAY_AUTH_TOKEN_PATH"]).stat().st_mode & 0o077 == 0


def test_a_start_that_times_out_is_cleaned_up_and_tried_again(monkeypatch):
    import ray

    def time_out(*_, **__):
        calls.append("init")
        raise Exception("The current node timed out during startup.")

    calls = []
    monkeypatch.setattr(ray, "init", time_out)
    monkeypatch.setattr(ray, "shutdown", lambda: calls.append("shutdown"))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    with pytest.raises(TunerError, match="--local"), connect(None):
        pass
    assert calls == ["init", "shutdown"] * 4


@pytest.mark.parametrize(("said", "starts"), [("It timed out.", 4), ("No space left.", 1)])
def test_a_batch_jobs_node_is_tried_again_only_after_a_timeout(monkeypatch, tmp_path, said, starts):
    @contextlib.contextmanager
    def ray_start(*_):
        (tmp_path / "output").write_text(said)
        calls.append("start")
        try:
            yield Mock(poll=lambda: 1), tmp_path
        finally:
            calls.append("end")

    calls = []
    monkeypatch.setattr(node, "_ray_start", ray_start)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    with pytest.raises(TunerError, match=said), node.running_node("127.0.0.1", []):
        pass
    assert calls == ["start", "end"] * starts


def test_a_private_ray_gets_only_the_usable_cores(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert _local_options()["num_cpus"] == 1


@pytest.mark.parametrize(
    ("others", "share"), [([], 12), ([1.0], 6), ([0.25], 9), ([0.5, 0.5], 4), ([1.0] * 20, 1)]
)
def test_studies_share_a_cluster_evenly_and_use_what_others_leave(others, share):
    assert fair_share(12, others) == share
