import json
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.speed import cases, checkouts, race, search, tables, worker
from benchmarks.speed.__main__ import main
from benchmarks.speed.cases import FLOOR, ONE_SEED, OURS, RELEASED, SB3, SBX, Case, Goal, Search
from benchmarks.speed.flops import update_flops
from benchmarks.speed.ours import configure
from tuner.study.load import load_study

BATCH, INPUTS, ACTIONS, HIDDEN = 7, 11, 3, (10, 6, 5)
CASE = Case("odd", "dqn", "CartPole-v1", HIDDEN, BATCH)


def mlp(*widths):
    return nn.Sequential(*(nn.Linear(*pair) for pair in pairwise(widths)))


class Critic(nn.Module):
    """Takes the action through weights of its own, so that autograd can skip the observation."""

    def __init__(self):
        super().__init__()
        self.seen, self.done = nn.Linear(INPUTS, HIDDEN[0]), nn.Linear(ACTIONS, HIDDEN[0])
        self.rest = mlp(*HIDDEN, 1)

    def forward(self, observation, action):
        return self.rest(self.seen(observation) + self.done(action))


def test_dqn_flops_by_hand():
    # 4-8-2 has 32 and 16 weights. Target, forward and weight gradients use both; input gradients
    # only the second.
    case = replace(CASE, net_arch=(8,), batch_size=10)
    assert update_flops(case, (4,), 2) == 2 * 10 * (3 * (32 + 16) + 16)


def test_nature_cnn_flops_match_pytorchs_count():
    convolutions = [nn.Conv2d(4, 32, 8, 4), nn.Conv2d(32, 64, 4, 2), nn.Conv2d(64, 64, 3, 1)]
    network = nn.Sequential(*convolutions, nn.Flatten(), mlp(3136, 512, 6))
    frames = torch.zeros(2, 4, 84, 84)
    with FlopCounterMode(display=False) as counter:
        F.mse_loss(network(frames), network(frames).detach()).backward()
    case = replace(CASE, env="PongNoFrameskip-v4", net_arch=(), batch_size=2)
    assert update_flops(case, (4, 84, 84), 6) == counter.get_total_flops()


@pytest.mark.parametrize(
    ("algorithm", "outputs", "updates", "judges"),
    [("td3", ACTIONS, 2, 1), ("sac", 2 * ACTIONS, 1, 2)],
)
def test_actor_critic_flops_match_pytorchs_count(algorithm, outputs, updates, judges):
    actor, critics = mlp(INPUTS, *HIDDEN, outputs), nn.ModuleList([Critic(), Critic()])
    seen, done = torch.zeros(BATCH, INPUTS), torch.zeros(BATCH, ACTIONS)
    with FlopCounterMode(display=False) as counter:
        for _ in range(updates):
            with torch.no_grad():
                action = actor(seen)[:, :ACTIONS]
                target = torch.minimum(*(critic(seen, action) for critic in critics))
            sum(F.mse_loss(critic(seen, done), target) for critic in critics).backward()
        critics.requires_grad_(False)
        action = actor(seen)[:, :ACTIONS]
        sum(critic(seen, action).sum() for critic in critics[:judges]).backward()
    flops = update_flops(replace(CASE, algorithm=algorithm), (INPUTS,), ACTIONS)
    assert flops == counter.get_total_flops() / updates


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_every_case_is_a_valid_training_on_its_device(device):
    for case in cases.select(["all"], device):
        case = case.trial if isinstance(case, Search) else case
        config = configure(case, device)
        assert (config.resources.gpu == 0) == (device == "cpu")
        assert (config.params.net_arch, config.seeds) == (list(case.net_arch), case.seeds)


def test_the_pong_case_is_the_studys_baseline_at_its_final_exploration():
    (case,) = cases.select([cases.PONG_STUDY], "cpu")
    baseline, timed = load_study("pong", stored={}).baseline.config, configure(case, "cpu")
    ours, theirs = (one.params.model_dump() for one in (timed, baseline))
    assert ours == theirs | {"exploration_initial_eps": theirs["exploration_final_eps"]}
    assert (timed.env.n_envs, timed.env.screen) == (baseline.env.n_envs, baseline.env.screen)
    assert case.updates_in(5 * case.cycle) == 5 * timed.params.updates_after(case.cycle)


@pytest.mark.parametrize("case", [cases.SEARCH, *cases.GENERAL_SEARCHES], ids=lambda one: one.name)
def test_a_search_is_a_valid_study_with_an_update_at_each_step(case, write):
    study = load_study(str(write(json.dumps(case.study()))), stored={})
    updates = {one.config.total_updates for one in study.extremes}
    assert updates == {case.steps - cases.LEARNING_STARTS}


def test_the_goals_are_the_cases_that_have_one():
    with_goals = [case for case in cases.select(["all"], "cpu") if case.goal]
    assert cases.select(["goals"], "cpu") == with_goals
    assert all(case.goal.against in (*case.peers, FLOOR) for case in with_goals)


def test_a_case_named_twice_runs_once():
    chosen = cases.select(["dqn-pong", "table"], "cpu")
    assert [case.name for case in chosen[:2]] == ["dqn-pong", "dqn-cartpole"]
    assert len(chosen) == len(cases.TABLE)


def test_a_gpu_run_needs_no_sbx():
    assert {peer for case in cases.select(["all"], "cuda") for peer in case.peers} == {
        SB3,
        ONE_SEED,
    }


