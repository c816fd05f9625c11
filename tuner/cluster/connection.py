"""Starts a private Ray on this machine, or joins a cluster."""

import contextlib
import logging
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from tuner.cluster.sizing import Node, usable_cores
from tuner.cluster.switches import borrowed_home, home_set_to, set_switches
from tuner.errors import InputError

OBJECT_STORE_BYTES = 256 * 2**20  # only weights pass through it; Ray would take 30% of memory


@dataclass(frozen=True)
class Cluster:
    nodes: list[Node]
    dashboard: str | None
    needs_token: bool


@contextlib.contextmanager
def connect(address: str | None) -> Iterator[Cluster]:
    """Meanwhile whatever Ray prints or logs goes to `tuner.log` among its own logs."""
    set_switches(local=address is None)
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        import ray
        from ray._private.authentication.authentication_utils import is_token_auth_enabled

        quiet: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
        context: Any
        if address is None:
            home = stack.enter_context(borrowed_home())
            stack.callback(ray.shutdown)
            options = _local_options()
            with home_set_to(home):
                context = ray.init("local", **options, **quiet)
        else:
            stack.callback(ray.shutdown)
            try:
                context = ray.init(address, **quiet)
            except Exception as error:
                cause = str(error).strip().partition("\n")[0]
                raise InputError(
                    f"--address {address}: cannot join that cluster: {cause}"
                ) from None
        logs = Path(context.address_info["session_dir"], "logs")
        log = (logs / "tuner.log" if logs.is_dir() else Path(os.devnull)).open("a")
        stack.enter_context(_output_to(stack.enter_context(log)))
        nodes = [
            Node(*(node["Resources"].get(key, 0) for key in ("CPU", "GPU", "memory")))
            for node in ray.nodes()
            if node["Alive"]
        ]
        dashboard = f"http://{context.dashboard_url}" if context.dashboard_url else None
        yield Cluster(nodes, dashboard, is_token_auth_enabled())


def _local_options() -> dict[str, Any]:
    from ray._private.utils import get_num_cpus

    container_cores = get_num_cpus(override_docker_cpu_warning=True)
    return {
        "num_cpus": max(1, min(container_cores, usable_cores())),
        "object_store_memory": OBJECT_STORE_BYTES,
        "include_dashboard": True,
        "dashboard_host": "127.0.0.1",
        "runtime_env": {"env_vars": {"HOME": str(Path.home())}},
    }


@contextlib.contextmanager
def _output_to(log: TextIO) -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("ray", "ray.tune", "ray.train")]
    before = [(logger.handlers, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.handlers, logger.propagate = [logging.StreamHandler(log)], False
    try:
        with contextlib.redirect_stdout(log), contextlib.redirect_stderr(log):
            yield
    finally:
        for logger, (handlers, propagate) in zip(loggers, before, strict=True):
            logger.handlers, logger.propagate = handlers, propagate
