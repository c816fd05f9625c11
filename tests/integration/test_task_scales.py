"""No task of a list outweighs the others for want of a known scale."""

from pathlib import Path

import pytest

from trainables.envs.config import EnvConfig
from trainables.evaluation.score_range import score_range

STUDY = """
algorithm: dqn
steps: 40
resources: {gpu: 0}
params: {net_arch: [4], learning_starts: 20}
objective: eval_return
eval: {every: 40, episodes: 1}
env:
  - {id: 'toys:Scripted', kwargs: {quality: 300}, score_range: [100, 500]}
  - {id: 'streaks:Streak', kwargs: {prize: PRIZE}}
"""


def test_a_task_whose_random_return_is_near_0_counts_but_does_not_decide_alone(cli, write):
    trained = [
        cli("train", write(STUDY.replace("PRIZE", prize)), "--json").json
        for prize in ("-100", "1", "100")
    ]
    scores = [one["score"] for one in trained]
    assert 0 < scores[0] < scores[1] < scores[2] < 1
    assert (
        cli("train", Path(trained[2]["folder"], "best.yaml"), "--json").json["score"] == scores[2]
    )


@pytest.mark.parametrize(
    ("wages", "wrappers", "ends"),
    [
        ([1, -1], [], (0, 20)),
        ([-1], [], (-20, 0)),
        ([1], [{"id": "TimeLimit", "kwargs": {"max_episode_steps": 1000}}], (20, 1000)),
    ],
)
def test_a_guessed_range_is_as_wide_as_what_is_at_stake(wages, wrappers, ends):
    env = {"id": "streaks:Streak", "kwargs": {"wages": wages}, "wrappers": wrappers}
    assert score_range(EnvConfig.model_validate(env)) == pytest.approx(ends)