class Scripted:
    def __init__(self, name, seconds_a_step, log):
        self.name, self.seconds_a_step, self.log = name, seconds_a_step, log

    def take_turn(self, steps):
        self.log.append((self.name, steps))
        return {"seconds": steps * self.seconds_a_step}


def test_contenders_take_turns_back_and_forth():
    log = []
    turns = race.take_turns([Scripted(name, 1, log) for name in "abc"], steps=8, rounds=3)
    assert log == [(name, 8) for name in "abccbaabc"]
    assert [len(own) for own in turns.values()] == [3, 3, 3]


def test_the_slowest_sets_a_slice_of_whole_cycles_after_learning_starts():
    log, case = [], replace(CASE, algorithm="td3", train_freq=3)
    steps = race.warm_up(case, [Scripted("a", 0.001, log), Scripted("b", 0.01, log)], seconds=1.0)
    assert steps == 102
    assert log[0][1] > cases.LEARNING_STARTS
    assert all(steps % 6 == 0 for _, steps in log)


@pytest.mark.parametrize(("steps", "updates"), [(8, 3), (12, 4)])
def test_unequal_work_is_refused(steps, updates):
    case, fair = replace(CASE, train_freq=4, gradient_steps=2), {"steps": 8, "updates": 4}
    race.check_work(case, SB3, [fair], 8)
    with pytest.raises(worker.Failed, match=f"SB3 made {updates} updates in {steps} steps"):
        race.check_work(case, SB3, [fair, {"steps": steps, "updates": updates}], 8)


@pytest.mark.parametrize(
    "second", [[], [("pruned", 9)], [("completed", 8)], [("completed", 9)] * 2]
)
def test_a_search_that_did_other_work_is_refused(second):
    case, whole = replace(cases.SEARCH, trials=2, steps=9), ("completed", 9)

    def check(*trials):
        search.check_trials(case, OURS, [SimpleNamespace(state=s, steps=n) for s, n in trials])

    check(whole, whole)
    with pytest.raises(worker.Failed, match="must complete 2 of 9 steps"):
        check(whole, *second)


def test_the_release_must_train_the_same_params_but_for_new_ones():
    race.check_params({"double": False, "new": 1}, {"double": False})
    with pytest.raises(worker.Failed, match="double is True for us, and False for the release"):
        race.check_params({"double": True}, {"double": False})


def test_without_the_commit_there_is_no_release(monkeypatch):
    monkeypatch.setattr(checkouts, "RELEASE", "no-such-commit")
    with checkouts.unpacked_release() as folder:
        assert folder is None


def result_of(seconds, targets, seeds=1):
    turns = {name: [{"seconds": s, "steps": 1000} for s in own] for name, own in seconds.items()}
    return {"seeds": seeds, "targets": targets, "turns": turns}


def test_a_verdict_rests_on_the_ratios_within_rounds():
    # The ratio of the medians would be 5 for SB3, and meet its target.
    seconds = {OURS: [1, 2, 4], SB3: [3, 10, 12], SBX: [3, 6, 8]}
    result = result_of(seconds, {SB3: 4, SBX: 3, ONE_SEED: 4})
    assert tables.verdict(result, SB3) == "3.00x (3.00 to 5.00), 4x **missed**"
    assert tables.verdict(result, SBX) == "3.00x (2.00 to 3.00), 3x met"
    assert tables.verdict(result, ONE_SEED) == "skipped"


@pytest.mark.parametrize(
    ("goal", "row"),
    [
        (Goal(RELEASED, 1.8, 3), ["2.00x", "1.8x met", "3x **missed**"]),
        (Goal(FLOOR, 1.3, 1.2), ["1.25x the floor", "within 1.3x met", "within 1.2x **missed**"]),
        (Goal(SB3, 1, 2), ["skipped", "", ""]),
    ],
)
def test_a_row_is_judged_by_its_minimum_and_its_aim(goal, row):
    result = result_of({OURS: [5], RELEASED: [10], FLOOR: [4]}, {}) | {"goal": goal._asdict()}
    assert tables.against_goal(result) == row


def test_only_a_batched_model_s_time_is_shared_among_the_seeds():
    times = {OURS: [2], RELEASED: [4], SB3: [3], FLOOR: [0.25]}
    result = result_of(times, {SB3: None}, seeds=4)
    assert tables.ratios(result, RELEASED, OURS) == [2]
    assert tables.verdict(result, SB3) == "6.00x"
    assert tables.ratios(result, OURS, FLOOR) == [2]


def test_a_shared_core_and_late_compiling_are_noted():
    clean = {"seconds": 1.0, "cpu_seconds": 0.99, "compile_seconds": 0.0}
    turns = {
        OURS: [clean],
        SB3: [clean | {"cpu_seconds": 0.5}],
        SBX: [clean | {"compile_seconds": 0.25}],
    }
    result = {"case": "odd", "turns": turns, "costs": {name: {"notices": []} for name in turns}}
    assert tables.notes(result) == [
        "- odd, SB3: Had only 50% of the core. Measure again on a quiet machine.",
        "- odd, SBX: Compiled for 0.25 s while it was timed.",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dqn-cartpol"], "unknown case 'dqn-cartpol'"),
        (["--rounds", "0"], "must be positive"),
        (["--slice", "nan"], "must be positive"),
        (["--search-rounds", "0"], "--search-rounds must be positive"),
        (["--released", "."], "does not hold commit"),
        (["--core", "-1"], "--core must be"),
    ],
)
def test_bad_arguments_are_explained(arguments, message, capsys):
    with pytest.raises(SystemExit):
        main(arguments)
    assert message in capsys.readouterr().err
