import random
import sys
import time
from bdb import BdbQuit
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from unittest.mock import Mock

import pytest

import toys
from building import needs_compiler
from packed import Heard, alone, jobs
from toys import Scripted
from trainables.algorithms import ALGORITHMS
from trainables.common.messages import Heartbeat, Unpacked, find
from trainables.training.checkpoint import Checkpoints
from trainables.training.pack.key import pack_key
from trainables.training.pack.pack import Pack
from trainables.worker import pack_runner

pytestmark = needs_compiler

ANY = {
    "learning_rate": [1e-3, 1e-2, 3e-3],
    "adam_eps": [1e-8, 1e-3, 1e-5],
    "max_grad_norm": [10.0, 0.1, 0.5],
    "gamma": [0.99, 0.5, 0.9],
    "reward_scale": [1.0, 0.3, 7.0],
    "lr_schedule": ["constant", "step", "linear"],
    "lr_final_fraction": [0.0, 0.05, 0.5],
    "lr_step_fraction": [0.25, 0.1, 0.25],
    "lr_step_factor": [0.5, 0.8, 0.5],
}
OFF_POLICY = ANY | {"tau": [1.0, 0.3, 0.01]}
CRITICS = OFF_POLICY | {
    "actor_learning_rate": [1e-3, 1e-4, 1e-2],
    "critic_learning_rate": [1e-2, 1e-3, 3e-4],
}
TD3 = CRITICS | {
    "noise_std": [0.1, 0.7, 0.0],
    "target_policy_noise": [0.2, 0.0, 0.9],
    "target_noise_clip": [0.5, 0.5, 0.1],
}
BY_ROW = {
    "dqn": OFF_POLICY
    | {
        "target_update_interval": [1, 7, 50],
        "exploration_schedule": ["linear", "multiplicative", "exponential"],
        "exploration_initial_eps": [1.0, 0.9, 0.5],
        "exploration_final_eps": [0.05, 0.0, 0.2],
        "exploration_fraction": [0.5, 0.1, 0.9],
        "exploration_decay": [0.995, 0.7, 0.995],
    },
    "td3": TD3,
    "ddpg": TD3,
    "sac": CRITICS
    | {
        "ent_coef": ["auto", "auto_0.1", "auto_3"],
        "ent_coef_learning_rate": [1e-3, 1e-2, 1e-1],
        "target_entropy": [-1.0, 0.5, -3.0],
    },
    "ppo": ANY
    | {
        "gae_lambda": [0.95, 0.5, 1.0],
        "clip_range": [0.2, 0.01, 0.4],
        "clip_range_schedule": ["constant", "linear", "constant"],
        "clip_range_vf": [0.1, 5.0, 0.01],
        "ent_coef": [0.0, 0.1, 0.01],
        "vf_coef": [0.5, 1.0, 0.1],
        "log_std_init": [0.0, -1.0, 0.5],
        "target_kl": [1e-5, 1.0, 1e-3],
    },
}
NORMALISED = {"normalize_observations": True, "normalize_rewards": True}
TWO = {"id": "CartPole-v1", "n_envs": 2}


@pytest.fixture(autouse=True)
def patchable_toys(monkeypatch):
    """A study in an earlier test may have made the process forget the module."""
    monkeypatch.setitem(sys.modules, "toys", toys)


