"""A curriculum is scored on its final version. Searched versions are an integration test."""

import pytest

from tuner.study.load import load_study
from tuner.study.plan import plan_search

CURRICULUM = """
algorithm: dqn
steps: 60
compile: false
target_score: 50
eval: {every: 30, episodes: 1}
params: {net_arch: [4], learning_starts: 40, target_update_interval: 5}
env: {id: 'toys:Constant', kwargs: {length: 1}, schedules: {reward: {start: 100, end: 1}}}
"""


def test_a_curriculum_is_scored_on_its_final_version(cli, write):
    trained = cli("train", write(CURRICULUM), "--json").json
    assert (trained["steps"], trained["score"]) == (60, 1)


@pytest.mark.parametrize("env", ["{}", "[{}]", "{{choice: ['toys:Constant', {}]}}"])
def test_a_curriculum_changes_only_the_default_objective_of_a_new_study(write, env):
    head, _, curriculum = CURRICULUM.rpartition("env: ")
    path = str(write(f"{head}env: {env.format(curriculum.strip())}"))
    study = load_study(path)
    assert study.common.objective == "eval_return"
    assert load_study(path, stored=study.resolved()).resolved() == study.resolved()
    began_before = load_study(path, stored={"objective": "last_10_average_returns"})
    assert began_before.common.objective == "last_10_average_returns"


def test_a_target_for_training_returns_during_a_curriculum_is_warned_of(write):
    study = load_study(str(write(CURRICULUM + "objective: area_under_curve")))
    assert study.common.objective == "area_under_curve"
    assert "may be reached on an easier task" in plan_search(study).warnings[0]
