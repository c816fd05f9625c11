"""Users' feature extractors, and an environment that needs one."""

import numpy as np
import torch
from gymnasium.spaces import Box, flatdim
from torch import nn

from toys import Match


class Board(Match):
    """Shows a grid that is no image."""

    observation_space = Box(0, 1, (2, 16, 16))

    def show(self):
        return np.full((2, 16, 16), self.shown / 2, np.float32)


class Plain(nn.Module):
    def __init__(self, observation_space, width=6):
        super().__init__()
        self.layer = nn.Linear(flatdim(observation_space), width)

    def forward(self, x):
        return self.layer(x.view(x.shape[0], -1)).tanh()


class Padded(nn.Sequential):
    def __init__(self, space):
        first = nn.Conv2d(space.shape[0], 2, 3, stride=2)
        layers = first, nn.ReLU(), nn.Conv2d(2, 2, 3, padding=1), nn.MaxPool2d(2), nn.Flatten()
        super().__init__(*layers, nn.LazyLinear(4))


class Attending(nn.Module):
    """Reads each number as a token, through tied weights and under an infinite mask."""

    def __init__(self, space):
        super().__init__()
        self.embed, self.memory = nn.Linear(1, 4), nn.GRU(4, 4, batch_first=True)
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)
        self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 4)
        self.second.weight = self.first.weight
        self.register_buffer(
            "causal", nn.Transformer.generate_square_subsequent_mask(space.shape[0])
        )

    def forward(self, x):
        tokens, _ = self.memory(self.embed(x.unsqueeze(-1)))
        mixed, _ = self.attention(tokens, tokens, tokens, attn_mask=self.causal)
        return self.second(self.first(mixed.mean(1)).tanh())


class Regularised(Plain):
    def __init__(self, space):
        super().__init__(space)
        self.norm, self.dropout = nn.BatchNorm1d(6), nn.Dropout(0.3)

    def forward(self, x):
        return self.dropout(self.norm(super().forward(x)))


class Averaging(Plain):
    """Replaces its buffer at every call, in either mode."""

    def __init__(self, space):
        super().__init__(space)
        self.register_buffer("mean", torch.zeros(space.shape))

    def forward(self, x):
        self.mean = 0.9 * self.mean + 0.1 * x.mean(0)
        return super().forward(x - self.mean)


class ThroughNumpy(Plain):
    def forward(self, x):
        return super().forward(torch.from_numpy(np.sin(x.numpy())))


class Branching(Plain):
    def forward(self, x):
        return super().forward(x if x.sum() > 0 else -x)


class Frozen(Plain):
    def __init__(self, space):
        super().__init__(space)
        self.layer.requires_grad_(False)


class Showing(nn.Module):
    """Keeps what it was last given, on its class."""

    def __init__(self, space):
        super().__init__()
        Showing.space = space

    def forward(self, observations):
        Showing.seen = observations
        return torch.cat([part.flatten(1) for part in leaves(observations)], 1)


def leaves(nested):
    if isinstance(nested, torch.Tensor):
        return [nested]
    parts = nested.values() if isinstance(nested, dict) else nested
    return [leaf for part in parts for leaf in leaves(part)]


class Counting(Plain):
    def forward(self, x):
        return super().forward(x).view(len(x), -1)


class Unflattened(Plain):
    def forward(self, x):
        return super().forward(x).unsqueeze(1)


def no_module(space):
    return np.tanh
