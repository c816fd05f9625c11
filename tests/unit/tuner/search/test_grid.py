import pytest

from scripted import STUDY, search

GRID = STUDY.replace("trials: 12", "search: grid").replace(
    "{uniform: [0, 1]}", "{choice: [0.5, 0.9]}"
)


@pytest.mark.parametrize(("baseline", "trials"), [("false", 16), ("{gamma: 0.9}", 16), ("{}", 17)])
def test_a_grid_is_tried_whole_with_its_baseline(new_study, baseline, trials):
    tau = "params.tau={choice: [1.0, {one_minus: {uniform: [0.1, 0.3], step: 0.1}}]}"
    controller = new_study(
        "params.n_steps={int: [1, 3], step: 2}", tau, f"baseline={baseline}", text=GRID
    )
    assert controller.study.trials == trials
    tried = [tuple(t.searched.values()) for t in search(controller, lambda _: 1.0).trials]
    whole = {(g, n, t) for g in (0.5, 0.9) for n in (1, 3) for t in (1, 0.9, 0.8, 0.7)}
    assert len(tried) == trials
    assert set(tried) - {(0.99, 1, 1)} == whole


def test_a_grid_refuses_a_continuous_range_and_warns_if_cut_short(cli, write):
    outcome = cli("check", write(GRID), "--set", "params.tau={choice: [{uniform: [0.1, 1]}]}")
    assert (outcome.status, "Add a step" in outcome.err) == (2, True)
    huge = ("--set", "params.buffer_size={int: [1, 1e9]}", "--set", "trials=5")
    assert "The grid has 2,000,000,001 points" in cli("check", write(GRID), *huge).err
