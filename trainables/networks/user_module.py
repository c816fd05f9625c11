"""Builds a user's `torch.nn.Module`, and finds out what it does besides computing."""

import json
import pickle
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from trainables.common.data import ObservationPart
from trainables.networks.observation_parts import declared_space, examples

EXAMPLES = 3


class UnusableModule(Exception):
    """Completes a sentence that begins with the class's name."""


class UserModule:
    """One instance stands for every seed's, by being called with that seed's tensors."""

    def __init__(
        self, kind: Callable[..., Any], kwargs: str, parts: Sequence[ObservationPart]
    ) -> None:
        """`kwargs` is JSON."""
        self._kind, self._kwargs, self.parts = kind, kwargs, parts
        self._module = module = self.build(0)
        self.tensors = tensors_of(module)
        positions = {id(tensor): at for at, tensor in enumerate(self.tensors)}
        self._slots: list[tuple[Any, str, int | None]] = [
            (table, name, positions.get(id(tensor)))
            for one in module.modules()
            for table in (one._parameters, one._buffers)
            for name, tensor in table.items()
            if tensor is not None
        ]
        self._constants: dict[tuple[int, torch.device], Tensor] = {}
        self.features, self.multiplications, self.activations = self._measure()
        self.draws, self.has_state = dict[bool, bool](), False
        """By whether it is training, whether it draws random numbers. And whether it changes."""
        for training in (False, True):
            self._watch(training)

    def build(self, seed: int) -> nn.Module:
        with seeded(seed, torch.device("cpu")), torch.no_grad():
            module = self._kind(declared_space(self.parts), **json.loads(self._kwargs))
            if not isinstance(module, nn.Module):
                raise UnusableModule(
                    f"made a {type(module).__name__}, and must make a torch.nn.Module"
                )
            module.cpu().eval()(examples(self.parts, EXAMPLES, 0))  # lazy layers get their weights
        return module

    def __call__(
        self, observations: Any, tensors: Sequence[Tensor], device: torch.device, training: bool
    ) -> Tensor:
        """`tensors` take the place of its own. Training updates the buffers among them."""
        module = self._module
        own = [table[name] for table, name, _ in self._slots]
        try:
            for (table, name, at), tensor in zip(self._slots, own, strict=True):
                table[name] = self._stand_in(tensor, None if at is None else tensors[at], device)
            if module.training != training:
                module.train(training)
            features: Tensor = module(observations)
            for table, name, at in self._slots if training and self.has_state else ():
                if at is not None and not isinstance(self.tensors[at], nn.Parameter):
                    tensors[at].data.copy_(table[name].detach())
            return features
        finally:
            for (table, name, _), tensor in zip(self._slots, own, strict=True):
                table[name] = tensor

    def _stand_in(self, own: Tensor, given: Tensor | None, device: torch.device) -> Any:
        if given is None:
            if (key := (id(own), device)) not in self._constants:
                self._constants[key] = own.to(device)
            return self._constants[key].clone() if self.has_state else self._constants[key]
        if isinstance(own, nn.Parameter):
            return given if own.requires_grad else given.detach()
        return given.detach().clone() if self.has_state else given.detach()

    def _measure(self) -> tuple[int, int, int]:
        """Its features, and for one sample about its multiplications and the values it makes."""
        multiplications = activations = 0

        def count(layer: nn.Module, _: Any, output: Any) -> None:
            nonlocal multiplications, activations
            if isinstance(output, Tensor):
                activations += output.numel()
                if (
                    isinstance(weight := getattr(layer, "weight", None), Tensor)
                    and weight.dim() > 1
                ):
                    multiplications += output.numel() * weight[0].numel()

        module = self.build(0)
        for layer in module.modules():
            layer.register_forward_hook(count)
        with seeded(0, torch.device("cpu")), torch.no_grad():
            output = module(examples(self.parts, EXAMPLES, 0))
        if not isinstance(output, Tensor):
            raise UnusableModule(f"gave a {type(output).__name__}, and must give one tensor")
        if output.shape[:-1] != (EXAMPLES,) or output.dtype != torch.float32:
            found = f"{output.dtype} of {list(output.shape)} for {EXAMPLES} observations"
            raise UnusableModule(f"gave {found}, and must give float32 of [batch, features]")
        return output.shape[1], multiplications // EXAMPLES, activations // EXAMPLES

    def _watch(self, training: bool) -> None:
        module = self.build(0).train(training)
        with seeded(0, torch.device("cpu")), torch.no_grad():
            module(examples(self.parts, EXAMPLES, 0))  # it may fill a cache
            generators, attributes = _generator_states(), _attributes(module)
            buffers = deepcopy(list(module.buffers()))
            module(examples(self.parts, EXAMPLES, 1))
            self.draws[training] = generators != _generator_states()
        self.has_state |= any(
            a is not b for a, b in zip(attributes, _attributes(module), strict=False)
        )
        self.has_state |= not all(map(torch.equal, buffers, module.buffers()))


def tensors_of(module: nn.Module) -> list[Tensor]:
    """What is kept with the weights. Other buffers, such as an attention mask, are constants."""
    saved = module.state_dict().keys()
    buffers = (one for name, one in module.named_buffers() if name in saved)
    return [
        *module.parameters(),
        *(b for b in buffers if b.is_floating_point() and b.isfinite().all()),
    ]


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seeds the global generators for the block, and then puts them back."""
    python, numpy, on_gpu = random.getstate(), np.random.get_state(), device.type == "cuda"
    with torch.random.fork_rng([device] if on_gpu else []):
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            torch.cuda.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)


def _generator_states() -> list[Any]:
    return [random.getstate(), pickle.dumps(np.random.get_state()), torch.get_rng_state().tolist()]


def _attributes(module: nn.Module) -> list[Any]:
    return [value for layer in module.modules() for value in vars(layer).values()]
