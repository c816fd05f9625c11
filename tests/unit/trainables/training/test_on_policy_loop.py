"""PPO's loop. `test_ppo_lockstep.py` holds its updates to Stable-Baselines3's."""

import numpy as np
import pytest

from building import ON_CPU, toy
from trainables.config import TrainingConfig
from trainables.training.base import Diverged
from trainables.training.build import Training
from trainables.training.probe import probe


def config(env, steps, params=None, **keys):
    params = {"net_arch": [8], "n_steps": 16, "batch_size": 16, "n_epochs": 2} | (params or {})
    settings = {"algorithm": "ppo", "env": env, "steps": steps, "params": params}
    return TrainingConfig.model_validate(settings | ON_CPU | {"eval": {"episodes": 5}} | keys)


def trained(*arguments, **keys):
    run = Training(config(*arguments, **keys))
    while not run.done:
        run.report = run.advance()
    return run


@pytest.mark.parametrize(("env", "best"), [("Match", 1), ("Dials", 1.5), ("Lopsided", 0)])
def test_it_learns_each_kind_of_action(env, best):
    run = trained(toy(env) | {"n_envs": 4}, 1600, {"learning_rate": 0.03, "batch_size": 64})
    assert run.report.metrics["eval_return"] == pytest.approx(best, abs=0.05)


@pytest.mark.parametrize(("terminates", "value"), [(False, 2), (True, 1)])
def test_a_time_limit_bootstraps_and_a_true_end_does_not(terminates, value):
    env = toy("Constant", length=1, clock=0, terminates=terminates)
    run = trained(env, 800, {"gamma": 0.5, "learning_rate": 0.03, "net_arch": []})
    start = run.loop.observation
    assert run.learner.state_values(start).item() == pytest.approx(value, abs=0.15)


@pytest.mark.parametrize(
    ("env", "rescaled"), [("Pendulum-v1", False), ("toys:Lopsided", True), ("CartPole-v1", None)]
)
def test_only_actions_that_a_standard_normal_would_miss_are_rescaled(env, rescaled):
    assert probe(config(env, 100)).config.params.rescale_actions is rescaled


@pytest.mark.parametrize(("steps", "updates"), [(64, 8), (79, 8), (80, 10)])
def test_a_last_short_rollout_is_learned_from_if_it_fills_a_batch(steps, updates):
    assert trained("CartPole-v1", steps, {"n_steps": 32}).learner.updates == updates


def test_a_report_at_a_rollouts_end_comes_after_its_updates():
    run = Training(config("CartPole-v1", 320))
    report = run.advance()
    assert (report.steps, run.learner.updates) == (16, 2)
    assert report.metrics["policy_entropy"] == pytest.approx(np.log(2), abs=0.01)


def test_a_long_round_can_pause():
    run = Training(config("CartPole-v1", 16, {"n_epochs": 5}))
    seen = []
    while run.steps < 16:
        run.loop.step()
        seen.append(run.learner.updates)
    assert seen[-6:] == [0, 1, 2, 3, 4, 5]


def test_an_episode_that_cannot_be_restored_ends_as_at_a_time_limit():
    first, second = (Training(config(toy("Remote"), 300, {"n_steps": 64})) for _ in range(2))
    first.advance()  # 15 steps: an episode of 10, and half of the next
    value = first.learner.state_values(first.loop.observation).item()
    assert second.load_state_dict(first.state_dict()) == 1
    rollout = second.loop.buffer.rollout()
    assert rollout.advantage[14].item() == pytest.approx(
        1 + 0.99 * value - rollout.value[14].item()
    )


def test_a_reward_that_is_not_finite_ends_it_as_diverged():
    with pytest.raises(Diverged):
        trained(toy("Scripted", fault="nan_reward"), 100)


def test_memory_counts_the_rollout_and_no_more_of_it_than_can_be_filled():
    short, long, longer = (
        probe(config("toys:MatchPicture", 1000, {"n_steps": n})).replay_bytes
        for n in (100, 1000, 5000)
    )
    assert 10 * short == long == longer > 1000 * 8 * 9 * 3


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("params: {n_steps: 2048}", "Raise steps, or lower params.n_steps"),
        ("params: {buffer_size: 5}", "it belongs to dqn"),
        ("params: {use_sde: true}", "needs continuous actions"),
        ("params: {network: {dropout: 0.1}}", "takes no dropout"),
        ("params: {net_arch: {pi: [4], qf: [4]}}", "Use one of: pi, vf"),
        ("prefill: toys:match_expert", "only from its own steps"),
    ],
)
def test_what_cannot_work_is_refused_with_its_fix(cli, write, keys, said):
    outcome = cli("check", write(f"algorithm: ppo\nenv: toys:Match\nsteps: 2000\n{keys}"))
    assert (outcome.status, said in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize(("tasks", "warned"), [("[Pendulum-v1]", False), ("[CartPole-v1]", True)])
def test_a_key_for_continuous_actions_is_judged_by_each_task(cli, write, tasks, warned):
    text = f"algorithm: ppo\nenv: {tasks}\nsteps: 9000\nparams: {{log_std_init: -1}}"
    assert ("log_std_init has no effect" in cli("check", write(text)).err) == warned
