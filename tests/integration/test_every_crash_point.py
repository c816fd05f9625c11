"""A scripted study that is cut off after each line of its journal in turn."""

import pytest

from scripted import cut_off, gist, noisy_score, play, resumed
from shortcuts import shortcuts  # noqa: F401
from tuner.results import files
from tuner.results.reader import read_record


@pytest.mark.parametrize(
    "sets",
    [
        ("trials=6", "confirm={top: 2, seeds: 2}"),
        ("trials=7", "search=random", "scheduler.pause=true"),
        ("trials=6", "search=random", "scheduler={name: median, grace_steps: 200}"),
        ("search=grid", "params.gamma={choice: [0.1, 0.3, 0.5, 0.99]}", "trials=9"),
    ],
)
def test_wherever_the_driver_dies_the_study_ends_as_an_undisturbed_one(new_study, tmp_path, sets):
    whole = play(new_study(*sets), noisy_score)
    count = len((whole.folder / "journal.jsonl").read_bytes().splitlines())
    assert {trial.state for trial in whole.trials} == {"completed", "pruned"}
    for lines in range(1, count):
        folder = cut_off(whole.folder, lines, tmp_path / f"cut-{lines}")
        assert read_record(folder).state == "interrupted"
        assert gist(play(resumed(folder), noisy_score)) == gist(whole), lines
        assert (folder / files.BEST).exists()
        assert resumed(folder) is None
