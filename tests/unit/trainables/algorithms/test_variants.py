"""The learners' options, by hand or against a twin."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import MultiBinary
from safetensors.torch import load
from torch.nn.functional import huber_loss
from torch.testing import assert_close

from building import learner, random_batch, toy, trained, training
from trainables.algorithms.td3 import TD3Params
from trainables.common.data import Batch, Step
from trainables.common.settings import SettingError
from trainables.envs.spaces.actions import action_codec
from twins import constant_output, flat, learn, step, twin

ZEROS = np.zeros((1, 20_000, 3), np.float32)


def one_sample(model, action):
    """Learns from a reward of 1 with a discount of a half."""
    one, seen = np.ones((1, 1), np.float32), ZEROS[:, :1]
    model.learn(Batch(seen, np.asarray(action)[None, None], one, one / 2, seen, one), 0)
    return model.take_averages()


def ending(ended):
    flags = np.array(ended)
    return Step(None, None, None, None, flags, flags, None)


@pytest.mark.parametrize(
    ("optimizer", "kind", "options"),
    [
        ({"beta1": 0.5, "beta2": 0.8}, torch.optim.Adam, {"betas": (0.5, 0.8), "eps": 0.01}),
        *(
            ({"name": "RMSprop"} | options, torch.optim.RMSprop, options)
            for options in ({}, {"alpha": 0.9, "eps": 0.01, "momentum": 0.5, "centered": True})
        ),
    ],
)
def test_optimisers_and_weight_decay_follow_pytorchs(optimizer, kind, options):
    model = learner("dqn", optimizer=optimizer, adam_eps=0.01, weight_decay=0.1, learning_rate=0.01)
    online, target = (twin(model.state["q"][0], 3, 2) for _ in range(2))
    theirs = kind(online.parameters(), 0.01, weight_decay=0.1, **options)
    for seed in range(5):
        seen, action, reward, discount, after, weight = learn(model, seed)
        goal = (reward + discount * target(after).amax(1)).detach()
        losses = huber_loss(online(seen)[range(6), action], goal, reduction="none")
        step(theirs, (weight * losses).mean())
    assert_close(model.state["q"], flat(online))


def test_each_network_has_its_rate_and_the_step_schedule_lowers_all():
    rates = {"actor_learning_rate": 0.1, "critic_learning_rate": 0.2, "ent_coef_learning_rate": 0.4}
    model = learner("sac", lr_schedule="step", lr_step_fraction=0.3, lr_step_factor=0.1, **rates)
    before = {key: model.state[key].clone() for key in ("actor", "critic", "log_temperature")}
    model.learn(random_batch(model), steps=650)
    moves = [(model.state[key] - old).abs().max().item() for key, old in before.items()]
    assert moves == pytest.approx([0.001, 0.002, 0.004], rel=1e-3)


def test_critic_weight_decay_spares_the_actor():
    model, plain = (learner("ddpg", critic_weight_decay=decay) for decay in (1e6, 0))
    before = model.state["critic"].clone()
    model.learn(random_batch(model), 0)
    assert_close(model.state["critic"], before - 0.001 * before.sign())
    assert model.hparams.keys() - plain.hparams.keys() == {"critic.decay"}


@pytest.mark.parametrize(
    ("params", "loss"), [({}, 4.5), ({"loss": "squared"}, 25), ({"reward_scale": 3}, 6.5)]
)
def test_dqns_losses_and_the_reward_scale(params, loss):
    model = learner("dqn", batch_size=1, log_q_values=True, **params)
    constant_output(model.state["q"], 1.0, 2.0)
    constant_output(model.state["q_target"], 10.0, 6.0)
    assert one_sample(model, 0) == {"loss": loss, "mean_max_q": 2, "q_0": 1, "q_1": 2}


def test_heads_share_one_target_and_choose_apart():
    model = learner("dqn", batch_size=1, branches=(3, 2), loss="squared")
    constant_output(model.state["q"], 1.0, 0.0, 4.0, 3.0, 2.0)
    constant_output(model.state["q_target"], 10.0, 0.0, 0.0, 0.0, 6.0)
    assert model.greedy(ZEROS[:, :1]).tolist() == [[[2, 0]]]
    assert one_sample(model, [0, 1])["loss"] == (4**2 + 3**2) / 2  # the target: 1 + (10 + 6) / 4


@pytest.mark.parametrize(
    ("params", "epsilon"),
    [
        ({"exploration_schedule": "exponential", "exploration_fraction": 0.5}, 0.2 + 0.8 / np.e),
        ({"exploration_schedule": "multiplicative", "exploration_decay": 0.9}, 0.9**3),
        ({"exploration_schedule": "multiplicative", "exploration_decay": 0.1}, 0.2),
    ],
)
def test_epsilon_after_a_tenth_of_the_steps_and_three_episodes(params, epsilon):
    model = learner("dqn", exploration_final_eps=0.2, **params)
    constant_output(model.state["q"], 0.0, 1.0)
    model.observe(None, ending([[True, False, True, True]]))
    assert (model.explore(ZEROS, 100) == 0).mean() == pytest.approx(epsilon / 2, abs=0.015)


@pytest.mark.parametrize(
    ("branches", "weights", "means"),
    [
        ((), [1, 3], 0.75),
        ((3, 2), [[1, 0, 1], [0, 2]], [1, 1]),
        ((2, 2), [3, 1], [0.25] * 2),
        ((4, 2), None, [1.5, 0.5]),
    ],
)
def test_random_actions_follow_their_weights(branches, weights, means):
    model = learner("dqn", branches=branches, random_action_weights=weights)
    for actions in (model.random_actions(20_000), model.explore(ZEROS, 0)):
        assert actions[0].mean(0) == pytest.approx(means, abs=0.025)


def test_noisy_layers_explore_without_epsilon_and_not_when_greedy():
    model = learner("dqn", noisy=True, exploration_final_eps=0, noisy_std=2)
    assert 0.1 < model.explore(ZEROS[:, :500], 1000).mean() < 0.9
    assert model.greedy(ZEROS[:, :500]).std() == 0


def test_noisy_layers_bring_no_dropout_to_acting():
    quiet = {"noisy": True, "noisy_std": 1e-12, "exploration_final_eps": 0}
    model = learner("dqn", network={"dropout": 0.9}, **quiet)
    seen = np.random.default_rng(0).standard_normal((1, 200, 3), np.float32)
    assert np.array_equal(model.explore(seen, 1000), model.greedy(seen))


@pytest.mark.parametrize(
    ("algorithm", "online", "params"),
    [
        ("dqn", "q", {"noisy": True}),
        ("dqn", "q", {"network": {"dropout": 0.5}}),
        ("td3", "critic", {"network": {"qf": {"dropout": 0.5}}, "target_policy_noise": 0}),
    ],
)
def test_targets_have_the_layers_noise_too(algorithm, online, params):
    model, losses = learner(algorithm, learning_rate=1e-30, tau=1e-30, **params), set()
    model.state[online].zero_()
    for _ in range(3):
        model.learn(random_batch(model), 0)
        losses.add(model.take_averages()["loss"])
    assert len(losses) == 3


def test_each_switch_of_a_multibinary_action_is_a_head():
    actions = action_codec(MultiBinary(3), None)
    assert (actions.branches, actions.decode(np.array([1, 0, 1])).tolist()) == (
        (2, 2, 2),
        [1, 0, 1],
    )


def test_ornstein_uhlenbeck_noise_drifts_and_starts_anew_with_each_episode():
    model = learner("td3", noise_type="ornstein_uhlenbeck", noise_theta=1, noise_dt=0.25)
    constant_output(model.state["actor"], 0.0, 0.0)
    first = model.explore(ZEROS, 0)[0, :, 0]
    model.observe(None, ending([np.arange(20_000) < 10_000]))
    second = model.explore(ZEROS, 0)[0, :, 0]
    assert first.std() == pytest.approx(0.05, rel=0.03)
    slopes = [
        np.polyfit(*pair, 1)[0]
        for pair in zip(np.split(first, 2), np.split(second, 2), strict=True)
    ]
    assert slopes == pytest.approx([0, 0.75], abs=0.03)


@pytest.mark.parametrize(("gradient_steps", "updates"), [(-1, [0, 0, 10, 20]), (3, [0, 0, 3, 6])])
def test_updates_come_at_episode_ends(gradient_steps, updates):
    params = {"train_freq": [2, "episode"], "gradient_steps": gradient_steps, "learning_starts": 12}
    run, counts = training("td3", toy("Constant", length=5, continuous=True), 100, params), {}
    for _ in range(30):
        run.loop.step()
        counts[run.steps] = run.learner.updates
    assert [counts[steps] for steps in (10, 19, 29, 30)] == updates


def test_presets_fill_in_what_is_not_given():
    original = learner("ddpg", preset="original_ddpg", tau=0.5, net_arch=None)
    assert [p.shape for p in original.critic.parameters[::2]] == [(3, 400), (402, 300), (300, 1)]
    assert (original.params.tau, original.params.critic_weight_decay) == (0.5, 0.01)
    with pytest.raises(SettingError, match="linear in the action"):
        learner("ddpg", preset="original_ddpg", net_arch=[8])


def test_presets_have_their_papers_values():
    def read(preset):
        params = TD3Params(preset=preset)
        noise = (params.noise_type, params.noise_std, params.noise_dt)
        rest = (params.actor_learning_rate, params.tau, params.batch_size, params.output_init)
        return params.n_critics, params.policy_delay, *noise, *rest

    assert read("original_ddpg") == (1, 1, "ornstein_uhlenbeck", 0.2, 1, 1e-4, 1e-3, 64, 3e-3)
    assert read("retuned_ddpg") == (1, 1, "normal", 0.1, 0.01, None, 0.005, 100, None)


@pytest.mark.parametrize(
    ("key", "values"),
    [
        (
            "replay",
            ["rank", "proportional", *({"name": "rank", k: 0.9} for k in ("alpha", "beta"))],
        ),
        ("hindsight", ["future", "final", "episode", {"k": 1}]),
    ],
)
def test_each_name_and_option_of_replay_reaches_the_training(key, values):
    runs = (trained("dqn", "toys:Bits", 40, {key: one, "learning_starts": 20}) for one in values)
    assert len({run.weights() for run in runs}) == len(values)


@pytest.mark.parametrize("name", ["proportional", "rank"])
def test_the_samplers_are_told_how_far_training_has_come(name):
    run = training("dqn", "toys:Bits", 40, {"replay": name, "learning_starts": 36})
    sampler, told = run.loop.replay.sampler, []
    draw = sampler.draw
    sampler.draw = lambda *arguments: told.append(arguments[-1]) or draw(*arguments)
    while not run.done:
        run.advance()
    assert told == [0.925, 0.95, 0.975, 1]


def critics_at(model, online, lagging):
    for key, output in (("critic", online), ("critic_target", lagging)):
        for critic in model.state[key].chunk(2, 1):
            constant_output(critic, output)


@pytest.mark.parametrize(
    ("params", "loss"),
    [
        ({}, 2**2),
        ({"target_network": False}, 1),
        ({"functional_regularization": 0.5}, 1 + 0.5 * 6**2),
    ],
)
@pytest.mark.parametrize(
    ("algorithm", "own", "critics"), [("td3", {}, 2), ("sac", {"ent_coef": 0}, 1)]
)
def test_which_critic_bootstraps(algorithm, own, critics, params, loss):
    model = learner(algorithm, batch_size=1, **own, **params)
    critics_at(model, 4.0, 10.0)
    assert one_sample(model, np.zeros(2, np.float32))["loss"] == critics * loss


def test_noise_is_added_to_sacs_target():
    model = learner("sac", batch_size=1, ent_coef=0, target_value_noise=3)
    critics_at(model, 6.0, 10.0)
    one_sample(model, np.zeros(2, np.float32))
    assert 0 < model.errors().item() == pytest.approx(3 * model.state["value_noise"].abs().item())


def test_sacs_target_is_averaged_over_perturbed_actions():
    options = {"target_perturbations": 5, "target_perturbation_std": 2, "net_arch": []}
    model = learner("sac", batch_size=1, ent_coef=0, n_critics=1, **options)
    constant_output(model.state["actor"], 0.0, 0.0, -20.0, -20.0)
    constant_output(model.state["critic"], 1.0)
    constant_output(model.state["critic_target"], 2.0, 0.0, 0.0)  # twice the first of the action
    one_sample(model, np.zeros(2, np.float32))
    nearby = (2 * model.state["noise"][0, 2:, 0, 0]).clamp(-1, 1)
    assert model.errors().item() == pytest.approx(nearby.mean().abs().item(), abs=1e-5)


def test_normalisation_goes_with_the_weights_and_leaves_the_score_in_real_units():
    params = {"normalize_observations": True, "normalize_rewards": True, "gamma": 0.5}
    env = toy("Constant", reward=800, clock=1000) | {"n_envs": 2}
    run = trained("dqn", env, 400, params | {"learning_starts": 400})
    saved, model = load(run.weights()), run.learner
    assert saved["observation_mean"].item() == pytest.approx(1500, rel=1e-4)
    seen = model.inputs(model.state, torch.tensor([[[0.0], [3000.0], [1e9]]]))
    assert seen.ravel().tolist() == pytest.approx([-(1.8**0.5), 1.8**0.5, 10], rel=1e-3)
    spread = np.std([800, 1200, 1400, 1500])  # of the discounted returns
    scaled = model.scaling.rewards(model.state, torch.tensor([[800.0]]), n_steps=1)
    assert scaled.item() == pytest.approx(800 / spread, rel=1e-3)
    assert run.reports[-1].metrics["score"] == run.reports[-1].metrics["eval_return"] == 3200


def solved(env, steps, **params):
    params = {"learning_rate": 0.005, "target_update_interval": 50, "gamma": 0.9} | params
    run = trained("dqn", env, steps, params, compile=True, eval={"episodes": 40})
    return run.reports[-1].metrics


def test_heads_learn_a_multidiscrete_action():
    assert solved("toys:Dials", 600)["eval_return"] == 1.5


def test_a_table_lets_dqn_drive_a_continuous_environment():
    env = toy("Lopsided") | {"action_table": [[2, -1], [10, -3], [6, -2]]}
    assert solved(env, 400)["eval_return"] == 0


def test_only_the_recurrent_dqn_remembers():
    assert solved("toys:Recall", 1500, recurrent={"length": 4, "width": 8})["eval_return"] == 1
    assert solved("toys:Recall", 1500)["eval_return"] < 0.7


def test_only_hindsight_learns_to_flip_ten_bits():
    env, params = toy("Bits", size=10, batches=True), {"net_arch": [128], "batch_size": 64}
    assert solved(env, 6000, hindsight="future", **params)["success_rate"] >= 0.8
    assert solved(env, 6000, **params)["success_rate"] <= 0.2


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("env: CartPole-v1\nparams: {hindsight: future}", "needs a goal environment"),
        ("env: toys:Bits\nparams: {hindsight: futur}", "'future'"),
        ("env: toys:Bits\nparams: {hindsight: final, recurrent: true}", "not work with recurrent"),
        ("env: toys:NeedsInfo\nparams: {hindsight: future}", "the two goals alone"),
        ("env: toys:Dials\nparams: {random_action_weights: [1, 2]}", "lists of [3, 2] numbers"),
        ("env: toys:Match\nparams: {random_action_weights: [0, 0, 0]}", "not all 0"),
        ("env: {id: Pendulum-v1, action_table: [0, 3]}", "action_table.1: [3.0] is no action"),
        ("env: {id: Pendulum-v1, action_table: [[0, 1]]}", "is no action"),
        ("env: Pendulum-v1", "action_table"),
        ("env: toys:Match\nparams: {network: fourrier}", "Did you mean 'fourier'"),
        ("env: toys:Match\nparams: {network: [mlp, d2rl]}", "{choice: "),
        ("env: toys:Match\nparams: {network: {name: siren, omga: 2}}", "network.omga: unknown key"),
        (
            "env: toys:Match\nparams: {network: {dropout: 1}}",
            "network.dropout: must be less than 1",
        ),
        ("env: toys:Match\nparams: {train_freq: [1, 4]}", "{choice: [1, 4]}"),
    ],
)
def test_what_cannot_work_is_refused_with_its_mend(cli, write, keys, said):
    outcome = cli("check", write(f"algorithm: dqn\nsteps: 1000\n{keys}"))
    assert (outcome.status, said in outcome.err) == (2, True), outcome.err
