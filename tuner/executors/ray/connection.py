"""Starts a private Ray on this machine, or joins a cluster."""

import contextlib
import logging
import os
import socket
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from tuner.core.addresses import is_dashboard
from tuner.core.errors import InputError, TunerError
from tuner.core.machine import usable_cores
from tuner.executors.ray import starting
from tuner.executors.ray.reaper import Reaper
from tuner.executors.ray.switches import HIDE_OTHER_GPUS, borrowed_home, home_set_to, set_switches

OBJECT_STORE_BYTES = 256 * 2**20  # only weights pass through it; Ray would take 30% of memory
SECONDS_TO_CONNECT = 10


class Cluster(NamedTuple):
    dashboard: str | None
    needs_token: bool


@contextlib.contextmanager
def connect(address: str | None, workspace: Path | None = None) -> Iterator[Cluster]:
    """Meanwhile whatever Ray prints or logs goes to `tuner.log` among its own logs."""
    set_switches(local=address is None)
    if address is not None:
        _refuse_if_out_of_reach(address)
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        import ray
        from ray._private.authentication.authentication_utils import is_token_auth_enabled

        quiet: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
        context: Any
        if address is None:
            context = _start(stack, _local_options() | quiet)
        else:
            stack.callback(ray.shutdown)
            try:
                sent: dict[str, Any] = {"working_dir": str(workspace)} if workspace else {}
                sent["env_vars"] = {HIDE_OTHER_GPUS: "1"}
                context = ray.init(address, runtime_env=sent, **quiet)
            except Exception as error:
                raise _cannot_join(address, str(error).strip().partition("\n")[0]) from None
        logs = Path(context.address_info["session_dir"], "logs")
        log = (logs / "tuner.log" if logs.is_dir() else Path(os.devnull)).open("a")
        stack.enter_context(_output_to(stack.enter_context(log)))
        dashboard = f"http://{context.dashboard_url}" if context.dashboard_url else None
        yield Cluster(dashboard, is_token_auth_enabled())


def _start(stack: contextlib.ExitStack, options: dict[str, Any]) -> Any:
    import ray

    def attempt(own: contextlib.ExitStack) -> Any:
        reaper = own.enter_context(contextlib.closing(Reaper()))
        own.callback(ray.shutdown)
        with home_set_to(home), reaper.watching_ray():
            return ray.init("local", **options)

    home = stack.enter_context(borrowed_home())
    try:
        return starting.start(stack, attempt)
    except Exception as error:
        if not starting.timed_out(error):
            raise
        raise TunerError(
            f"Ray timed out as it started, {starting.MAX_STARTS} times. Try again when the machine "
            "is less busy, or run without Ray by adding --local."
        ) from None


def _refuse_if_out_of_reach(address: str) -> None:
    """Ray would keep trying for minutes."""
    if is_dashboard(address):
        raise InputError(
            f"--address {address}: that is a dashboard. Hand the study over with submit, "
            "or join the cluster at its HOST:PORT."
        )
    host, _, port = address.rpartition(":")
    if port.isdecimal() and "://" not in host:
        try:
            socket.create_connection((host.strip("[]"), int(port)), SECONDS_TO_CONNECT).close()
        except (OSError, OverflowError) as error:
            raise _cannot_join(address, f"{error}. Is Ray running there?") from None


def _cannot_join(address: str, cause: str) -> InputError:
    return InputError(f"--address {address}: cannot join that cluster: {cause}")


def _local_options() -> dict[str, Any]:
    return {
        "num_cpus": usable_cores(),
        "object_store_memory": OBJECT_STORE_BYTES,
        "include_dashboard": True,
        "dashboard_host": "127.0.0.1",
        "runtime_env": {"env_vars": {"HOME": str(Path.home()), HIDE_OTHER_GPUS: "1"}},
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
