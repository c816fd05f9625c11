"""Sections with options of their own: in the baseline, under --set, and found again in a space."""

from operator import attrgetter

import pytest

from tuner.study.load import load_study

DQN, SAC = "algorithm: dqn\nenv: toys:Bits\n", "algorithm: sac\nenv: Pendulum-v1\n"
TABLES = "algorithm: dqn\nenv: {id: Pendulum-v1, action_table: {choice: [[-2, 2], [-2, 0, 2]]}}\n"


@pytest.fixture
def study(write):
    return lambda head, params, *sets: load_study(
        str(write(f"{head}steps: 1000\nparams: {{{params}}}")), sets
    )


@pytest.mark.parametrize(
    ("head", "params", "key", "expected"),
    [
        (DQN, "replay: {name: rank, alpha: {uniform: [0, 1]}}", "replay.name", "rank"),
        (DQN, "replay: {name: rank, alpha: {uniform: [0, 1]}}", "replay.alpha", 0.6),
        (DQN, "hindsight: {k: {int: [1, 3]}}", "hindsight.k", 4),
        (DQN, "hindsight: {choice: [final, none]}", "hindsight", None),
        (DQN, "hindsight: {name: none, k: {int: [1, 3]}}", "hindsight", None),
        (SAC, "network: {pi: d2rl, qf: {choice: [siren]}}", "network.pi.name", "d2rl"),
        (SAC, "net_arch: {pi: [16], qf: {choice: [[8]]}}", "net_arch.pi", [16]),
        (SAC, "net_arch: {pi: {choice: [[8]]}, qf: {choice: [[8]]}}", "net_arch", [256, 256]),
        (TABLES, "gamma: {uniform: [0.5, 0.9]}", "gamma", 0.99),
        (
            SAC + "baseline: {net_arch: {pi: [7], qf: [8]}}\n",
            "net_arch: [{int: [1, 3]}]",
            "net_arch.pi",
            [7],
        ),
        (DQN + "baseline: {replay: rank, replay.alpha: 1}\n", "", "replay.name", "rank"),
    ],
)
def test_the_baseline_keeps_what_is_fixed_and_leaves_the_rest(study, head, params, key, expected):
    assert attrgetter(key)(study(head, params).baseline.config.params) == expected


@pytest.mark.parametrize(
    ("baseline", "expected"),
    [("{}", [20, 0.99]), ("{env.wrappers.0.kwargs.max_episode_steps: 5}", [5, 0.99])],
)
def test_a_baseline_takes_the_middle_where_there_is_no_default(write, baseline, expected):
    wrapper = "{id: TimeLimit, kwargs: {max_episode_steps: {int: [10, 30]}}}"
    text = f"algorithm: td3\nsteps: 9\nenv: {{id: Pendulum-v1, wrappers: [{wrapper}]}}\n"
    text += "params: {gamma: {choice: [0.5]}, net_arch: {pi: [{int: [1, 9]}], qf: [8]}}\n"
    config = load_study(str(write(f"{text}baseline: {baseline}"))).baseline.config
    assert [config.env.wrappers[0].kwargs["max_episode_steps"], config.params.gamma] == expected


def test_set_adds_an_option_to_a_section_that_has_only_a_name(study):
    sets = ("params.network.dropout=0.1", "params.hindsight.k=8", "params.optimizer.alpha=0.9")
    params = study(DQN, "network: siren, hindsight: final, optimizer: rmsprop", *sets).common.params
    assert (params.network.name, params.hindsight.name) == ("siren", "final")
    assert (params.network.dropout, params.hindsight.k, params.optimizer.alpha) == (0.1, 8, 0.9)


@pytest.mark.parametrize(
    ("head", "params"),
    [
        (DQN, "network: {choice: [mlp, {name: mlp, dropout: {choice: [0.1]}}]}"),
        (DQN, "recurrent: {choice: [false, true, {length: 3}]}"),
        (DQN, "random_action_weights: {choice: [[1, 1, 1, 1], [1, 3, 1, 1]]}"),
        (TABLES, ""),
    ],
)
def test_a_configuration_is_found_where_it_was_drawn(study, head, params):
    loaded = study(head, params)
    for probed in loaded.template.sample(8, 0):
        point = loaded.template.locate(probed.config.as_study())
        assert loaded.template.at(point).config == probed.config


def test_an_option_that_some_trials_use_gets_no_warning(cli, write):
    text = DQN + "steps: 1000\nparams: {noisy: {choice: [false, true]}, noisy_std: 0.1}"
    assert "no effect" not in cli("check", write(text)).err
