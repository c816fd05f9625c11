"""A user's `features_extractor_class` as an encoder, with its tensors in the flat weights."""

import json
import zlib
from collections.abc import Callable
from contextlib import nullcontext
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainables.accel.accelerate import Accelerator
from trainables.common.data import Array, ObservationPart, Spaces
from trainables.common.seeding import SEED_LIMIT
from trainables.common.settings import SettingError
from trainables.common.user_code import find_code
from trainables.networks.layers import Layer
from trainables.networks.observation_parts import flat_examples, structured
from trainables.networks.parameters import Parameter, constant
from trainables.networks.user_module import EXAMPLES, UnusableModule, UserModule, seeded, tensors_of

KEY = ("params", "features_extractor_class")
TOLERANCE = 1e-3  # between compiled and eager results, as a share of their norm


class Extractor(Layer):
    """It is in training mode exactly when its weights are being differentiated."""

    def __init__(self, name: str, kwargs: dict[str, Any] | None, spaces: Spaces) -> None:
        self._name, self._pixels, kind = name, spaces.pixels, find_code(name, KEY)
        try:
            self._user = user = _built(kind, json.dumps(kwargs or {}), spaces.parts)
        except UnusableModule as error:
            raise SettingError(KEY, f"{name} {error}.") from None
        except Exception as error:
            call = "cls(observation_space, **features_extractor_kwargs)"
            cause = f"{name} raised {type(error).__name__}: {error}"
            raise SettingError(
                KEY, f"{cause}. It is built as {call}, and called on a batch."
            ) from error
        self.parameters = [
            Parameter(tuple(t.shape), constant(0), t.requires_grad) for t in user.tensors
        ]
        self.outputs, self.activations = user.features, user.activations
        self.extra_multiplications = user.multiplications

    def initial_values(self, generator: np.random.Generator) -> list[Array]:
        module = self._user.build(int(generator.integers(SEED_LIMIT)))
        return [tensor.detach().numpy() for tensor in tensors_of(module)]

    def __call__(self, x: Tensor, /, *tensors: Tensor) -> Tensor:
        flat = (x.movedim(-1, 2) if self._pixels else x).flatten(2)
        training = any(tensor.requires_grad for tensor in tensors)
        seeds = zip(flat.unbind(), *(tensor.unbind() for tensor in tensors), strict=True)
        return torch.stack([self._one_seed(rows, own, training) for rows, *own in seeds])

    def _one_seed(self, flat: Tensor, tensors: list[Tensor], training: bool) -> Tensor:
        """Random numbers derive from the batch, so they need no state to be saved or kept apart."""
        user, device = self._user, flat.device
        seed = zlib.crc32(flat.cpu().numpy().tobytes()) if user.draws[training] else None
        with nullcontext() if seed is None else seeded(seed, device):
            return user(structured(user.parts, flat), tensors, device, training)

    def check_compiling(self, accelerator: Accelerator) -> None:
        """A recording would silently freeze what the module does outside PyTorch's operations."""
        user, cause = self._user, None
        if any(user.draws.values()):
            cause = "draws random numbers"
        elif user.has_state:
            cause = "changes its own state"
        elif not self._compiles_alike(accelerator):
            cause = "gives other results when it is compiled"
        if cause and accelerator.compiling:
            accelerator.fall_back(f"{self._name} {cause}, so updates run eagerly.")

    def _compiles_alike(self, accelerator: Accelerator) -> bool:
        parts, device = self._user.parts, accelerator.device
        flat = flat_examples(parts, EXAMPLES, 0).to(device)
        tensors = [tensor.detach().to(device) for tensor in self._user.tensors]

        def results() -> list[Tensor]:
            own = [tensor.detach().requires_grad_() for tensor in tensors]
            features = self._one_seed(flat, own, training=True)
            found = [self._one_seed(flat, tensors, training=False), features.detach()]
            if features.requires_grad:
                slopes = torch.autograd.grad(features.sin().sum(), own, materialize_grads=True)
                found.append(torch.cat([slope.flatten() for slope in slopes]))
            return found

        def store() -> None:
            for place, result in zip(stored, results(), strict=True):
                place.copy_(result)

        stored = [result.clone() for result in results()]
        run = accelerator.bind(store, stored)
        flat.copy_(flat_examples(parts, EXAMPLES, 1))
        run(1)
        pairs = zip(stored, results(), strict=True)
        return all((ours - eager).norm() <= TOLERANCE * eager.norm() for ours, eager in pairs)


@lru_cache(maxsize=4)
def _built(kind: Callable[..., Any], kwargs: str, parts: tuple[ObservationPart, ...]) -> UserModule:
    """Cached, as every configuration that a searcher weighs is measured."""
    return UserModule(kind, kwargs, parts)