def rows_of(algorithm, **changes):
    values = BY_ROW[algorithm] | changes
    return [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_field_that_may_differ_by_row_differs_below(algorithm):
    assert ALGORITHMS[algorithm].params_type.per_row == BY_ROW[algorithm].keys()


@pytest.mark.parametrize(
    ("algorithm", "env", "shared", "keys"),
    [
        ("dqn", "CartPole-v1", {"net_arch": [33, 17], "batch_size": 13, "buffer_size": 50}, {}),
        ("dqn", TWO, {"n_steps": 3, "replay": "proportional", "dueling": True}, {"seeds": 2}),
        ("dqn", "CartPole-v1", {"train_freq": 4, "gradient_steps": 3, "noisy": True}, {}),
        (
            "dqn",
            "masked:Strict",
            {"double": True, "replay": "proportional"},
            {"objective": "eval_return"},
        ),
        ("dqn", "toys:Bits", {"hindsight": "future", "layer_norm": True}, {}),
        ("dqn", "toys:Recall", {"recurrent": {"length": 3}}, {}),
        ("td3", "Pendulum-v1", {"noise_type": "ornstein_uhlenbeck"} | NORMALISED, {}),
        ("sac", "Pendulum-v1", {"train_freq": 2, "gradient_steps": 2}, {}),
        ("ppo", TWO, NORMALISED, {}),
        ("ppo", "Pendulum-v1", {"use_sde": True, "sde_sample_freq": 4}, {"seeds": 2}),
        ("ppo", "masked:Strict", {}, {}),
    ],
)
def test_a_packed_run_says_what_it_says_alone(tmp_path, algorithm, env, shared, keys):
    members = jobs(tmp_path, algorithm, env, rows_of(algorithm), shared, **keys)
    assert len({pack_key(job.config) for job in members} - {None}) == 1
    heard, models = Heard(), set()
    heard.run(members, lambda runner: runner._pack and models.add(len(runner._pack.members)))
    assert models == {3}
    assert heard.said == alone(members)
    assert len({said[0] for said in heard.said.values()}) == 3


@pytest.mark.parametrize("algorithm", ["dqn", "sac", "ppo"])
def test_runs_go_on_alike_as_neighbours_are_dropped_and_after_a_resume(
    tmp_path, algorithm, ticking, monkeypatch
):
    monkeypatch.setattr(pack_runner, "SECONDS_PER_CALL", 0.005)  # a pause every few steps
    rows = rows_of(algorithm, **{"ent_coef": [0.0, 0.1, 0.5]} if algorithm == "sac" else {})
    env = "CartPole-v1" if algorithm == "dqn" else "Pendulum-v1"
    members, heard = jobs(tmp_path, algorithm, env, [*rows, rows[0]]), Heard()

    def disturb(runner):
        if heard.steps[3] >= 60:
            runner.suspend()
        elif heard.steps[3] >= 30:
            runner.drop([1])
            return [1]
        return []

    heard.run(members, disturb)
    assert (heard.steps[1], heard.steps[0], heard.sizes[0]) == (30, 60, {3, 4})
    # One starts over and has to catch up, and the last two continue from their checkpoints.
    heard.run([heard.resumed(members[run]) for run in (1, 3, 0)])
    heard.run([heard.resumed(members[2])])
    assert heard.said == alone(members)


def test_a_run_that_trained_alone_reads_its_replay_after_a_pack_has_moved_it(tmp_path):
    members, heard = jobs(tmp_path, "dqn", "CartPole-v1", rows_of("dqn")[:2]), Heard()
    heard.run(members[1:], lambda runner: runner.suspend() if heard.steps[1] >= 48 else None)

    def drop(runner):
        if heard.steps[1] >= 90:
            return runner.drop([1]) or [1]
        return []

    heard.run([heard.resumed(job) for job in members], drop)
    assert heard.said[0] == alone(members[:1])[0]


@pytest.mark.parametrize(
    ("fault", "end"),
    [
        ("raise", ("failed", "RuntimeError: the simulator broke")),
        ("nan_reward", "diverged"),
        ("nan_observation", "diverged"),
    ],
)
@pytest.mark.parametrize(
    ("algorithm", "shared"), [("dqn", {"replay": "proportional"}), ("ppo", {})]
)
def test_a_neighbour_fails_or_diverges_alone(tmp_path, monkeypatch, algorithm, shared, fault, end):
    members = jobs(tmp_path, algorithm, "toys:Scripted", rows_of(algorithm), shared)
    expected, built = alone(members), []

    def build(env, as_usual=Scripted.__init__):
        as_usual(env, fault=fault if len(built) == 1 else None)
        built.append(env)

    monkeypatch.setattr(Scripted, "__init__", build)
    heard = Heard()
    assert heard.run(members) is None
    assert end in (heard.said[1][-1], heard.said[1][-1][0])
    assert [heard.said[0], heard.said[2]] == [expected[0], expected[2]]


def test_environments_that_draw_from_a_global_generator_are_not_packed(tmp_path, monkeypatch):
    members, heard = jobs(tmp_path, "dqn", "toys:Wanderer", rows_of("dqn")), Heard()
    heard.run(members)
    assert heard.said == alone(members)

    def step(env, action, as_usual=Scripted.step):
        return as_usual(env, action * (env.total < 40 or random.random()))

    monkeypatch.setattr(Scripted, "step", step)  # this one shows its habit late
    (broken,) = Heard().run(jobs(tmp_path, "dqn", "toys:Scripted", rows_of("dqn")))
    assert broken.for_good


def test_environments_that_seed_a_space_of_their_class_are_not_packed(tmp_path, monkeypatch):
    def reset(env, seed=None, options=None, as_usual=Scripted.reset):
        env.observation_space.seed(seed)
        return as_usual(env, seed=seed)

    monkeypatch.setattr(Scripted, "reset", reset)
    monkeypatch.setattr(Pack, "__init__", lambda *_: pytest.fail("they share a generator"))
    assert Heard().run(jobs(tmp_path, "dqn", "toys:Scripted", rows_of("dqn"))) is None


@pytest.mark.parametrize("error", [MemoryError, SystemExit])
def test_an_error_of_the_shared_model_is_no_run_s_failure(tmp_path, monkeypatch, error):
    monkeypatch.setattr(Pack, "train", Mock(side_effect=error))
    members = jobs(tmp_path, "dqn", "CartPole-v1", rows_of("dqn"))
    assert Heard().run(members) == [Unpacked(error.__name__)]


def test_leaving_a_debugger_leaves_the_study(tmp_path, monkeypatch):
    members = jobs(tmp_path, "dqn", "toys:Scripted", rows_of("dqn"))
    monkeypatch.setattr(Scripted, "step", Mock(side_effect=BdbQuit))
    with pytest.raises(BdbQuit):
        Heard().run(members)


@pytest.fixture
def slowed(monkeypatch):
    """Makes a method take so many seconds, on a clock that otherwise stands still."""
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def slowed(owner, name, seconds):
        as_usual = getattr(owner, name)

        def method(*arguments):
            now[0] += seconds
            return as_usual(*arguments)

        monkeypatch.setattr(owner, name, method)

    return slowed


def test_no_call_takes_longer_for_the_runs_that_build_or_evaluate_in_it(tmp_path, slowed):
    members, heard, times = jobs(tmp_path, "dqn", "toys:Scripted", rows_of("dqn")), Heard(), [0]
    slowed(Scripted, "__init__", 5)
    heard.run(members, lambda _: times.append(time.monotonic()))
    assert [end - start for start, end in pairwise(times) if end > start] == [5] * 6
    assert heard.said == alone(members)


def test_a_pack_announces_a_silence_until_all_of_its_runs_are_built(tmp_path, slowed):
    members = jobs(tmp_path, "dqn", "toys:Scripted", rows_of("dqn"))
    slowed(Scripted, "__init__", 5)
    with closing(pack_runner.PackRunner(replace(members[0], members=members))) as runner:
        for _ in members[1:]:
            (packed,) = runner.advance()
            assert all(find(Heartbeat, own).slow for own in packed.by_run.values())
        assert not any(find(Heartbeat, one.by_run[0]) for one in runner.advance())


def test_on_slow_storage_a_pack_spends_no_more_of_its_time_saving(tmp_path, slowed):
    members, heard = jobs(tmp_path, "dqn", "toys:Scripted", rows_of("dqn")), Heard()
    slowed(Checkpoints, "save", 2)
    slowed(Scripted, "step", 1)
    heard.run(members)
    saving = 2 * sum(map(len, heard.checkpoints.values()))
    assert 0 < saving < 0.04 * time.monotonic()


@pytest.mark.parametrize(
    "other",
    [
        {"net_arch": [3]},
        {"batch_size": 3},
        {"learning_starts": 3},
        {"train_freq": 3},
        {"ent_coef": 0.1},
        {"max_grad_norm": 1.0},
    ],
)
def test_runs_with_other_shapes_operations_or_schedules_have_other_keys(tmp_path, other):
    first, second = jobs(tmp_path, "sac", "Pendulum-v1", [{}, other])
    assert pack_key(first.config) != pack_key(second.config)


def test_some_runs_never_share_a_model(tmp_path):
    (job,) = jobs(tmp_path, "dqn", "CartPole-v1", [{}])
    config = job.config
    for change in (
        {"algorithm": "mine:Learner"},
        {"env": [config["env"]]},
        {"env": config["env"] | {"copies": "one_per_process"}},
        {"env": config["env"] | {"processes": 2}},
        {"eval_env": config["env"] | {"copies": "one_per_machine"}},
        {"params": config["params"] | {"replay": {"name": "rank"}}},
        {"params": config["params"] | {"train_freq": [1, "episode"]}},
        {"params": config["params"] | {"conv_layers": [[8, 3, 1]]}},
    ):
        assert pack_key(config | change) is None
