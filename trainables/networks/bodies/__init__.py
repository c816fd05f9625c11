"""The families of hidden layers. Each is one file that owns its options."""

from typing import Annotated

from trainables.common.settings import OneOf
from trainables.networks.bodies.base import Body
from trainables.networks.bodies.concat import Concat
from trainables.networks.bodies.d2rl import D2RL
from trainables.networks.bodies.fourier import Fourier
from trainables.networks.bodies.mlp import MLP
from trainables.networks.bodies.siren import Siren
from trainables.networks.bodies.spectral import SpectralNorm

BODIES: dict[str, type[Body]] = {
    "mlp": MLP,
    "d2rl": D2RL,
    "concat": Concat,
    "spectral": SpectralNorm,
    "fourier": Fourier,
    "siren": Siren,
}
DEFAULT = MLP(name="mlp")
AnyBody = Annotated[Body, OneOf(BODIES, DEFAULT.name)]
