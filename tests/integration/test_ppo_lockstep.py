"""Our PPO beside Stable-Baselines3's, update for update.

Each library runs its own loop on its own copies of the environment. Stable-Baselines3 starts from
our weights and is handed our random numbers: the noise of each action, and each epoch's order.
"""

from collections import deque
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
import torch

from building import ON_CPU, needs_compiler
from trainables.algorithms.minibatches import Minibatches
from trainables.config import TrainingConfig
from trainables.training.build import Training

sb3 = pytest.importorskip("stable_baselines3")
pytestmark = pytest.mark.filterwarnings("ignore:You have specified a mini-batch size")

N_ENVS, N_STEPS, ROUNDS, TIME_LIMIT = 2, 25, 3, 11
STEPS = N_ENVS * N_STEPS * ROUNDS
TOLERANCE = 1e-4
# The last batch of an epoch is short.
SHARED = {"n_steps": N_STEPS, "batch_size": 16, "n_epochs": 4, "learning_rate": 2e-3}
POLICY_KEYS = ("net_arch", "log_std_init", "share_features_extractor")
NORMALIZED = {"normalize_observations": True, "normalize_rewards": True}
DECAYING = {"lr_schedule": "linear", "clip_range_schedule": "linear"}


class Panel(gym.Env):
    action_space = gym.spaces.MultiDiscrete([3, 2, 2])

    def __init__(self, images=False):
        picture = gym.spaces.Box(0, 255, (1, 36, 36), np.uint8)
        self.observation_space = picture if images else gym.spaces.Box(-1, 1, (3,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(np.zeros(3))[0], {}

    def step(self, action):
        space = self.observation_space
        seen = self.np_random.uniform(space.low, space.high).astype(space.dtype)
        return seen, float(action @ [1, -1, 0.5]), self.np_random.random() < 0.05, False, {}


gym.register("Panel-v0", Panel)
gym.register("PanelImages-v0", Panel, kwargs={"images": True})
CASES = {
    "discrete": ("CartPole-v1", {"ent_coef": 0.02, "gae_lambda": 0.8, "gamma": 0.9} | DECAYING),
    "continuous": ("Pendulum-v1", {"ent_coef": 0.01, "log_std_init": 0.5, "clip_range_vf": 0.05}),
    "normalised": ("Pendulum-v1", NORMALIZED | {"net_arch": {"pi": [8], "vf": [16, 12]}}),
    "state-dependent noise": (
        "Pendulum-v1",
        {"use_sde": True, "sde_sample_freq": 4, "log_std_init": -1, "ent_coef": 0.01},
    ),
    "multi-discrete": ("Panel-v0", {"ent_coef": 0.05, "normalize_advantage": False}),
    "stopping early": ("Panel-v0", {"target_kl": 0.002}),
    "images": ("PanelImages-v0", {"learning_rate": 1e-4, "n_epochs": 1}),
}


def record(run, monkeypatch):
    """Trains, and returns the noise and the orders that were drawn."""
    noises, orders, take, shuffled = deque(), deque(), run.learner._draws.take, Minibatches.shuffled

    def tapped_take(count):
        noises.append(torch.tensor((numbers := take(count)).reshape(N_ENVS, -1)))
        return numbers

    def tapped_shuffled(*arguments):
        rows = (order := shuffled(*arguments)).ravel()[: N_ENVS * N_STEPS]
        orders.append(rows % N_ENVS * N_STEPS + rows // N_ENVS)  # theirs go copy by copy
        return order

    monkeypatch.setattr(run.learner._draws, "take", tapped_take)
    monkeypatch.setattr(Minibatches, "shuffled", tapped_shuffled)
    with run.accelerator.active():
        while run.steps < STEPS:
            run.loop.step()
    return noises, orders


def replay(model, noises, orders, monkeypatch):
    """Has `model` learn with these in place of its own generators."""
    unused = []

    def categorical(self):
        left = unused.pop() if unused else noises.popleft()
        gumbel, rest = left.tensor_split([self.logits.shape[1]], 1)
        unused.extend([rest] * bool(rest.numel()))
        return (self.logits + gumbel).argmax(1)

    def standard_normal(shape, **_):
        if model.use_sde and len(shape) == 2:  # a spare matrix, for a single environment
            return torch.zeros(shape)
        return noises.popleft().reshape(shape)

    if model.use_sde:  # it draws before the first step, and at that step again
        reset, buffer = model.policy.reset_noise, model.rollout_buffer
        starts = deque([False, True] * ROUNDS)
        model.policy.reset_noise = lambda n: (buffer.pos or starts.popleft()) and reset(n)
    monkeypatch.setattr(torch.distributions.Categorical, "sample", categorical)
    monkeypatch.setattr(torch.distributions.normal, "_standard_normal", standard_normal)
    monkeypatch.setattr(np.random, "permutation", lambda _: orders.popleft())
    model.learn(STEPS)


def peer(run, env, params):
    params = {key: value for key, value in params.items() if key not in NORMALIZED | DECAYING}
    options = {key: params.pop(key) for key in POLICY_KEYS if key in params}
    if run.config.params.lr_schedule == "linear":
        rate = params["learning_rate"]
        params |= {"learning_rate": lambda left: rate * left, "clip_range": lambda left: 0.2 * left}
    envs = sb3.common.vec_env.DummyVecEnv(
        [lambda: gym.make(env, max_episode_steps=TIME_LIMIT)] * N_ENVS
    )
    envs._seeds = run.loop.envs._seeds[0].tolist()
    if run.config.params.normalize_rewards:
        envs = sb3.common.vec_env.VecNormalize(envs)
    policy = "CnnPolicy" if "Images" in env else "MlpPolicy"
    return sb3.PPO(policy, envs, policy_kwargs=options, device="cpu", **params)


def parameters_of(policy):
    """Views in our order and layout: a layer's inputs come first, and a filter's channels last."""
    hidden = policy.mlp_extractor
    modules = (hidden.policy_net, policy.action_net, hidden.value_net, policy.value_net)
    found = [
        p.data for module in (policy.features_extractor, *modules) for p in module.parameters()
    ]
    views = [one.permute(0, 2, 3, 1) if one.dim() == 4 else one.t() for one in found]
    return views + ([policy.log_std.data] if hasattr(policy, "log_std") else [])


def gap(case, monkeypatch, compile=False, **only_ours):
    """How far the two libraries' weights end apart, as a share of how far they moved."""
    env, params = CASES[case][0], SHARED | CASES[case][1]
    task = {"id": env, "n_envs": N_ENVS, "kwargs": {"max_episode_steps": TIME_LIMIT}}
    settings = {"algorithm": "ppo", "env": task, "steps": STEPS, "params": params | only_ours}
    run = Training(TrainingConfig.model_validate(settings | ON_CPU | {"compile": compile}))
    model, start = peer(run, env, params), run.learner.state["policy"][0].clone()
    theirs = parameters_of(model.policy)
    for part, values in zip(theirs, start.split([p.numel() for p in theirs]), strict=True):
        part.copy_(values.view(part.shape))
    with closing(run):
        noises, orders = record(run, monkeypatch)
    assert (len(orders) < ROUNDS * params["n_epochs"]) == ("target_kl" in params)
    assert run.accelerator.compiling == compile
    replay(model, noises, orders, monkeypatch)
    assert not (noises or orders)
    ours = run.learner.state["policy"][0]
    return float((ours - torch.cat([p.flatten() for p in theirs])).norm() / (ours - start).norm())


@pytest.mark.parametrize("compile", [False, pytest.param(True, marks=needs_compiler)])
@pytest.mark.parametrize("case", CASES)
def test_our_ppo_makes_stable_baselines3s_updates(case, compile, monkeypatch):
    assert gap(case, monkeypatch, compile) < TOLERANCE


def test_a_small_change_to_the_update_would_show(monkeypatch):
    assert gap("discrete", monkeypatch, gae_lambda=0.82) > 10 * TOLERANCE
