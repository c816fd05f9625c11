"""Learners' twins, made of `torch.nn` and `torch.optim`, and updates to check by hand."""

import numpy as np
import torch
from torch import nn

from building import random_batch
from trainables.common.data import Batch, Step

ZEROS = np.zeros((1, 20_000, 3), np.float32)


def twin(weights, inputs, outputs):
    """The 8-unit network that a flat row of weights stands for."""
    network = nn.Sequential(nn.Linear(inputs, 8), nn.ReLU(), nn.Linear(8, outputs))
    pieces = weights.clone().split([p.numel() for p in network.parameters()])
    for parameter, piece in zip(network.parameters(), pieces, strict=True):
        parameter.data = piece.view(parameter.shape[::-1]).t().contiguous()
    return network


def flat(*networks):
    return torch.cat([p.detach().t().flatten() for n in networks for p in n.parameters()])[None]


def step(optimiser, loss):
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def follow(target, source, tau):
    for behind, ahead in zip(target.parameters(), source.parameters(), strict=True):
        behind.data = (1 - tau) * behind.data + tau * ahead.data


def learn(model, seed):
    batch = random_batch(model, seed)
    model.learn(batch, 0)
    return (torch.from_numpy(field[0]) for field in batch)


def values(critics, seen, action):
    return torch.stack([critic(torch.cat([seen, action], 1))[:, 0] for critic in critics])


def constant_output(weights, *outputs):
    weights.zero_()
    weights[0, -len(outputs) :] = torch.tensor(outputs)


def one_sample(model, action):
    """Learns from a reward of 1 with a discount of a half."""
    one, seen = np.ones((1, 1), np.float32), ZEROS[:, :1]
    model.learn(Batch(seen, np.asarray(action)[None, None], one, one / 2, seen, one), 0)
    return model.take_averages()


def ending(ended):
    flags = np.array(ended)
    return Step(None, None, None, None, flags, flags, None)
