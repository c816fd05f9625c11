import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainables.common.data import Spaces, Step
from trainables.common.window import Window
from trainables.replay.n_step import NStep
from trainables.replay.proportional import ProportionalSampler, SumTree
from trainables.replay.rank import RankSampler
from trainables.replay.storage import Storage
from trainables.replay.uniform import UniformSampler
from trainables.replay.windows import Windows


def one_step(value, reward, terminal=False, ended=False):
    def cell(x):
        return np.array([[x]])

    seen, after = cell([value]), cell([value + 0.5])
    flags = cell(terminal), cell(ended or terminal)
    return seen, cell(0), Step(after, after, cell(reward), cell(reward), *flags, cell(np.nan))


def test_three_step_returns_by_hand_across_ends_and_the_wrap():
    storage = Storage(Spaces((1,), True, 2), (1, 1), capacity=7)
    for time in range(10):  # 0 to 2 are overwritten; a time limit at 4, a true end at 7
        storage.add(*one_step(time, 2.0**time, terminal=time == 7, ended=time == 4))
    batch = NStep(3, [0.5]).transitions(storage, np.arange(3, 10)[None], None)
    assert (storage.oldest, storage.head) == (3, 10)
    assert batch.observation.ravel().tolist() == [3, 4, 5, 6, 7, 8, 9]
    assert batch.reward.ravel().tolist() == [8 + 8, 16, 32 + 32 + 32, 64 + 64, 128, 256 + 256, 512]
    assert batch.discount.ravel().tolist() == [0.25, 0.5, 0, 0, 0, 0.25, 0.5]
    assert batch.successor.ravel().tolist() == [4.5, 4.5, 7.5, 7.5, 7.5, 9.5, 9.5]


def play(spaces, grid, steps, random):
    """Random episodes with stacked frames, lost lives, time limits and true ends."""

    def push(stack):
        frame = random.integers(1, 256, (*grid, 1, *spaces.observation_shape[1:]), np.uint8)
        return np.concatenate([stack[:, :, 1:], frame], 2)

    blank = np.zeros((*grid, *spaces.observation_shape), np.uint8)
    seen = push(blank)
    for _ in range(steps):
        after, reward = push(seen), random.normal(size=grid)
        terminal, ended = random.random((2, *grid)) < 0.2
        following = after.copy()
        following[ended] = push(blank)[ended]
        step = Step(following, after, 100 * reward, reward, terminal, ended, reward)
        yield seen, random.integers(9, size=grid), step
        seen = following


@given(
    stack=st.integers(1, 4),
    pixels=st.booleans(),
    grid=st.tuples(st.integers(1, 2), st.integers(1, 3)),
    capacity=st.integers(1, 30),
    steps=st.integers(1, 40),
    n=st.integers(1, 5),
)
def test_replay_matches_a_naive_twin(stack, pixels, grid, capacity, steps, n):
    spaces = Spaces((stack, 2, 2) if pixels else (stack,), True, 9, stack)
    storage, n_envs = Storage(spaces, grid, capacity), grid[1]
    history = list(play(spaces, grid, steps, np.random.default_rng(steps)))
    for entry in history:
        storage.add(*entry)
    positions = np.arange(storage.oldest, storage.head)
    assert min(capacity, steps * n_envs) <= len(positions) < capacity + n_envs
    batch = NStep(n, [0.9]).transitions(storage, np.tile(positions, (grid[0], 1)), None)
    for seed, i in np.ndindex(batch.reward.shape):
        time, env = divmod(positions[i], n_envs)
        reward, discount = 0.0, 1.0
        for _, _, step in history[time : time + n]:
            reward += discount * step.learning_reward[seed, env]
            discount *= 0.9 * (not step.terminal[seed, env])
            if step.terminal[seed, env] or step.episode_over[seed, env]:
                break
        assert np.array_equal(batch.observation[seed, i], history[time][0][seed, env])
        assert batch.action[seed, i] == history[time][1][seed, env]
        assert batch.reward[seed, i] == pytest.approx(reward, abs=1e-5)
        assert batch.discount[seed, i] == pytest.approx(discount)
        if discount:
            assert np.array_equal(batch.successor[seed, i], step.successor[seed, env])


def test_sampler_draws_all_that_is_stored_evenly_and_nothing_else():
    storage = Storage(Spaces((1,), True, 2), (1, 1), capacity=4)
    for time in range(6):
        storage.add(*one_step(time, 0.0))
    drawn, _ = UniformSampler([0]).draw(storage, 8000, 0)
    assert np.bincount(drawn[0]) / 8000 == pytest.approx([0, 0, 0.25, 0.25, 0.25, 0.25], abs=0.02)


