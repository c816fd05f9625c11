"""Many agents, vector environments, worker processes, the old Gym, and simulators that call."""

import json
import re
import threading
from contextlib import closing

import numpy as np
import psutil
import pytest
from gymnasium.spaces import Discrete

from building import ON_CPU, trained, training
from crowds import Hunt, calling
from disturbing import disturbed, undisturbed
from trainables.config import TrainingConfig
from trainables.envs import make_envs
from trainables.envs.config import EnvConfig
from trainables.envs.single import make_env
from tuner import CallingEnv, load_policy

WOLVES = {"id": "crowds:Hunt", "team": "wolf"}
QUICK = {"learning_rate": 0.01, "learning_starts": 20, "target_update_interval": 20, "gamma": 0.5}
ALL_OF_IT = (2 + 4 + 5) / 3


def config(env, steps=60, params=(), **keys):
    small = {"net_arch": [8], "batch_size": 8, "learning_starts": 10} | dict(params)
    study = {"algorithm": "dqn", "env": env, "steps": steps, "params": small}
    return TrainingConfig.model_validate(study | {"eval": {"episodes": 1}} | ON_CPU | keys)


@pytest.fixture
def train(cli, write):
    def train(env, out="out", steps=300, **keys):
        params = QUICK | {"net_arch": [16], "train_freq": 1}
        study = {"algorithm": "dqn", "env": env, "steps": steps, "params": params}
        write(json.dumps(study | {"compile": False} | keys))
        return cli("train", "study.yaml", "--out", out, "--json")

    return train


def test_a_team_shares_one_policy_and_its_return_is_the_mean_of_its_agents(train):
    (run,) = train(WOLVES).json["runs"]
    assert (len(run["episode_returns"]), run["eval_return"]) == (50, pytest.approx(ALL_OF_IT))
    policy = load_policy("out")
    seen, _ = policy.make_env().reset(seed=0)
    assert {a: policy(one, a) for a, one in seen.items()} == {a: one[0] for a, one in seen.items()}


@pytest.mark.parametrize("replay", ["uniform", "proportional", "rank"])
def test_only_the_living_are_learned_from(replay):
    params = {"replay": replay, "learning_starts": 99, "buffer_size": 50, "gamma": 0.5}
    run = trained("dqn", WOLVES, 40, params, seeds=2)
    _, batch = run.loop.replay.sample(2000, 0.0)
    wolf, time = batch.observation[..., 1], batch.observation[..., 2]
    drawn = set(zip(wolf.ravel(), time.ravel(), batch.discount.ravel(), strict=True))
    lives = {0: range(2), 1: range(4), 2: range(1, 6)}
    deaths = [(0, 1), (1, 3)]  # the third is only cut short
    assert drawn == {(w, t, 0.5 * ((w, t) not in deaths)) for w in lives for t in lives[w]}
    assert (batch.successor[..., 1:] == np.stack([wolf, time + 1], -1)).all()
    assert (batch.reward == (batch.action == batch.observation[..., 0])).all()


def test_the_others_act_at_random_unless_a_function_is_named():
    def earned(**keys):
        team = make_env(EnvConfig.model_validate(WOLVES | keys))
        team.reset(seed=3)
        while team.agents:
            team.step(dict.fromkeys(team.agents, 0))
        return team.returns["sheep_0"]

    assert earned() == earned() != earned(others="crowds:stubborn") == 18


def test_the_other_team_can_be_the_one_that_learns(train):
    assert train(WOLVES | {"team": "sheep"}).json["runs"][0]["eval_return"] == 24


def test_two_policies_play_in_one_game(cli, train):
    train(WOLVES, "wolves")
    train(WOLVES | {"team": "sheep"}, "sheep")
    played = cli("eval", "wolves", "--against", "sheep", "--episodes", 3, "--json").json
    assert played["eval_return"] == pytest.approx(ALL_OF_IT)
    assert (played["against"]["episode_returns"], played["against"]["losses"]) == ([24] * 3, 3)
    assert "cannot play sheep_0" in cli("eval", "wolves", "--against", "wolves").err


def test_a_policy_of_all_agents_takes_the_first_team_against_another(cli, train):
    train({"id": "crowds:Hunt", "kwargs": {"sheep_like_wolves": True}})
    played = cli("eval", "out", "--against", "out", "--episodes", 1, "--json").json
    assert (played["eval_return"], played["against"]["eval_return"]) == (6, ALL_OF_IT)


