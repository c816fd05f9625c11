import numpy as np
import pytest

from scripted import STUDY, search


def test_a_warm_start_begins_at_the_earlier_winner_and_models_at_once(new_study, cli, write):
    def score(params):
        return -abs(params["gamma"] - 0.2)

    earlier = search(new_study("trials=30", "search=random", "scheduler=none"), score)
    sets = ("trials=8", "params.gamma={loguniform: [0.01, 0.9]}")
    warm = search(new_study(*sets, f"warm_start={earlier.folder.name}"), score).trials
    assert [trial.origin for trial in warm] == ["baseline", "warm", *["modelled"] * 6]
    assert warm[1].searched["gamma"] == pytest.approx(earlier.best().searched["gamma"])
    cold = search(new_study(*sets), score).trials
    warmer, colder = (np.mean([score(t.searched) for t in trials[2:]]) for trials in (warm, cold))
    assert warmer > colder
    for folder, gamma, said in [
        ("nowhere", 1, "holds no study"),
        (earlier.folder, 1e-9, "overlap"),
    ]:
        sets = ("--set", f"warm_start={folder}", "--set", f"params.gamma={{uniform: [0, {gamma}]}}")
        outcome = cli("check", write(STUDY), *sets)
        assert (outcome.status, said in outcome.err) == (2, True)


def test_a_warm_start_reads_short_forms_and_does_not_repeat_the_baseline(new_study):
    sets = ["params.replay={choice: [uniform, proportional]}", "baseline.learning_rate=3e-4"]
    sets += ["params.activation_fn={choice: [ReLU, Tanh]}", "trials=4", "scheduler=none"]
    sets += ["params.learning_rate={loguniform: [1e-5, 1e-2]}"]
    earlier = search(new_study(*sets), lambda params: float(params["learning_rate"] == 3e-4))
    controller = new_study(*sets, f"warm_start={earlier.folder}")
    assert len(controller.study.earlier.points) == 4
    assert "warm" not in {trial.origin for trial in search(controller, lambda _: 1.0).trials}