def test_a_million_atari_steps_fit_in_7_5_gb():
    spaces, steps = Spaces((4, 84, 84), True, 6, 4), 20_000
    tracemalloc.start()
    storage = Storage(spaces, (1, 8), steps)
    allocated, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 84 * 84 < allocated / steps < 7500
    assert storage.bytes_per_step(spaces) == pytest.approx(allocated / steps, rel=0.01)


@given(st.lists(st.integers(0, 5), min_size=1, max_size=600).filter(any), st.integers(1, 9))
def test_sum_tree_matches_a_running_sum(values, repeats):
    values = values * repeats**2
    tree = SumTree(len(values), max_roots=16)
    tree.set(np.arange(len(values)), 9.0)
    tree.set(np.arange(len(values)), np.array(values, float))
    shares = (np.arange(sum(values)) + 0.5) / sum(values)
    assert tree.find(shares).tolist() == np.repeat(np.arange(len(values)), values).tolist()
    assert all(values[leaf] for leaf in tree.find(np.array([0.0, 1.0])))


def test_a_saved_tree_with_more_levels_gives_the_same_draws():
    sampler, tall = ProportionalSampler([0], 5000, 1, 1), SumTree(5000, max_roots=16)
    tall.set(np.array([7, 4321]), np.array([1.0, 3.0]))
    sampler.load_state_dict(sampler.state_dict() | {"trees": [tall.levels]})
    (tree,) = sampler._trees
    assert (len(tall.levels), len(tree.levels)) == (4, 2)
    assert tree.find(np.array([0.2, 0.3])).tolist() == [7, 4321]


def test_priorities_steer_draws_and_weights_undo_them():
    storage = Storage(Spaces((1,), True, 2), (1, 1), capacity=3)
    sampler = ProportionalSampler([0], storage.capacity, alpha=0.5, beta=0.5)
    for time in range(3):
        storage.add(*one_step(time, 0.0))
    sampler.draw(storage, 1, 0)
    sampler.update_priorities(np.array([[0, 1, 2]]), np.array([[25.0, 1.0, 16.0]]))
    storage.add(*one_step(3, 0.0))  # takes the place of 0, with the highest priority so far
    for progress, beta in ((0, 0.5), (1, 1)):
        (positions,), (weights,) = sampler.draw(storage, 1000, progress)
        assert np.bincount(positions) == pytest.approx([0, 100, 400, 500], abs=2)
        assert weights == pytest.approx(np.array([0, 1, 4, 5.0])[positions] ** -beta, rel=1e-4)


def test_ranks_steer_draws_whatever_the_size_of_the_errors():
    storage = Storage(Spaces((1,), True, 2), (1, 1), capacity=3)
    sampler = RankSampler([0], storage.capacity, alpha=1, beta=0.5)
    for time in range(3):
        storage.add(*one_step(time, 0.0))
    sampler.draw(storage, 1, 0)
    sampler.update_priorities(np.array([[0, 1, 2, 1]]), np.array([[5.0, 0.0, 1e9, 0.0]]))
    storage.add(*one_step(3, 0.0))  # takes the place of 0, and ranks first
    for progress, beta in ((0, 0.5), (1, 1)):
        (positions,), (weights,) = sampler.draw(storage, 1100, progress)
        assert np.bincount(positions) == pytest.approx([0, 200, 300, 600], abs=2)
        assert weights == pytest.approx(np.array([0, 1, 1.5, 3])[positions] ** -beta)


@given(
    pixels=st.booleans(),
    grid=st.tuples(st.integers(1, 2), st.integers(1, 3)),
    capacity=st.integers(1, 30),
    length=st.integers(1, 5),
    n=st.integers(1, 3),
)
def test_windows_in_replay_are_those_that_the_policy_saw(pixels, grid, capacity, length, n):
    spaces = Spaces((2, 2, 2) if pixels else (2,), True, 9, 2)
    storage, history = (
        Storage(spaces, grid, capacity),
        list(play(spaces, grid, 20, np.random.default_rng(n))),
    )
    window, shown = Window(length, history[0][0]), []
    for seen, action, step in history:
        shown.append(window.inputs)
        storage.add(seen, action, step)
        window.push(step.observation, step.episode_over, step.terminal)
    positions = np.tile(np.arange(storage.oldest, storage.head), (grid[0], 1))
    plain, last = NStep(n, [0.9]).with_last_positions(storage, positions, None)
    batch = Windows(NStep(n, [0.9]), length).transitions(storage, positions, None)

    def stored(seed, position):
        time, env = divmod(position, grid[1])
        held = time - np.arange(length)[::-1] >= storage.oldest // grid[1]
        return (shown[time][seed, env].T * held).T

    for seed, i in np.ndindex(positions.shape):
        assert np.array_equal(batch.observation[seed, i], stored(seed, positions[seed, i]))
        assert np.array_equal(batch.successor[seed, i, :-1], stored(seed, last[seed, i])[1:])
    assert np.array_equal(batch.successor[:, :, -1], plain.successor)
