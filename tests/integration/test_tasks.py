"""Several tasks for one configuration, searched environments, and a trial that goes on."""

import csv
from pathlib import Path

import pytest
import safetensors.numpy

TASKS = """
algorithm: dqn
steps: 200
seeds: 2
resources: {gpu: 0}
params: {net_arch: [4]}
env:
  - {id: 'toys:Scripted', kwargs: {quality: 300}, score_range: [100, 500]}
  - {id: 'toys:Scripted', kwargs: {quality: -1, length: 5}, score_range: [-4, 0], n_envs: 2}
"""
SPARSE = """
algorithm: dqn
steps: 40
resources: {gpu: 0}
params: {net_arch: [4], learning_starts: 20}
objective: eval_return
eval: {every: 40, episodes: 1}
env:
  - {id: 'toys:Scripted', kwargs: {quality: 300}, score_range: [100, 500]}
  - {id: 'streaks:Streak', kwargs: {prize: %s}}
"""
REWARD = """
algorithm: dqn
steps: 200
params: {target_update_interval: 20}
env: {id: 'toys:Scripted', kwargs: {quality: {uniform: [5, 9]}}}
"""


@pytest.mark.parametrize(
    "objective", ["last_10_average_returns", "eval_return", "area_under_curve"]
)
def test_the_score_is_the_mean_of_the_normalised_scores(cli, write, objective):
    trained = cli("train", write(TASKS), "--set", f"objective={objective}", "--json").json
    assert trained["score"] == pytest.approx((0.5 + 0.75) / 2)
    assert [run["eval_return"] for run in trained["runs"]] == pytest.approx([0.625] * 2)
    shown = cli("show", trained["folder"], 0, "--json").json
    assert [shown["metrics"][f"task_{i}_score"] for i in (0, 1)] == pytest.approx([300, -1])
    assert safetensors.numpy.load_file(shown["weights"]).keys() == {"task_0.q", "task_1.q"}
    rows = csv.DictReader(Path(shown["weights"]).with_name("episodes.csv").read_text().splitlines())
    assert {(row["task"], round(float(row["return"]))) for row in rows} == {("0", 300), ("1", -1)}


def test_without_a_range_random_play_is_0_and_solved_is_1_and_the_export_repeats(cli, write):
    study = write(
        "algorithm: dqn\nsteps: 300\nenv: [CartPole-v1, Acrobot-v1]\neval: {max_steps: 9}"
    )
    sets = ("--set", "objective=eval_return", "--set", "eval.every=300", "--set", "resources.gpu=0")
    trained = cli("train", study, *sets, "--json").json
    cartpole, acrobot = (
        e["score_range"] for e in cli("export", trained["folder"], "--json").json["env"]
    )
    assert (cartpole[0], cartpole[1]) == (pytest.approx(22, abs=10), 475)
    assert (acrobot[0], acrobot[1]) == (pytest.approx(-500, abs=20), -100)
    assert (
        cli("train", Path(trained["folder"], "best.yaml"), "--json").json["score"]
        == trained["score"]
    )


def test_a_task_whose_random_return_is_near_0_counts_but_does_not_decide_alone(cli, write):
    runs = [cli("train", write(SPARSE % prize), "--json").json for prize in (-100, 1, 100)]
    scores = [run["score"] for run in runs]
    assert 0 < scores[0] < scores[1] < scores[2] < 1
    assert cli("train", Path(runs[2]["folder"], "best.yaml"), "--json").json["score"] == scores[2]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("[-4, 0]", "[0, -4]", ":9: env.1.score_range"),
        ("{quality: -1, length: 5}", "{qualty: 1}", ":9: env.1.kwargs"),
        ("seeds: 2", "eval_env: CartPole-v1", "evaluated on itself"),
        ("dqn", "sac", "cannot drive"),
    ],
)
def test_a_bad_task_is_refused_at_its_line(cli, write, old, new, said):
    outcome = cli("check", write(TASKS.replace(old, new)))
    assert (outcome.status, said in outcome.err) == (2, True), outcome.err


def test_a_searched_reward_is_scored_on_eval_env_or_warned_of(cli, write):
    fixed = ("--set", "eval_env={id: 'toys:Scripted', kwargs: {quality: 2}}")
    assert cli("train", write(REWARD), *fixed, "--json").json["score"] == 2
    assert cli("check", write(REWARD), *fixed).err == ""
    assert "with the baseline's env.kwargs.quality" in cli("check", write(REWARD)).err
    chosen = ("--set", "objective=last_10_average_returns")
    assert "Set objective: eval_return" in cli("check", write(REWARD), *fixed, *chosen).err
