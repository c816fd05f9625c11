import sys

import pytest

SLOW = """
from toys import Constant

class Slow(Constant):
    def step(self, action):
        import time
        time.now += 0.01
        return super().step(action)
"""


def test_plan_takes_its_times_from_a_short_run(cli, write, tmp_path, monkeypatch):
    """On a clock that only the environment's steps move, by 10 ms each."""
    monkeypatch.setattr("time.now", 0.0, raising=False)
    for clock in ("monotonic", "perf_counter"):
        monkeypatch.setattr(f"time.{clock}", lambda: sys.modules["time"].now)
    write(SLOW, "slow_env.py")
    write(
        "{algorithm: dqn, env: 'slow_env:Slow', steps: 100_000, compile: false,\n"
        "scheduler: {grace_steps: 10_000}, params: {gamma: {uniform: [0, 1]}, net_arch: [4]}}"
    )
    plan = cli("plan", "study.yaml", "--time-limit", "10h", "--workers", 2, "--json").json
    assert plan["trial_seconds"]["median"] == pytest.approx(1000, rel=0.02)
    assert plan["rungs"] == [10_000, 30_000]
    (fit,) = plan["fit"]
    reaching = [one["trials"] for one in plan["reaching"]]
    assert reaching == pytest.approx([fit["trials"] / 3**rung for rung in range(3)], abs=1.5)
    assert 80 < fit["trials"] < 80 * 9  # between all running in full, and all pruned at once
    assert plan["memory_bytes"] > 2 * plan["trial_memory_bytes"]
    assert not list(tmp_path.glob("runs"))
