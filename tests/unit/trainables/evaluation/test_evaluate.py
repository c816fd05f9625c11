import pytest

from building import toy, trained


@pytest.mark.parametrize(("algorithm", "env"), [("dqn", "toys:Careless"), ("sac", "Pendulum-v1")])
def test_evaluating_more_often_changes_no_weight(algorithm, env):
    evaluation = {"episodes": 2, "epsilon": 0.3, "max_steps": 5}
    once, often, other = (
        trained(algorithm, env, 100, {"learning_starts": 80}, eval=evaluation | more, seed=seed)
        for more, seed in (({}, 0), ({"every": 43}, 0), ({}, 1))
    )
    assert once.weights() == often.weights() != other.weights()

    assert once.seed_metrics() == often.seed_metrics()

    def first_evaluation(run):
        return next(r.steps for r in run.reports if r.metrics["eval_return"] is not None)

    assert (first_evaluation(once), first_evaluation(often)) == (100, 43)


def test_evaluation_has_its_own_environment_length_and_noise():
    def evaluation(env, **keys):
        return trained("dqn", env, 20, **keys).reports[-1].metrics

    metrics = evaluation(
        toy("Constant"), eval_env=toy("Constant", reward=10), eval={"max_steps": 3}
    )
    assert (metrics["score"], metrics["eval_return"]) == (4, 30)
    metrics = evaluation(
        "toys:Match", eval={"epsilon": 1, "episodes": 65}, objective="success_rate"
    )
    assert metrics["score"] == pytest.approx(1 / 3, abs=0.15)


def test_a_seed_that_never_succeeds_counts_as_zero():
    run = trained("dqn", "toys:Match", 1, seeds=8, objective="success_rate", eval={"episodes": 1})
    assert {seed["success_rate"] for seed in run.seed_metrics()} == {0, 1}
