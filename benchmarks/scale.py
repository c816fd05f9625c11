"""How many workers one driver keeps busy, with workers that only wait.

    python -m benchmarks.scale [--workers N] [--seconds S] [--set KEY=VALUE]

The driver is the real one: search, journal, Ray Tune's loop and Ray's calls. The workers are
coroutines of one Ray actor, so starting processes, placing them and the network are left out.
Each trial takes a minute, makes 20 reports and saves once. The first ones are cut to random
lengths, so that their ends are spread out.
"""

import argparse
import asyncio
import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from trainables.common.messages import (
    Checkpointed,
    Ended,
    Message,
    Report,
    Suspended,
    Weights,
    find,
)
from tuner.app.run import run
from tuner.app.session import Session
from tuner.engine.stop_requests import StopRequests
from tuner.executors.ray import connection
from tuner.executors.ray.switches import set_switches
from tuner.executors.sizing import Node
from tuner.report.text.display import ConsoleDisplay

STUDY = """
algorithm: dqn
env: CartPole-v1
steps: 20_000
trials: 1_000_000
scheduler: none
compile: false
confirm: false
params:
  learning_rate: {loguniform: [1e-5, 1e-2]}
  gamma: {uniform: [0.9, 0.999]}
  n_steps: {int: [1, 5]}
  exploration_fraction: {uniform: [0.05, 0.5]}
  net_arch: {choice: [[8], [16], [16, 16]]}
"""
SECONDS_PER_TRIAL, REPORTS = 60.0, 20
EPISODES = 10  # in a report
METRICS = """score last_10_average_returns best_last_10_average_returns last_100_average_returns
best_last_100_average_returns area_under_curve loss mean_max_q steps_per_second"""
SECONDS_TO_SETTLE = 10


class Workers:
    """Answers Tune's calls for every worker, as `trainables.worker.tune.Worker` would."""

    def __init__(self) -> None:
        self._calls: dict[int, Iterator[tuple[float, list[Message]]]] = {}
        self._configs: dict[int, dict[str, Any]] = {}
        self._suspended: set[int] = set()
        self._waited, self._waiting_since = 0.0, dict[int, float]()
        self._training: set[int] = set()

    async def call(self, worker: int, method: str, config: Any = None, **_: Any) -> Any:
        if method == "train":
            return await self._train(worker)
        if config:
            done = 0 if worker in self._configs else random.randrange(REPORTS)
            self._configs[worker], self._calls[worker] = config, _calls(config["job"].value, done)
        if method == "suspend":
            self._suspended.add(worker)
        return True

    async def progress(self) -> tuple[int, float]:
        """How many workers have trained, and for how many seconds in all."""
        now = time.monotonic()
        return len(self._training), self._waited + sum(
            now - t for t in self._waiting_since.values()
        )

    async def _train(self, worker: int) -> dict[str, Any]:
        from trainables.worker.tune import Opaque

        saving: list[Message] = [Suspended()]
        seconds, messages = (0, saving) if worker in self._suspended else next(self._calls[worker])
        self._training.add(worker)
        self._waiting_since[worker] = time.monotonic()
        await asyncio.sleep(seconds)
        del self._waiting_since[worker]
        self._waited += seconds
        config, done = {"trial": self._configs[worker]["trial"]}, bool(find(Ended, messages))
        timing = {"time_this_iter_s": seconds}
        return {"messages": Opaque(messages), "config": config, "done": done, **timing}


def _calls(given: Any, done: int) -> Iterator[tuple[float, list[Message]]]:
    """How long each call takes, and its messages. One ends at each report, or when time is up."""
    job, driver = given
    per_report, most = SECONDS_PER_TRIAL / REPORTS, driver.seconds_per_call
    for number in range(done + 1, REPORTS + 1):
        left, steps = per_report, job.config["steps"] * number // REPORTS
        while left > most:
            yield most, []
            left -= most
        score = number * job.config["params"]["gamma"] + random.random()
        metrics: Any = dict.fromkeys(METRICS.split(), score)
        episodes: Any = [[(steps, score)] * EPISODES]
        report = Report(steps, number * per_report, metrics, [metrics], episodes, device="cpu")
        sent: list[Message] = [report]
        if number == REPORTS // 2:
            sent.append(Checkpointed(f"state-{steps}", steps, 0.0))
        if number == REPORTS:
            sent += [Weights(bytes(20_000)), Ended("completed", "trained for all of its steps")]
        yield left, sent