def test_with_one_agent_two_policies_play_the_same_starts(cli, train):
    train("toys:Match", "good")
    train("toys:Match", "poor", steps=1)
    against = cli("eval", "good", "--against", "poor", "--episodes", 30, "--json").json["against"]
    assert (against["losses"], against["wins"]) == (0, against["episode_returns"].count(0))
    assert against["wins"] > 5


def test_a_dataset_has_each_agents_episode_in_one_piece(cli, train):
    train(WOLVES, steps=6)
    cli("collect", "out", "-o", "data.npz", "--steps", 11)
    data = np.load("data.npz")
    assert data["observations"][:, 1].tolist() == [0] * 2 + [1] * 4 + [2] * 5
    assert (data["terminations"].nonzero()[0].tolist(), data["truncations"][-1]) == ([1, 5], True)


def test_magent_resumes_exactly(tmp_path, ticking):
    game = {"map_size": 15, "max_cycles": 12}
    env = {"id": "magent2.environments.tiger_deer_v4:parallel_env", "kwargs": game, "team": "tiger"}
    settings = config(env, 30, seeds=2)
    assert disturbed(settings, tmp_path, ticks=17) == (undisturbed(settings), 0)


def test_a_team_that_cannot_be_played_again_restarts(tmp_path, ticking, monkeypatch):
    seeds, reset = iter(range(999)), Hunt.reset
    monkeypatch.setattr(Hunt, "reset", lambda self, **_: reset(self, next(seeds)))
    (reports, _), restarted = disturbed(config(WOLVES, 120), tmp_path, ticks=23)
    assert (reports[-1][0], restarted > 0) == (120, True)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_a_vector_environment_gives_whole_episodes_and_no_false_transition(mode):
    env = {"id": "crowds:arms", "kwargs": {"mode": mode}, "n_envs": 3}
    run = trained("dqn", env, 90, {"learning_starts": 99, "gamma": 0.5}, seeds=2)
    assert [set(own) for own in run.episodes.returns] == [{2, 3, 4}] * 2
    assert run.reports[-1].metrics["eval_return"] == (4 * 2 + 3 * 3 + 3 * 4) / 10
    _, batch = run.loop.replay.sample(500, 0.0)
    assert (batch.successor == batch.observation + 1).all()
    assert (set(batch.reward.ravel()), set(batch.discount.ravel())) == ({1}, {0.5})


def test_a_vector_environment_sets_n_envs_and_its_policy_plays(cli, train):
    train("crowds:arms", steps=30)
    assert cli("show", "out", 0, "--json").json["config"]["env"]["n_envs"] == 3
    assert cli("eval", "out", "--json").json["eval_return"] == 2.9


def test_a_vector_environment_resumes_with_hindsight_and_schedules(tmp_path, ticking):
    goals = {"id": "crowds:arms", "kwargs": {"goals": True}, "n_envs": 3}
    (reports, _), restarted = disturbed(config(goals, 90, {"hindsight": "final"}), tmp_path, 19)
    assert (reports[-1][0], reports[-1][2]["success_rate"] is None) == (90, False)
    assert restarted > 0
    rising = {"id": "crowds:arms", "n_envs": 3, "schedules": {"reward": {"start": 0, "end": 5}}}
    returns = trained("dqn", rising, 90).episodes.returns[0]
    assert returns[0] < 1 < 8 < returns[-1]


@pytest.mark.parametrize(
    ("env", "params"),
    [({"id": "toys:Bits"}, {"hindsight": "future"}), (WOLVES, {})],
)
def test_worker_processes_change_no_result_and_resume(tmp_path, ticking, env, params):
    env, keys = env | {"n_envs": 2}, {"seeds": 2, "eval": {"episodes": 1, "max_steps": 2}}
    apart = config(env | {"processes": 2}, 40, params, **keys)
    together = undisturbed(config(env, 40, params, **keys))
    assert disturbed(apart, tmp_path, ticks=13) == (together, 0)


def test_worker_processes_step_at_the_same_time_and_end_with_their_grid(tmp_path):
    kwargs = {"folder": str(tmp_path), "count": 2}
    env = EnvConfig(id="crowds:Meeting", kwargs=kwargs, processes=True)
    with closing(make_envs(env, [0], 2, "training")) as envs:
        envs.reset()
        assert envs.step(np.zeros((1, 2), int)).reward.tolist() == [[1, 1]]
    assert [psutil.pid_exists(int(file.name)) for file in tmp_path.iterdir()] == [False, False]


