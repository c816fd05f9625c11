"""Drivers that are killed again and again, at seeded random moments."""

import random
import time

import pytest

from paced import QUICK, STEPS_A_KILL, make_project, sets, steps_done_twice, steps_in
from processes import answer, assert_all_end, started, wait_for
from tuner.core.machine import usable_cores
from tuner.results.reader import read_record

pytestmark = pytest.mark.drill


def outcome(folder):
    return [
        (t.searched, t.seeds, t.state, t.reason, t.curve, episodes.read_bytes())
        for t in read_record(folder).trials
        for episodes in [folder / f"trials/{t.id:04d}/episodes.csv"]
    ]


def kill_and_compare(project, seed, kills, options):
    """One kill in four comes while the command starts up, and the rest while trials train."""
    chance, diary = random.Random(seed), project.parent / "diary"
    options = ["run", "study.yaml", *options, *sets(seed=seed)]
    again = [*options, *sets(env__kwargs__diary=diary), "--out=out", "--resume"]
    for _ in range(kills):
        goal = len(steps_in(diary)) + chance.randrange(1, 1000)
        with started(project, *again) as driver:
            if chance.random() < 0.25:
                time.sleep(chance.uniform(0, 10))
            else:
                wait_for(lambda goal=goal: len(steps_in(diary)) >= goal)
            family = driver.children(recursive=True)
            driver.kill()
            assert driver.wait() == -9
        assert_all_end(family)
    assert answer(project, *again)["state"] == "finished"
    answer(project, *options, *QUICK, "--out=undisturbed")
    assert outcome(project / "out") == outcome(project / "undisturbed")
    twice = steps_done_twice(diary)
    print(f"Steps done twice by each trial that a kill met: {twice}")
    assert 0 < max(twice) <= STEPS_A_KILL
    return read_record(project / "out")


@pytest.mark.parametrize("seed", [0, 1])
def test_ten_kills_change_nothing(tmp_path, seed):
    record = kill_and_compare(make_project(tmp_path / "project"), seed, 10, sets(trials=6))
    assert [trial.state for trial in record.trials] == ["completed"] * 6


def test_asha_keeps_its_rungs(tmp_path):
    one_at_a_time = sets(trials=8, scheduler="asha", resources__cpu=usable_cores())
    record = kill_and_compare(make_project(tmp_path / "project"), 2, 5, one_at_a_time)
    assert "pruned" in {trial.state for trial in record.trials}
