"""The comparison with RL Zoo keeps what takes hours to repeat."""

from argparse import Namespace
from pathlib import Path

import pytest

from benchmarks import zoo
from benchmarks.speed import machine
from trainables.config import TrainingConfig


@pytest.mark.parametrize("name", zoo.TASKS)
def test_the_default_searches_are_kept_and_their_winners_can_be_trained(name, monkeypatch):
    monkeypatch.setattr(zoo, "zoo_search", lambda *_: pytest.fail("it would search again"))
    kept = Path(zoo.__file__).with_name("zoo_searches.jsonl")
    arguments = Namespace(searches=kept, trials=20, steps=None, repeats=[0, 1, 2])
    for found in zoo.zoo_searches(name, arguments):
        assert TrainingConfig.model_validate(found["winner"]).steps == zoo.TASKS[name].steps


def test_two_generations_of_a_processor_have_different_names(tmp_path):
    names = set()
    for family in (25, 26):
        info = tmp_path / "cpuinfo"
        info.write_text(f"cpu family\t: {family}\nmodel\t\t: 1\nmodel name\t: AMD EPYC\n")
        names.add(machine.processor(info))
    assert len(names) == 2