@pytest.mark.parametrize(("hard", "words"), [(False, "no gravity"), (True, "died with status 7")])
def test_a_fault_in_a_worker_process_fails_the_trial(train, hard, words):
    outcome = train({"id": "crowds:Crashing", "kwargs": {"hard": hard}, "processes": 1})
    assert (outcome.status, words in outcome.err) == (1, True), outcome.err


def test_the_old_gym_works_through_shimmy():
    run = trained("dqn", "crowds:Old", 300, QUICK)
    assert run.reports[-1].metrics["eval_return"] == 6
    assert set(run.loop.replay.sample(99, 0.0)[1].discount.ravel()) == {0.5}


def test_a_schedule_reaches_an_environment_of_the_old_gym():
    env = {"id": "crowds:Old", "schedules": {"pay": {"start": 0, "end": 100, "fraction": 0.1}}}
    assert trained("dqn", env, 30).episodes.returns[0][-1] >= 300


def test_an_agent_may_come_back_within_a_step_and_what_it_earns_then_counts():
    team = make_env(EnvConfig(id="crowds:Phoenix", frame_skip=2))
    team.reset(seed=0)
    total = 0
    while team.agents:
        team.step(dict.fromkeys(team.agents, 0))
        total += team.score()
    assert total == (6 + 5) / 2


def test_evaluation_opens_no_more_copies_than_it_may(cli, train, monkeypatch):
    opened = []
    monkeypatch.setattr(
        "trainables.evaluation.evaluate.make_envs",
        lambda *given: opened.append(given[2]) or make_envs(*given),
    )
    (run,) = train("CartPole-v1", steps=5, eval={"n_envs": 4}).json["runs"]
    assert opened == [4, 4, 2]
    assert cli("eval", "out", "--json").json["eval_return"] == pytest.approx(run["eval_return"])


def test_a_rival_plays_the_same_version_of_the_task(cli, train):
    train("toys:Constant", steps=5)
    played = cli("eval", "out", "--against", "out", "--set", "env.kwargs.length=9", "--json").json
    assert played["eval_return"] == played["against"]["eval_return"] == 9


def test_check_tries_a_step(cli, write):
    write("algorithm: dqn\nsteps: 9\nenv: {id: 'crowds:Crashing', kwargs: {hard: false}}")
    outcome = cli("check", "study.yaml")
    assert outcome.status == 2
    assert re.match(r"study.yaml:3: .*no gravity.*crowds.py:\d+", outcome.err)


def test_a_simulator_that_calls_is_learned_and_leaves_no_thread():
    before = threading.active_count()
    with closing(trained("dqn", "crowds:calling", 300, QUICK)) as run:
        assert run.reports[-1].metrics["eval_return"] == 4
    assert threading.active_count() == before


def test_a_game_is_unwound_by_a_reset_and_its_faults_are_raised():
    unwound = []

    def play(agent, seed):
        try:
            return agent(0) / 0
        finally:
            unwound.append(seed)

    env = CallingEnv(play, Discrete(2), Discrete(2))
    env.reset(seed=0), env.reset()
    assert len(unwound) == 1
    with pytest.raises(ZeroDivisionError):
        env.step(1)
    assert calling().reset(seed=1) == calling().reset(seed=1)


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"id": "crowds:Hunt"}, "Name the team that learns (sheep, wolf)"),
        (WOLVES | {"team": "wolfs"}, "Did you mean 'wolf'?"),
        (WOLVES | {"others": "crowds:stuborn"}, "Did you mean 'stubborn'?"),
        ({"id": "CartPole-v1", "team": "wolf"}, "PettingZoo environments only"),
        ({"id": "magent2.environments.tiger_deer_v4:env"}, "Name its parallel_env"),
        ({"id": "crowds:arms", "frame_skip": 2}, "for its own copies"),
        ({"id": "ALE/Pong-v5", "processes": 2}, "resources.cpu"),
    ],
)
def test_what_cannot_work_is_refused(train, env, words):
    outcome = train(env)
    assert (outcome.status, words in outcome.err) == (2, True), outcome.err


def test_many_agents_with_hindsight_are_refused():
    with pytest.raises(ValueError, match="many agents"):
        training("dqn", WOLVES, 10, {"hindsight": "future"})
