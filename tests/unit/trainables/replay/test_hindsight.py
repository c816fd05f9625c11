"""Goals that were reached, in place of those that were set."""

from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium.spaces import Dict, Discrete, Tuple

from building import trained
from toys import Bits
from trainables.common.data import GoalPlaces, Spaces, Step
from trainables.envs.goals import EnvGoalRules
from trainables.envs.spaces.interface import goal_places
from trainables.envs.spaces.observations import observation_encoder
from trainables.replay.hindsight import Hindsight
from trainables.replay.n_step import NStep
from trainables.replay.storage import Storage

# Step `time` of a copy achieves `time + 1` and the copy's hundreds. It was set the goal -1.
ENDS = np.array([[[3, 8], [4, 6]], [[5, 9], [0, 7]]])
COPIES = np.array([[0, 100], [200, 300]])
RULES = SimpleNamespace(
    rewards=lambda achieved, desired: -np.abs(achieved - desired)[:, 0],
    terminals=lambda achieved, desired: (achieved == desired)[:, 0],
)


def sampled(strategy, time, n=1, k=3, goal=-1):
    """2,000 samples of one step of each seed's second copy, from ten steps that wrapped."""
    storage = Storage(Spaces((2,), True, 2), (2, 2), capacity=16)
    reader = Hindsight(NStep(n, [0.5]), [0, 1], GoalPlaces(0, 1, 1), RULES, strategy, k)
    for now in range(10):
        seen, after = (np.stack([COPIES + t, np.full((2, 2), goal)], -1) for t in (now, now + 1))
        reward, ended = np.full((2, 2), 64.0), (now == ENDS).any(-1)
        won = after[..., 0] == goal
        storage.add(seen, 0, Step(after, after, reward, reward, won, ended, reward))
        if now % 3 == 0:
            reader.transitions(storage, np.full((2, 1), storage.oldest), None)
    return reader.transitions(storage, np.full((2, 2000), 2 * time + 1), None)


@pytest.mark.parametrize(
    ("strategy", "time", "goals"),
    [
        ("future", 3, [{104, 105}, {304, 305, 306, 307, 308}]),
        ("final", 3, [{105}, {308}]),
        ("episode", 3, [{103, 104, 105}, {303, 304, 305, 306, 307, 308}]),
        ("episode", 6, [{106, 107}, {303, 304, 305, 306, 307, 308}]),
        ("future", 8, [{109, 110}, {309, 310}]),
    ],
)
def test_goals_come_from_what_is_stored_of_the_same_episode(strategy, time, goals):
    batch = sampled(strategy, time)
    given = batch.observation[..., 1]
    assert [set(own) - {-1} for own in given.tolist()] == goals
    assert (given == -1).mean() == pytest.approx(1 / 4, abs=0.02)
    assert np.array_equal(given, batch.successor[..., 1])
    gaps = np.abs(batch.successor[..., 0] - given)
    assert np.array_equal(batch.reward, np.where(given == -1, 64, -gaps))
    assert np.array_equal(batch.discount, 0.5 * (gaps > 0))


def test_reaching_the_old_goal_ends_nothing_under_a_new_one():
    batch = sampled("episode", 4, goal=105)
    ends = zip(batch.observation[0, :, 1].tolist(), batch.discount[0].tolist(), strict=True)
    assert set(ends) == {(103, 0.5), (104, 0.5), (105, 0)}


def test_n_step_returns_are_summed_anew_and_stop_at_the_new_goal():
    batch = sampled("future", 3, n=3)
    fields = (
        batch.observation[1, :, 1],
        batch.reward[1],
        batch.discount[1],
        batch.successor[1, :, 0],
    )
    assert set(zip(*(field.tolist() for field in fields), strict=True)) == {
        (-1, 64 + 32 + 16, 0.125, 306),
        (304, 0, 0, 304),
        (305, -1, 0, 305),
        (306, -2 - 0.5, 0, 306),
        (307, -3 - 1 - 0.25, 0.125, 306),
        (308, -4 - 1.5 - 0.5, 0.125, 306),
    }


@pytest.mark.parametrize(("batches", "calls"), [(True, 1), (False, 3)])
def test_an_environment_is_asked_for_a_batch_only_if_it_can_answer(monkeypatch, batches, calls):
    env, asked = Bits(2, batches), []
    rules, reward = EnvGoalRules(lambda: env), env.compute_reward
    achieved, desired = np.float32([[0, 1], [1, 1], [0, 0]]), np.float32([[0, 1], [0, 1], [0, 0]])
    assert rules.terminals(achieved, desired).tolist() == [True, False, True]
    monkeypatch.setattr(env, "compute_reward", lambda *a: asked.append(a) or reward(*a))
    assert rules.rewards(achieved, desired).tolist() == [0, -1, 0]
    assert len(asked) == calls
    space = env.observation_space
    assert goal_places(space, observation_encoder(space).starts) == (0, 2, 2)


@pytest.mark.parametrize(
    "reward", [lambda a, g, _: (a == g).all(axis=1), lambda a, g, _: float(a == g)]
)
def test_rules_may_take_batches_only_or_tuples_only(reward):
    env = Bits()
    goal = Tuple([Discrete(2), Discrete(2)])
    env.observation_space = Dict({"achieved_goal": goal, "desired_goal": goal})
    env.compute_reward = env.compute_terminated = reward
    achieved, desired = np.float32([[0, 1, 1, 0], [1, 0, 1, 0]]), np.float32([[0, 1, 1, 0]] * 2)
    assert EnvGoalRules(lambda: env).rewards(achieved, desired).tolist() == [1, 0]


def test_a_fixed_goal_is_normalised_with_room_for_the_achieved_ones(monkeypatch):
    look = Bits.look
    monkeypatch.setattr(Bits, "look", lambda env: look(env) | {"desired_goal": np.ones(4, int)})
    params = {"hindsight": "future", "normalize_observations": True, "learning_starts": 200}
    assert trained("dqn", "toys:Bits", 200, params).learner.state["observation_gain"].max() < 3
