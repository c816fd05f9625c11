from dataclasses import replace
from itertools import pairwise

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.speed import cases, race, tables, worker
from benchmarks.speed.__main__ import main
from benchmarks.speed.cases import FLOOR, ONE_SEED, OURS, SB3, SBX, Case
from benchmarks.speed.flops import update_flops
from benchmarks.speed.ours import configure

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
        config = configure(case, device)
        assert (config.resources.gpu == 0) == (device == "cpu")
        assert (config.params.net_arch, config.seeds) == (list(case.net_arch), case.seeds)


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

    def call(self, method, steps):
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


def test_only_our_time_is_shared_among_the_seeds():
    result = result_of({OURS: [2], SB3: [3], FLOOR: [0.25]}, {SB3: None}, seeds=4)
    assert tables.verdict(result, SB3) == "6.00x (6.00 to 6.00)"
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
        (["--core", "-1"], "--core must be"),
    ],
)
def test_bad_arguments_are_explained(arguments, message, capsys):
    with pytest.raises(SystemExit):
        main(arguments)
    assert message in capsys.readouterr().err
