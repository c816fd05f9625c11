"""Our learners beside Stable-Baselines3's, update for update.

Each library runs its own loop and its own copy of the environment. Stable-Baselines3 starts from
our weights and is handed our random numbers: warm-up actions, exploration, batches and noise.
"""

from collections import defaultdict, deque
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector

from building import needs_compiler, training

sb3 = pytest.importorskip("stable_baselines3")

WARM_UP, UPDATES, BATCH, TIME_LIMIT, NOISE_STD = 40, 60, 32, 15, 0.1
TOLERANCE = 1e-3
SHARED = {"learning_starts": WARM_UP, "batch_size": BATCH, "learning_rate": 1e-3, "gamma": 0.95}
OF_DQN = {
    "train_freq": 4,
    "gradient_steps": 4,
    "target_update_interval": 11,
    "exploration_fraction": 0.8,
    "max_grad_norm": 0.3,
}
CASES = {
    "dqn": ("dqn", "CartPole-v1", OF_DQN),
    "td3": ("td3", "Hopper-v5", {}),
    "ddpg": ("ddpg", "Pendulum-v1", {}),
    "sac": ("sac", "Hopper-v5", {}),
    "sac with a fixed temperature": ("sac", "Pendulum-v1", {"ent_coef": 0.2}),
}


def record(run, steps):
    """Trains, and returns the random numbers that were drawn, by purpose and in order."""
    drawn, learner, sampler = defaultdict(deque), run.learner, run.loop.replay.sampler

    def tap(owner, method, purpose, pieces):
        original = getattr(owner, method)

        def tapped(*arguments):
            result = original(*arguments)
            drawn[purpose].extend(pieces(result, arguments[0]))
            return result

        setattr(owner, method, tapped)

    def noises(_, room):
        return room["noise"][0].flatten(0, 1).clone() if room else ()

    tap(learner, "random_actions", "warm-up", lambda actions, _: actions[0].copy())
    tap(learner._draws, "take", "exploration", lambda numbers, _: numbers.copy())
    tap(sampler, "draw", "batch", lambda rows, _: rows[0].reshape(-1, BATCH).copy())
    tap(learner.noise, "draw", "noise", noises)
    with run.accelerator.active():
        while run.steps < steps:
            run.loop.step()
    return drawn


def replay(model, drawn, steps, monkeypatch):
    """Has `model` learn with `drawn` in place of its own generators."""
    discrete = isinstance(model, sb3.DQN)

    def random_action():
        if model.num_timesteps < WARM_UP:
            action = drawn["warm-up"].popleft()
            return action if discrete else model.policy.unscale_action(action)
        return int(drawn["last"].pop() / model.exploration_rate * model.action_space.n)

    def chance():
        drawn["last"] = deque(drawn["exploration"].popleft())
        return drawn["last"][0]

    def standard_normal(shape, **_):
        numbers = drawn["noise" if shape[0] == BATCH else "exploration"].popleft()
        return torch.as_tensor(numbers).float().reshape(shape)

    class Noise(sb3.common.noise.ActionNoise):
        def __call__(self):
            warm = model.num_timesteps >= WARM_UP  # ours adds no noise to a random action
            return NOISE_STD * drawn["exploration"].popleft() if warm else 0

    buffer = model.replay_buffer
    buffer.sample = lambda *_, **__: buffer._get_samples(drawn["batch"].popleft())
    model.action_space.sample = random_action
    model.action_noise = Noise() if isinstance(model, sb3.TD3) else None
    with monkeypatch.context() as patch:
        patch.setattr(np.random, "rand", chance)
        patch.setattr(torch.distributions.normal, "_standard_normal", standard_normal)
        patch.setattr(torch.Tensor, "normal_", lambda x, _, std: std * standard_normal(x.shape))
        model.learn(steps)


def networks_of(model):
    """By our names, their parameters as views in our order. A layer's inputs come first here."""
    if isinstance(model, sb3.DQN):
        modules = {"q": model.q_net, "q_target": model.q_net_target}
    else:
        names = ("actor", "actor_target", "critic", "critic_target")
        modules = {name: getattr(model, name) for name in names if hasattr(model, name)}
    found = {name: [one.data.t() for one in own.parameters()] for name, own in modules.items()}
    if isinstance(model, sb3.SAC):  # our actor has one last layer for the mean and the spread
        *body, mean, mean_bias, spread, spread_bias = found["actor"]
        rows = [row for pair in zip(mean, spread, strict=True) for row in pair]
        found["actor"] = [*body, *rows, mean_bias, spread_bias]
        if model.log_ent_coef is not None:
            found["log_temperature"] = [model.log_ent_coef.data]
    return found


def gaps(case, monkeypatch, compile=False, **only_ours):
    """For each network, how far the two libraries end apart, as a share of how far it moved."""
    algorithm, env, own = CASES[case]
    if env == "Hopper-v5":
        pytest.importorskip("mujoco")
    steps, params = WARM_UP + UPDATES, SHARED | own
    limit, layers = {"max_episode_steps": TIME_LIMIT}, {"net_arch": [32, 24]}
    task = {"id": env, "kwargs": limit}
    run = training(algorithm, task, steps, params | layers | only_ours, compile=compile)
    model = getattr(sb3, algorithm.upper())(
        "MlpPolicy", gym.make(env, **limit), buffer_size=steps + 1, policy_kwargs=layers, **params
    )
    model.env.seed(int(run.loop.envs._seeds[0, 0]))
    theirs = networks_of(model)
    start = {name: run.learner.state[name][0].clone() for name in theirs}
    for name, parts in theirs.items():
        for part, values in zip(parts, start[name].split([p.numel() for p in parts]), strict=True):
            part.copy_(values.view(part.shape))
    with closing(run):
        drawn = record(run, steps)
    replay(model, drawn, steps, monkeypatch)
    assert run.learner.updates == model._n_updates == UPDATES
    assert model.replay_buffer.timeouts.any()
    assert not any(drawn[purpose] for purpose in ("warm-up", "exploration", "batch", "noise"))
    found = {}
    for name, parts in theirs.items():
        ours, peer = run.learner.state[name][0], parameters_to_vector(p.flatten() for p in parts)
        found[name] = float((ours - peer).norm() / (ours - start[name]).norm())
    return found


@pytest.mark.parametrize("case", CASES)
def test_our_learners_make_stable_baselines3s_updates(case, monkeypatch):
    assert max(gaps(case, monkeypatch).values()) < TOLERANCE


@needs_compiler
@pytest.mark.parametrize("case", ["dqn", "td3", "sac"])
def test_compiled_they_do_too(case, monkeypatch):
    assert max(gaps(case, monkeypatch, compile=True).values()) < TOLERANCE


def test_a_small_change_to_the_update_would_show(monkeypatch):
    assert max(gaps("sac", monkeypatch, tau=0.0051).values()) > 10 * TOLERANCE