class Pool:
    """Takes the place of Tune's resource manager, and gives it handles on `Workers`."""

    def __init__(self) -> None:
        self.actor: Any = None
        self.made = 0

    def __call__(self) -> "Pool":
        import ray

        self.actor = ray.remote(num_cpus=0, max_concurrency=10**6)(Workers).remote()  # type: ignore[call-overload]
        return self

    def acquire_resources(self, request: Any) -> Any:
        return SimpleNamespace(annotate_remote_entities=lambda _: [self], resource_request=request)

    def remote(self, config: dict[str, Any], **_: Any) -> "Handle":
        self.made += 1
        self.actor.call.remote(self.made, "setup", config)
        return Handle(self.actor, self.made)

    def has_resources_ready(self, _: Any) -> bool:
        return True

    def __getattr__(self, _: str) -> Any:
        return lambda *_, **__: []


class Handle:
    def __init__(self, actor: Any, number: int) -> None:
        self._actor, self._number = actor, number

    def __getattr__(self, method: str) -> Any:
        def remote(*arguments: Any, **options: Any) -> Any:
            return self._actor.call.remote(self._number, method, *arguments, **options)

        return SimpleNamespace(remote=remote)


def measure(pool: Pool, workers: int, seconds: float, stops: StopRequests) -> None:
    import ray

    def look() -> tuple[float, float, float]:
        return ray.get(pool.actor.progress.remote())[1], time.monotonic(), time.process_time()

    while not pool.made:
        time.sleep(0.2)
    began = time.monotonic()
    while ray.get(pool.actor.progress.remote())[0] < workers:
        time.sleep(1)
    print(
        f"{workers} workers began within {time.monotonic() - began:.0f} s.",
        file=sys.__stdout__,
        flush=True,
    )
    time.sleep(SECONDS_TO_SETTLE)
    before = look()
    time.sleep(seconds)
    busy, wall, cpu = (now - then for now, then in zip(look(), before, strict=True))
    print(
        f"Over {wall:.0f} s they were {busy / workers / wall:.1%} busy, and "
        f"{pool.made - workers} were replaced. The driver used {cpu / wall:.0%} of a core: "
        f"{1000 * cpu / busy * SECONDS_PER_TRIAL:.0f} ms for each minute of a worker.\n"
        f"The load was {os.getloadavg()[0]:.1f}, with {len(os.sched_getaffinity(0))} cores in use.",
        file=sys.__stdout__,
        flush=True,
    )
    stops.on_signal(signal.SIGTERM, None)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--workers", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=60, help="how long to measure")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    set_switches(local=True)
    pool, stops, nodes = Pool(), StopRequests(), {"all": Node(arguments.workers, 0, 1e18)}
    quiet_ray = connection._local_options() | {"include_dashboard": False}
    watched = (pool, arguments.workers, arguments.seconds, stops)
    with (
        tempfile.TemporaryDirectory(prefix="scale-") as scratch,
        patch("ray.tune.execution.tune_controller.PlacementGroupResourceManager", pool),
        patch.object(connection, "_local_options", lambda: quiet_ray),
        patch("tuner.executors.ray.gpus.live_nodes", lambda: nodes),
        patch("tuner.executors.ray.executor.live_nodes", lambda: nodes),
    ):
        Path(scratch, "scale.yaml").write_text(STUDY)
        threading.Thread(target=measure, args=watched, daemon=True).start()
        session = Session(ConsoleDisplay(quiet=True), stops)
        run(session, f"{scratch}/scale.yaml", Path(scratch, "out"), arguments.set)


if __name__ == "__main__":
    main()
