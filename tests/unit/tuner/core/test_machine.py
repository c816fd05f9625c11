"""The cores and memory that a process may use."""

import os

import pytest

from tuner.core import machine


@pytest.fixture(autouse=True)
def large_machine(tmp_path, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr(machine, "CONTROL_GROUPS", tmp_path)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)


def test_without_other_limits_joblib_counts_the_cores():
    assert machine.usable_cores() == 64


def test_a_slurm_job_gets_no_more_cores_than_it_was_granted(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "8")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "")
    assert machine.usable_cores() == 8
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    assert machine.usable_cores() == 3


@pytest.mark.parametrize(("quota", "cores"), [(350_000, 3), (50_000, 1)])
def test_the_limits_of_nested_control_groups_count(write, monkeypatch, quota, cores):
    monkeypatch.setattr(machine, "OWN_GROUPS", write("0::/job/step\n", "own"))
    write("max 100000", "job/step/cpu.max")
    write(f"{quota} 100000", "job/cpu.max")
    write("123456789", "job/step/memory.max")
    assert (machine.usable_cores(), machine.usable_memory()) == (cores, 123456789)
