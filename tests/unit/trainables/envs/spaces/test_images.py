import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

from trainables.envs.config import EnvConfig
from trainables.envs.spaces.interface import interface_of
from trainables.networks.convolutions import Convolutions, GridConvolutions
from trainables.networks.factory import LayerFactory


@pytest.mark.parametrize(
    ("shape", "to_channels_last"),
    [
        ((6, 5), lambda grid: grid[..., None]),
        ((6, 5, 2), lambda grid: grid),
        ((4, 4, 12), lambda grid: grid),
        ((2, 6, 5), lambda grid: grid.movedim(0, -1)),
        ((3, 6, 5, 2), lambda grid: torch.cat(list(grid), -1)),
    ],
)
def test_a_grids_neighbours_stay_neighbours(shape, to_channels_last):
    grid = interface_of(Box(0, 1, shape), Discrete(2), EnvConfig(id="any")).spaces.grid
    ours = GridConvolutions(grid, int(np.prod(shape)), [(3, 2, 1)], LayerFactory())
    plain = Convolutions(grid.image, [(3, 2, 1)], LayerFactory())
    torch.manual_seed(0)
    weights, seen = [torch.randn(1, *p.shape) for p in ours.parameters], torch.rand(shape)
    wanted = plain(to_channels_last(seen)[None, None], *weights)
    assert torch.allclose(ours(seen.reshape(1, 1, -1), *weights), wanted, atol=1e-5)
