"""The speed benchmark times a whole search, for today's code and for the first release."""

import json

import pytest

from benchmarks.speed import checkouts
from benchmarks.speed.__main__ import main
from benchmarks.speed.cases import OURS, RELEASED

pytestmark = pytest.mark.drill


def test_both_sides_complete_the_same_trials(tmp_path, capsys):
    with checkouts.unpacked_release() as release:
        if release is None:
            pytest.skip("needs the first release in git's history")
    path = tmp_path / "speed.jsonl"
    assert main(["sac-search", "--trials=2", "--steps=1010", f"--results={path}"]) == 0
    turns = json.loads(path.read_text())["turns"]
    assert {name: own[0]["steps"] for name, own in turns.items()} == {OURS: 2020, RELEASED: 2020}
    assert "| a search of 2 trials of 1,010 steps: SAC Pendulum" in capsys.readouterr().out
